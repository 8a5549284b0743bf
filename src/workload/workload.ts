import type { Call } from '../result/call.ts'
import type { Run } from '../result/run.ts'
import type { Notice } from '../result/warnings/codes.ts'
import type { JsonObject } from '../support/json.ts'

/** A run that the workload asks the driver to make. */
export interface ScheduledRun<Input> {
  /** The run's number, counted from 1. It is 0 for a warm-up. */
  run: number
  input: Input
  /** Under open-loop load, when the run is due, on the clock of `now`. */
  dueMs?: number
}

/** A response that is not decoded yet. `bytes` is its size. */
export interface Undecoded<T> {
  bytes: number
  read(): T
}

export interface DriverRun extends Run {
  /** The answer's text, if the workload needs it for the next turn. It is never stored. */
  answerText?: string
  /** Replaces `calls` when decoding now would disturb the timing of other calls. */
  undecoded?: Undecoded<Call>
}

/** Decides the input of each run, and when it starts. */
export interface Workload<Input> {
  /** The number of measured runs. */
  readonly length: number
  /** The options that a recording must match to be replayed. */
  readonly fingerprint: JsonObject
  /** An unmeasured run. If possible, its input differs from that of `before`, the run that will follow it. */
  warmUp(before?: ScheduledRun<Input>): ScheduledRun<Input>
  next(): ScheduledRun<Input> | undefined | Promise<ScheduledRun<Input> | undefined>
  ended?(scheduled: ScheduledRun<Input>, run: DriverRun): void
  notices?(): Notice[]
}
