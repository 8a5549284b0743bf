import { asObject, asText, type JsonObject } from '../../support/json.ts'
import type { Answer } from '../answer.ts'

/** A chat message in the provider's own format. */
export interface Message {
  role: string
  content?: unknown
}

/** One call, before it is put into a server's format. */
export interface Ask {
  model: string
  system: string | undefined
  input: string | readonly Message[]
  maxTokens: number
  contextLength: number | undefined
  temperature: number | undefined
  seed: number | undefined
}

/** A wire format. Several providers may speak one. */
export interface Dialect {
  name: 'ollama' | 'chat' | 'responses' | 'messages'
  /** What an answer should have been, for errors. */
  label: string
  framing: 'ndjson' | 'sse'
  /** Matches the end of a request's path. */
  route: RegExp
  request(ask: Ask): { route: string; body: JsonObject }
  /** Folds a stream's frame, or a whole unstreamed body, into `answer`. False when the frame is not of this format. */
  read(frame: JsonObject, atMs: number, answer: Answer): boolean
}

/** Ollama streams unless it is told not to, and the others only when they are asked to. */
export const asksForStream = ({ name }: Dialect, body: JsonObject): boolean =>
  name === 'ollama' ? body.stream !== false : body.stream === true

export const turns = ({ input }: Ask): readonly Message[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : input

export const turnsWithSystem = (ask: Ask): readonly Message[] =>
  ask.system ? [{ role: 'system', content: ask.system }, ...turns(ask)] : turns(ask)

/** The message of an error that a server sent as a string or as an object. */
export function errorText(error: unknown): string | null {
  if (!error) return null
  const { message, type, code } = asObject(error)
  return asText(error) ?? asText(message) ?? asText(type) ?? asText(code) ?? 'an error with no message'
}

/** `value`, given in units of `unitMs`, as milliseconds without floating-point dust. */
export const inMs = (value: number | null, unitMs: number): number | null =>
  value === null ? null : Math.round(value * unitMs * 1e6) / 1e6
