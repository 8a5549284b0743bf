import type { Message } from '../protocol/dialect.ts'

/** One request of a workload. It has a `prompt`, `messages` or `inputTokens`. */
export interface Row {
  /** What the user says. */
  prompt?: string
  /** A whole chat, sent as one request. */
  messages?: readonly Message[]
  /** The system prompt. */
  system?: string
  /** The most tokens to generate. */
  maxTokens?: number
  /** When to send it, in ms from the first row. */
  atMs?: number
  /** Rows that share this are the turns of one conversation, in order. */
  session?: string
  /** A label for its samples, such as a category. */
  tag?: string
  /** A length to reach, in place of a text. */
  inputTokens?: number
  /** Equal leading `ids` mean an equal prefix. `tokens` is the size of each block. */
  blocks?: { ids: readonly number[]; tokens: number }
}

/** What was read from a file. */
export interface Rows {
  rows: Row[]
  /** The format that the file was read as. */
  format: string
  /** How many of the items that were read are well-formed, but cannot be sent. */
  skipped: number
  /** The place of the first such item, and the reason. */
  firstSkipped: string | null
}
