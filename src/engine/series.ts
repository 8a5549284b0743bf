import { changedFields, type Fingerprint, takeFingerprint } from '../protocol/prompt/fingerprint.ts'
import { buildResult } from '../result/build/build.ts'
import { didLoadModel, findWarmLoadMs } from '../result/build/cold.ts'
import type { Call, RawCall } from '../result/call.ts'
import type { MachineLoad } from '../result/machine-load.ts'
import { MANY_GAPS, withPackedGaps } from '../result/metrics/packed-gaps.ts'
import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { BenchmarkResult, Mode } from '../result/types.ts'
import type { Track } from '../store/recording.ts'
import type { DriverRun, ScheduledRun, Undecoded, Workload } from '../workload/workload.ts'
import type { Driver } from './driver.ts'
import type { CheckedCommon } from './options.ts'
import type { Recorder } from './recorder.ts'
import { pickLabels, replayTrack } from './track.ts'

/** A driver, with the workload that it will run. */
export interface SeriesPlan<Input = unknown> {
  driver: Driver<Input>
  workload: Workload<Input>
  options: CheckedCommon & { warmup: number; mode?: Mode }
  /** The side of a comparison or the value of a sweep, if the measurement has several series. */
  label?: string
}

/** The sort key for a recording. Parallel runs are added in the order in which they end, not start. */
const startOrder = ({ app, number }: Run<RawCall>) => app?.startMs ?? number

type DeferredRun = Undecoded<Call> & { run: Run }

/** Deferred responses are decoded when the measurement ends, or when they take up this much memory. */
const MAX_UNDECODED_BYTES = 100e6
const BYTES_PER_CALL = 2000

/** Collects the runs that make up one result. */
export class Series {
  readonly plan: SeriesPlan
  /** The measured runs only. */
  readonly runs: Run[] = []
  /** The shortest load time of any call that may have been warm, including unmeasured calls. */
  warmLoadMs: number | null = null
  /** True once all runs are complete. */
  closed = false
  /** How busy the machine was during the measured runs. */
  machineLoad: MachineLoad | undefined
  /** An app's warm-ups, which show whether it caches its answers. */
  #unmeasured: Run[] = []
  #recorded: Run<RawCall>[] = []
  #undecoded: DeferredRun[] = []
  #undecodedBytes = 0
  #gaps = 0

  constructor(plan: SeriesPlan) {
    this.plan = plan
  }

  #request(track?: Track, patterns = this.plan.options.normalize): Fingerprint {
    const { driver, workload } = this.plan
    return takeFingerprint({ ...driver.fingerprint(track), ...workload.fingerprint }, patterns)
  }

  /** Returns whether the run had to load the model. Also updates `warmLoadMs`. */
  paidLoad({ calls }: Run): boolean {
    const signs = calls.flatMap(({ listed, metrics }) => (metrics ? { listed, loadMs: metrics.loadMs } : []))
    this.warmLoadMs = findWarmLoadMs(signs, this.warmLoadMs)
    return signs.some((sign) => didLoadModel(sign, this.warmLoadMs) === true)
  }

  add({ undecoded, ...run }: DriverRun): void {
    if (undecoded) {
      this.#undecoded.push({ ...undecoded, run })
      this.#undecodedBytes += undecoded.bytes + BYTES_PER_CALL
      this.#decodeDownTo(MAX_UNDECODED_BYTES)
    } else this.#keep(run)
  }

  #decodeDownTo(most: number): void {
    while (this.#undecodedBytes > most) {
      const { run, bytes, read } = this.#undecoded.pop() as DeferredRun
      this.#undecodedBytes -= bytes + BYTES_PER_CALL
      this.#keep({ ...run, calls: [read()] })
    }
  }

  #keep(run: Run): void {
    if (run.number > 0) this.runs.push(run)
    else if (run.app) this.#unmeasured.push(run)
    for (const call of run.calls) {
      this.#gaps += call.metrics?.gapsMs.length ?? 0
      if (call.metrics && this.#gaps > MANY_GAPS) call.metrics = withPackedGaps(call.metrics)
    }
    const calls = run.calls.flatMap(({ raw }) => raw ?? [])
    if (calls.length === run.calls.length) this.#recorded.push({ ...run, calls })
  }

  /** Adds an unmeasured run, and returns whether it had to load the model. */
  addUnmeasured(run: Run): boolean {
    this.add({ ...run, number: 0 })
    return this.paidLoad(run)
  }

  /** Calls the driver until it returns a run that is not discarded. The caller must add that run. */
  async make(how: 'warmUp' | 'settle' | 'run', scheduled = this.plan.workload.warmUp()): Promise<DriverRun> {
    for (;;) {
      const { answerText, ...run } = await this.plan.driver[how](scheduled)
      if (run.app?.discarded) {
        this.add({ ...run, number: 0 })
        continue
      }
      if (how === 'run') this.plan.workload.ended?.(scheduled, { ...run, answerText })
      return run
    }
  }

  async settle(scheduled?: ScheduledRun<unknown>): Promise<void> {
    this.addUnmeasured(await this.make('settle', scheduled))
  }

  async close(): Promise<void> {
    const { driver, workload } = this.plan
    this.#decodeDownTo(0)
    const last = await driver.close(workload.warmUp())
    for (const run of last) if (!run.app) this.addUnmeasured(run)
    this.#amend(new Map(last.flatMap((run) => (run.app ? [[run.app.startMs, run]] : []))))
    this.closed = true
  }

  /** Replaces an app's runs with their new versions, which are found by their start times. */
  #amend(versions: Map<number | undefined, Run>): void {
    if (versions.size === 0) return
    const runs = [...this.#unmeasured.splice(0), ...this.runs.splice(0)]
    this.#recorded = []
    for (const run of runs) this.#keep({ ...(versions.get(run.app?.startMs) ?? run), number: run.number })
  }

  #setup(): Setup {
    const setup = this.plan.driver.setup()
    const notices = [...(setup.notices ?? []), ...(this.plan.workload.notices?.() ?? [])]
    return { ...setup, ...this.machineLoad, warmLoadMs: this.warmLoadMs, ...(notices.length > 0 && { notices }) }
  }

  result(partial = false): BenchmarkResult {
    this.#decodeDownTo(0)
    return buildResult(this.#setup(), [...this.#unmeasured, ...this.runs], {
      ...pickLabels(this.plan.options),
      partial,
    })
  }

  /** The data that a recording needs to replay this series. */
  track(): Track {
    return {
      label: this.plan.label ?? null,
      request: this.#request(),
      setup: { ...this.#setup(), shape: undefined },
      runs: this.#recorded.toSorted((a, b) => startOrder(a) - startOrder(b)),
    }
  }

  async replay(track: Track, recorder: Recorder): Promise<BenchmarkResult> {
    const { driver, options } = this.plan
    const changes = changedFields(track.request, this.#request(track), this.#request(track, []))
    if (changes.length > 0) recorder.mismatch(changes)
    const { notices, shape, runs } = await driver.replay(track)
    const result = replayTrack(
      { ...track, runs: runs ?? track.runs },
      options,
      driver.timesReplays ? 'recorded' : undefined,
    )
    // A replay has its own notice about placeholders.
    const recorded = result.notices.filter(({ code }) => code !== 'needs-text')
    return { ...result, shape, notices: [...recorded, ...notices] }
  }
}
