import { asObject, asText } from '../support/json.ts'

export interface Output {
  atMs: number
  text: string
  /** The chunk held reasoning and nothing else. */
  reasoning: boolean
}

/** What a server said about one call, in common terms. `null` is "it did not say". */
export interface Answer {
  outputs: Output[]
  /** The terminal frame arrived. */
  done: boolean
  /** An error that came after HTTP 200. */
  error: string | null
  finishReason: string | null
  model: string | null
  digest: string | null
  promptTokens: number | null
  cachedTokens: number | null
  cacheWriteTokens: number | null
  outputTokens: number | null
  reasoningTokens: number | null
  /** The streamed reasoning may be only a summary of the reasoning that was counted. */
  reasoningSummarised: boolean
  loadMs: number | null
  promptEvalMs: number | null
  evalMs: number | null
  /** The tokens that `evalMs` covers, where the server counts them apart from the usage. */
  evalTokens: number | null
  serverTotalMs: number | null
  costUsd: number | null
}

export const emptyAnswer = (): Answer => ({
  outputs: [],
  done: false,
  error: null,
  finishReason: null,
  model: null,
  digest: null,
  promptTokens: null,
  cachedTokens: null,
  cacheWriteTokens: null,
  outputTokens: null,
  reasoningTokens: null,
  reasoningSummarised: false,
  loadMs: null,
  promptEvalMs: null,
  evalMs: null,
  evalTokens: null,
  serverTotalMs: null,
  costUsd: null,
})

/** Overwrites each field that `facts` has. Usage is cumulative on every server, so nothing is ever added up. */
export function learn(answer: Answer, facts: { [K in keyof Answer]?: Answer[K] | null }): void {
  Object.assign(answer, Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== null)))
}

/** Notes a frame's output, if it has any. A frame is one chunk, however many kinds of content it holds. */
export function addOutput(answer: Answer, atMs: number, text: string | null, reasoning: string | null = null): void {
  if (text || reasoning) answer.outputs.push({ atMs, text: (reasoning ?? '') + (text ?? ''), reasoning: !text })
}

/** The message of an error that a server sent as a string or as an object. */
export function errorText(error: unknown): string | null {
  if (!error) return null
  const { message, type, code } = asObject(error)
  return asText(error) ?? asText(message) ?? asText(type) ?? asText(code) ?? 'an error with no message'
}

/** `value`, given in units of `unitMs`, as milliseconds without floating-point dust. */
export const inMs = (value: number | null, unitMs: number): number | null =>
  value === null ? null : Math.round(value * unitMs * 1e6) / 1e6
