import { asAmount, asObject, asText } from '../support/json.ts'

/** One chunk of an answer. */
export interface Output {
  atMs: number
  text: string
  /** The chunk held reasoning and nothing else. */
  reasoning: boolean
  /**
   * The server labels the chunk a reasoning summary. It counts as output only if it turns out to be the full reasoning.
   */
  summary?: boolean
  /** The chunk arrived as a parsed JSON value, so its length does not indicate its tokens. */
  unsized?: boolean
  /** The server's running count of output tokens, this chunk's included. */
  counted?: number
  /** Which of several answers it belongs to. @default 0 */
  choice?: number
}

/**
 * The tokens of one billed pass of a model. `prompt` includes `cached` and `written`, and `output` includes reasoning.
 */
export interface BilledPass extends Record<'prompt' | 'cached' | 'written' | 'output', number | null> {
  /** The part of `written` that is kept for an hour, at a higher price. */
  writtenForHour?: number | null
  /** The same for 12 hours. */
  writtenFor12Hours?: number | null
}

/** Token counts as the server reports them, before `sumUsage` works out which include which. */
export interface Usage extends BilledPass {
  reasoning: number | null
  total: number | null
  /** The API's prompt count excludes cached tokens. */
  cacheBeside: boolean
}

/** What a server reported about one call, in any dialect. `null` means that it was not reported. */
export interface Answer {
  outputs: Output[]
  /** The answer is complete. */
  done: boolean
  /** The choices that have started and not finished, for a call with several answers. */
  openChoices: number[]
  /** The current output item of the Responses API has already been streamed. */
  isItemStreamed: boolean
  /** An error that came after HTTP 200. */
  error: string | null
  finishReason: string | null
  model: string | null
  digest: string | null
  /** The raw counts, from which the token fields below are computed. */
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
  /** The tokens that `evalMs` covers, if the server reports them separately from the usage. */
  evalTokens: number | null
  serverTotalMs: number | null
  /** The whole cost, as the server states it. */
  costUsd: number | null
  /** What a gateway charges on top of the tokens' price. */
  feeUsd: number
  /** Every billed pass, if the server made several. */
  passes: BilledPass[] | null
  /** The call was billed for something that token prices do not cover, such as a search or another model's pass. */
  hasUnpriced: boolean
  /** The tier that the call was billed at, if that is not the standard one. */
  serviceTier: string | null
  /** Anthropic's modes that cost more at any tier: `fast`, `us` or `fast+us`. */
  surcharge: string | null
  /** The number of texts that were embedded or ranked. `null` for a generation. */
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
  serviceTier: null,
  surcharge: null,
  items: null,
})

/** Copies the non-null fields of `facts` into `answer`. Every server reports cumulative usage, so nothing is summed. */
export function updateAnswer(answer: Answer, facts: { [K in keyof Answer]?: Answer[K] | null }): void {
  Object.assign(answer, Object.fromEntries(Object.entries(facts).filter(([, value]) => value !== null)))
}

/** Gateways send zero-width characters to keep a connection open. */
export const isKeepAlive = (text: string): boolean => /^[\u200b-\u200d\u2060\ufeff]+$/.test(text)

export interface FrameContent extends Pick<Output, 'summary' | 'unsized' | 'choice'> {
  text?: string | null
  reasoning?: string | null
}

const visible = (text: string | null | undefined) => (!text || isKeepAlive(text) ? '' : text)

/** Appends a frame's output, if it has any. A frame is one chunk, however many kinds of content it holds. */
export function addOutput(answer: Answer, atMs: number, content: FrameContent): void {
  const [text, reasoning] = [visible(content.text), visible(content.reasoning)]
  const { summary, unsized, choice } = content
  // The fields are listed because an object spread here takes a fifth of the decoding time.
  if (text || reasoning)
    answer.outputs.push({ atMs, text: reasoning + text, reasoning: !text, summary, unsized, choice })
}

/**
 * Attaches a running token count to the current frame's chunk, if any. `chunks` is the number of chunks before the
 * frame.
 */
export function noteCount({ outputs }: Answer, chunks: number, counted: number | null | undefined): void {
  const output = outputs[chunks]
  if (output && counted) output.counted = counted
}

/** Tracks which choices are still open. A frame with a finish reason closes its choice. */
export function noteFinish(answer: Answer, choice: number, reason: string | null): void {
  if (reason) answer.openChoices = answer.openChoices.filter((open) => open !== choice)
  else if (answer.finishReason === null && !answer.openChoices.includes(choice)) answer.openChoices.push(choice)
  answer.finishReason = reason ?? answer.finishReason
}

/** Ends an answer with its status. A background request is answered before its work is done, and stays unfinished. */
export function noteStatus(answer: Answer, status: string): void {
  answer.done = !/^(queued|in_progress)$/.test(status)
  answer.finishReason = answer.done ? status : QUEUED
}

export const QUEUED = 'queued'

/** The text that a conversation continues with: the first choice, without its reasoning. */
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

/** Converts `value` from units of `unitMs` to milliseconds, and rounds off floating-point error. */
export const inMs = (value: number | null, unitMs: number): number | null =>
  value === null ? null : Math.round(value * unitMs * 1e6) / 1e6

export const fromNs = (value: unknown): number | null => inMs(asAmount(value), 1e-6)
