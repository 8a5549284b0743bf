import { asAmount, asObject, asText } from '../support/json.ts'

/** One chunk of an answer. */
export interface Output {
  atMs: number
  text: string
  /** The chunk held reasoning and nothing else. */
  reasoning: boolean
  /** It is called a summary of the reasoning, and is output only if it proves to be the reasoning itself. */
  summary?: boolean
  /** It came as a JSON value, so its text says nothing of its tokens. */
  unsized?: boolean
  /** The server's running count of output tokens, this chunk's included. */
  counted?: number
  /** Which of several answers it belongs to. @default 0 */
  choice?: number
}

/** The tokens of one billed pass. `prompt` includes `cached` and `written`, and `output` any reasoning. */
export interface Pass extends Record<'prompt' | 'cached' | 'written' | 'output', number | null> {
  /** The part of `written` that is kept for an hour, at a higher price. */
  writtenForHour?: number | null
}

/** Counts as a server states them, before it is known what includes what. */
export interface Usage extends Pass {
  reasoning: number | null
  total: number | null
  /** Its names are those of an API whose prompt count leaves the cache out. */
  cacheBeside: boolean
}

/** What a server said about one call, in common terms. `null` is "it did not say". */
export interface Answer {
  outputs: Output[]
  /** The answer is whole. */
  done: boolean
  /** Where one call has several answers: those that have begun and not ended. */
  openChoices: number[]
  /** Where an answer is a list of items: the latest has given output. */
  isItemStreamed: boolean
  /** An error that came after HTTP 200. */
  error: string | null
  finishReason: string | null
  model: string | null
  digest: string | null
  /** What `settle` makes the counts below from. */
  usage: Usage | null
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
  /** The whole cost, as the server states it. */
  costUsd: number | null
  /** What a gateway charges on top of the tokens' price. */
  feeUsd: number
  /** Every billed pass, where the server made several. */
  passes: Pass[] | null
  /** Something was billed that has no price by the token: a search, or another model's pass. */
  hasUnpriced: boolean
  /** The texts that were embedded or ranked, where nothing is generated. */
  items: number | null
}

export const emptyAnswer = (): Answer => ({
  outputs: [],
  done: false,
  openChoices: [],
  isItemStreamed: false,
  error: null,
  finishReason: null,
  model: null,
  digest: null,
  usage: null,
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
  feeUsd: 0,
  passes: null,
  hasUnpriced: false,
  items: null,
})

/** Overwrites each field that `facts` has. Usage is cumulative on every server, so nothing is ever added up. */
export function learn(answer: Answer, facts: { [K in keyof Answer]?: Answer[K] | null }): void {
  Object.assign(answer, Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== null)))
}

/** Gateways keep a connection open with text that has no width. */
export const isKeepAlive = (text: string): boolean => /^[\u200b-\u200d\u2060\ufeff]+$/.test(text)

/** What a frame holds of the answer. */
export interface Content extends Pick<Output, 'summary' | 'unsized' | 'choice'> {
  text?: string | null
  reasoning?: string | null
}

const visible = (text: string | null | undefined) => (!text || isKeepAlive(text) ? '' : text)

/** Notes a frame's output, if it has any. A frame is one chunk, however many kinds of content it holds. */
export function addOutput(answer: Answer, atMs: number, content: Content): void {
  const [text, reasoning] = [visible(content.text), visible(content.reasoning)]
  const { summary, unsized, choice } = content
  // Written out, since spreading would be a fifth of all the time that decoding takes.
  if (text || reasoning)
    answer.outputs.push({ atMs, text: reasoning + text, reasoning: !text, summary, unsized, choice })
}

/** Gives a running count to the output that the same frame brought, if it brought any: there were `chunks` before it. */
export function noteCount({ outputs }: Answer, chunks: number, counted: number | null | undefined): void {
  const output = outputs[chunks]
  if (output && counted) output.counted = counted
}

/** Notes that a frame was of one of a call's answers, and ended it if it had a reason. */
export function noteFinish(answer: Answer, choice: number, reason: string | null): void {
  if (reason) answer.openChoices = answer.openChoices.filter((open) => open !== choice)
  else if (answer.finishReason === null && !answer.openChoices.includes(choice)) answer.openChoices.push(choice)
  answer.finishReason = reason ?? answer.finishReason
}

/** What a conversation carries on: the first answer, without its reasoning. */
export const joinAnswer = ({ outputs }: Answer): string =>
  outputs.map(({ text, reasoning, choice }) => (reasoning || choice ? '' : text)).join('')

export const countBytes = (outputs: readonly Output[]): number =>
  outputs.reduce((bytes, { text }) => bytes + Buffer.byteLength(text), 0)

/** The message of an error that a server sent as a string or as an object. */
export function errorText(error: unknown): string | null {
  if (!error) return null
  const { message, type, code } = asObject(error)
  return asText(error) ?? asText(message) ?? asText(type) ?? asText(code) ?? 'an error with no message'
}

/** `value`, given in units of `unitMs`, as milliseconds without floating-point dust. */
export const inMs = (value: number | null, unitMs: number): number | null =>
  value === null ? null : Math.round(value * unitMs * 1e6) / 1e6

export const fromNs = (value: unknown): number | null => inMs(asAmount(value), 1e-6)
