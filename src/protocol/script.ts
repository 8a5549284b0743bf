// What the dialects share in writing answers.

import type { JsonObject } from '../support/json.ts'
import type { Answer, Output } from './answer.ts'
import { frameText } from './frames.ts'
import type { WireCall } from './wire-call.ts'

/** An answer to play, in no format yet. Times count from the moment that the call has its slot. */
export interface Script extends Answer {
  endMs: number
  /** Ollama's final object, to be sent as it is. */
  final?: JsonObject
}

/** The request that a script answers. */
export interface Asking extends WireCall {
  model: string
  /** When it was received, in ISO 8601. */
  createdAt: string
}

/** A script in one wire format: the frames of a stream, or one whole body. */
export interface Encoding {
  opening: string
  chunk(output: Output): string
  closing: string
  whole: JsonObject
}

export const joinText = ({ outputs }: Script, reasoning = false): string =>
  outputs.flatMap((output) => (output.reasoning === reasoning ? output.text : [])).join('')

export const wasCut = ({ finishReason }: Script): boolean => /length|max_/.test(finishReason ?? '')

export const unixTime = ({ createdAt }: Asking): number => Math.floor(Date.parse(createdAt) / 1000)

/** An event that is named by its type. */
export const typedEvent = (type: string, frame: JsonObject): string =>
  frameText('sse', JSON.stringify({ type, ...frame }), type)

export const typedError = (message: string, type: string): JsonObject => ({ type: 'error', error: { type, message } })
