import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Track } from '../store/recording.ts'
import type { JsonObject } from '../support/json.ts'
import type { DriverRun, ScheduledRun } from '../workload/workload.ts'

/** What a replay finds out by running the current code, in addition to the recorded numbers. */
export interface ReplayOutcome extends Pick<BenchmarkResult, 'notices' | 'shape'> {
  /** Replaces the recorded runs, if the replay timed them again or let their calls differ. */
  runs?: Track['runs']
}

/** Executes single runs, of a request or of an app's function. `Input` is what the workload passes to each run. */
export interface Driver<Input = unknown> {
  /** True if it times its runs again in a replay. The series then replay together, so that drift favours none. */
  readonly timesReplays?: boolean
  /** The options that a recording must match to be replayed. `track` is the recording, if there is one yet. */
  fingerprint(track?: Track): JsonObject
  /** Connects to the server, if its address is known in advance. Returns the names of the locks that the runs need. */
  prepare(): Promise<string[]>
  /** Asks the server for whatever the runs depend on. Called after the locks are acquired, before any run. */
  calibrate?(): Promise<void>
  /** An unmeasured run that must succeed. */
  warmUp(scheduled: ScheduledRun<Input>): Promise<DriverRun>
  /** An unmeasured run that reloads the model during a measurement. It is allowed to fail. */
  settle(scheduled: ScheduledRun<Input>): Promise<DriverRun>
  /** A measured run. If this, `warmUp` or `settle` returns a run flagged as discarded, it is called again. */
  run(scheduled: ScheduledRun<Input>): Promise<DriverRun>
  /**
   * Called after the measured runs. Returns any further unmeasured runs that it needed to complete the result, and the
   * new version of each run of an app that changed after it was returned, as it does when it gains a background call.
   */
  close(warmUp: ScheduledRun<Input>): Promise<Run[]>
  /** The measurement's conditions, as far as they are known. */
  setup(): Setup
  /** Replays a recorded track without a server. Throws if the current requests differ from the recorded ones. */
  replay(track: Track): Promise<ReplayOutcome>
}
