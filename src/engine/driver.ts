import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Track } from '../store/recording.ts'
import type { JsonObject } from '../support/json.ts'
import type { Made, Turn } from '../workload/workload.ts'

/** What a replay learns from today's code, beside the recorded numbers. */
export interface Replayed extends Pick<BenchmarkResult, 'notices' | 'shape'> {
  /** Where the runs were timed anew: these, in place of the recorded ones. */
  runs?: Track['runs']
}

/**
 * Makes runs: of a request, or of an app's function. It returns plain data and keeps no log.
 * `Input` is what its workload gives it.
 */
export interface Driver<Input = unknown> {
  /** With its workload's, what must be the same for a recording to stand in for it: for `track`, or for a new one. */
  fingerprint(track?: Track): JsonObject
  /** Reaches the server, where that is known beforehand, and names the locks that the runs need. */
  prepare(): Promise<string[]>
  /** What it must learn from the server once the locks are held, before it can be given a turn. */
  calibrate?(): Promise<void>
  /** An unmeasured run that must succeed. */
  warmUp(turn: Turn<Input>): Promise<Made>
  /** An unmeasured run that brings the model back in mid-measurement. A failed call in it costs nothing. */
  settle(turn: Turn<Input>): Promise<Made>
  /** Any of these three may give a run that is marked as discarded, and is then asked again. */
  run(turn: Turn<Input>): Promise<Made>
  /** Completes what the result needs once the measured runs are over, which may take unmeasured ones. */
  close(spare: Turn<Input>): Promise<Run[]>
  /** The conditions, as far as they are known. */
  setup(): Setup
  /** Goes through a recorded track with no server, and fails where today's requests are not the recorded ones. */
  replay(track: Track): Promise<Replayed>
}
