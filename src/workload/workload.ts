import type { JsonObject } from '../support/json.ts'

/** One run to make. */
export interface Turn<Input> {
  /** From 1; 0 for a warm-up. */
  run: number
  input: Input
  /** Under open-loop load, how long after the first turn this one is due. */
  dueMs?: number
}

/** What is asked, and when. */
export interface Workload<Input> {
  /** How many turns it has. */
  readonly length: number
  /** What must be the same for a recording to stand in for it. */
  readonly fingerprint: JsonObject
  /** With `before`, it has another input than that turn, where there is another. */
  warmUp(before?: Turn<Input>): Turn<Input>
  next(): Turn<Input> | undefined
}
