import type { JsonObject } from '../support/json.ts'
import type { Answer } from './answer.ts'
import type { EncodedAnswer, FakeRequest, Script } from './fake-answers/script.ts'
import type { Framing } from './frames.ts'
import type { ProviderName } from './provider-names.ts'
import type { WireCall } from './wire-call.ts'

/** A chat message in the provider's own format. */
export interface Message {
  role: string
  content?: unknown
}

/** One call, before it is put into a server's format. */
export interface CallSpec {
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
export interface CallSettings {
  temperature: number | null
  seed: number | null
  maxTokens: number | null
  askedContextLength: number | null
}

/** The fields of a request that the model reads, as they were sent. */
export type Prompt = [system: unknown, input: unknown, tools: unknown]

/** Only generation calls have output tokens, and only they become samples when an app is observed. */
export const CALL_KINDS = ['generation', 'embedding', 'rerank'] as const

export type CallKind = (typeof CALL_KINDS)[number]

/** The wire format of one API: how to build and read its requests and answers. Several providers may share one. */
export interface Dialect {
  /** Names the expected answer format in error messages. */
  label: string
  kind: CallKind
  /** The provider under which an app's calls in this format are reported. */
  provider: ProviderName
  /** Matches the end of a request's path. */
  route: RegExp
  /** What to strip from a base URL that a user gave with the route included, if that differs from `route`. */
  pastedRoute?: RegExp
  framing: Framing
  /** The stream is complete when `[DONE]` arrives. */
  endsWithDone?: boolean
  /** Matches text that may end an answer. A match only triggers decoding, so false matches are harmless. */
  ending: RegExp
  setsContextLength?: boolean
  /** Answer fields that hold metadata instead of text. A recording keeps their values even when it keeps no text. */
  descriptive: readonly string[]

  /** `apiPath` leads from the server's root to its versioned API, such as `/v1`. */
  build(ask: CallSpec, apiPath: string): WireCall
  /** Whether a request on this route is a model call. It could also be for an app's own route, or only load a model. */
  isCall(call: WireCall): boolean
  model(call: WireCall): string | null
  isStreamed(call: WireCall): boolean
  /**
   * Rewrites a body in the field names that the other APIs use, if this API has its own. The translated body is the one
   * that is priced, matched against a recording and answered by the fake.
   */
  translate?(call: WireCall): JsonObject
  settings(body: JsonObject): CallSettings
  prompt(body: JsonObject): Prompt
  /**
   * Puts `prefix` before the first text that the model reads, so that no cached prompt can match. A system prompt in
   * the request replaces the model's built-in one, so `builtInSystem` is sent after the prefix.
   */
  withPrefix(body: JsonObject, prefix: string, builtInSystem?: string | null): JsonObject

  /** Adds a streamed frame, or an unstreamed body, to `answer`. Returns false if the frame is not in this format. */
  read(frame: JsonObject, atMs: number, answer: Answer): boolean

  /** The reverse of `read`, for the fake daemon. */
  write(script: Script, asking: FakeRequest): EncodedAnswer
  /** An error body as this API's clients expect it, and the SSE event name to use when it is sent mid-stream. */
  writeError(message: string, type: string): { body: JsonObject; event?: string }
  /** The answer to a request without input, for APIs where such a request loads or unloads the model. */
  writeLoad?(asking: FakeRequest, reason: 'load' | 'unload'): JsonObject
}
