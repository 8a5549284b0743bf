import type { JsonObject } from '../support/json.ts'
import type { Answer } from './answer.ts'
import type { Asking, Encoding, Script } from './fake-answers/script.ts'
import type { Framing } from './frames.ts'
import type { ProviderName } from './provider-names.ts'
import type { WireCall } from './wire-call.ts'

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
  /** For embeddings and rerank: the texts of one call, where that has several. Rerank has `input` as its query. */
  texts?: readonly string[]
  maxTokens: number
  contextLength: number | undefined
  temperature: number | undefined
  seed: number | undefined
}

/** The settings that a request really carries. */
export interface Settings {
  temperature: number | null
  seed: number | null
  maxTokens: number | null
  askedContextLength: number | null
}

/** Everything in a request that the model reads, each part as it was sent. */
export type Prompt = [system: unknown, input: unknown, tools: unknown]

/** Only a generation has tokens of output. Of an app's calls, only it becomes a sample. */
export const CALL_KINDS = ['generation', 'embedding', 'rerank'] as const

export type CallKind = (typeof CALL_KINDS)[number]

/** A wire format, and all that depends on it. Several providers may speak one. */
export interface Dialect {
  /** What an answer should have been, for errors. */
  label: string
  kind: CallKind
  /** The provider under which an app's calls in this format are reported. */
  provider: ProviderName
  /** Matches the end of a request's path. */
  route: RegExp
  /** What to take off an address that was given with its route, where that is not `route`. */
  pastedRoute?: RegExp
  framing: Framing
  /** A stream is whole once `[DONE]` has come. */
  endsWithDone?: boolean
  /** Matches text that may end an answer. It only says when to look, so it may match more. */
  ending: RegExp
  /** A request can choose the context length. */
  setsContextLength?: boolean
  /** The fields of an answer that describe it, and so stay in a recording that keeps no text. */
  descriptive: readonly string[]

  /** `apiPath` leads from the server's root to its versioned API, such as `/v1`. */
  build(ask: Ask, apiPath: string): WireCall
  /** Whether a request on the route asks a model for an answer. It may be an app's own route, or only load a model. */
  isCall(call: WireCall): boolean
  model(call: WireCall): string | null
  isStreamed(call: WireCall): boolean
  settings(body: JsonObject): Settings
  prompt(body: JsonObject): Prompt
  /**
   * Puts `prefix` at the start of the first text that the model sees, so that no cached prompt can match.
   * A request's system prompt replaces the model's built-in one, so that one is sent along behind the prefix.
   */
  withPrefix(body: JsonObject, prefix: string, builtInSystem?: string | null): JsonObject

  /** Folds a stream's frame, or a whole unstreamed body, into `answer`. False when the frame is not of this format. */
  read(frame: JsonObject, atMs: number, answer: Answer): boolean

  /** The reverse of `read`, for the fake daemon. */
  write(script: Script, asking: Asking): Encoding
  /** An error in the shape that this format's clients expect, with its SSE event name in mid-stream. */
  writeError(message: string, type: string): { body: JsonObject; event?: string }
  /** The answer to a request with no input, where such a request only loads or unloads the model. */
  writeLoad?(asking: Asking, reason: 'load' | 'unload'): JsonObject
}
