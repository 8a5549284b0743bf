import type { Call } from '../result/call.ts'
import type { Run } from '../result/run.ts'
import type { Notice } from '../result/warnings/codes.ts'
import type { JsonObject } from '../support/json.ts'

/** One run to make. */
export interface Turn<Input> {
  /** From 1; 0 for a warm-up. */
  run: number
  input: Input
  /** Under open-loop load, when it is due, on the clock of `now`. */
  dueMs?: number
}

/** What is still its bytes, of which it holds this many. */
export interface Unread<T> {
  bytes: number
  read(): T
}

export interface Made extends Run {
  /** The answer's text, where the workload asked for that. It goes no further. */
  said?: string
  /** In place of `calls`, where decoding them now would disturb the calls in flight. */
  unread?: Unread<Call>
}

/** What is asked, and when. */
export interface Workload<Input> {
  /** How many turns it has. */
  readonly length: number
  /** What must be the same for a recording to stand in for it. */
  readonly fingerprint: JsonObject
  /** With `before`, it has another input than that turn, where there is another. */
  warmUp(before?: Turn<Input>): Turn<Input>
  next(): Turn<Input> | undefined | Promise<Turn<Input> | undefined>
  ended?(turn: Turn<Input>, run: Made): void
  /** What is to be said of the turns so far. */
  notices?(): Notice[]
}
