import type { Message } from '../protocol/dialect.ts'

/** One request of a workload. It has a `prompt`, `messages` or `inputTokens`. */
export interface Row {
  /** The user's prompt. */
  prompt?: string
  /** A whole conversation, sent as one request. */
  messages?: readonly Message[]
  /** The system prompt for this call. */
  system?: string
  /** The maximum number of tokens to generate in this call. */
  maxTokens?: number
  /** When to send it, in ms after the first row. */
  atMs?: number
  /** Rows with the same value are the turns of one conversation, in order. */
  session?: string
  /** A label for this row's samples, such as a category. `select` can filter by it. */
  tag?: string
  /** The length of a prompt to generate, instead of a given text. */
  inputTokens?: number
  /** Rows whose `ids` start alike get the same prefix. `tokens` is the size of each block. */
  blocks?: { ids: readonly number[]; tokens: number }
}

/** The rows that were read from a file. */
export interface Rows {
  rows: Row[]
  format: string
  /** The number of items that are well-formed but cannot be sent. */
  skipped: number
  /** The location of the first such item, and the reason. */
  firstSkipped: string | null
}
