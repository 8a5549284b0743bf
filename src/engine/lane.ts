import { changedFields, type Fingerprint, takeFingerprint } from '../protocol/prompt/fingerprint.ts'
import { buildResult } from '../result/build/build.ts'
import { paidLoad, warmLevel } from '../result/build/cold.ts'
import type { Call, RawCall } from '../result/call.ts'
import { MANY_GAPS, withPackedGaps } from '../result/metrics/packed-gaps.ts'
import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { BenchmarkResult, Mode } from '../result/types.ts'
import type { Track } from '../store/recording.ts'
import type { Made, Turn, Unread, Workload } from '../workload/workload.ts'
import type { Driver } from './driver.ts'
import type { CheckedCommon } from './options.ts'
import type { Recorder } from './recorder.ts'
import { pickLabels, replayTrack } from './track.ts'

/** A driver, with what it is to run. */
export interface LanePlan<Input = unknown> {
  driver: Driver<Input>
  workload: Workload<Input>
  options: CheckedCommon & { warmup: number; mode?: Mode }
  /** The side or the value, where a measurement has several lanes. */
  label?: string
}

/** Runs on several streams are added as they end. */
const began = ({ app, number }: Run<RawCall>) => app?.startMs ?? number

type Waiting = Unread<Call> & { run: Run }

/** Answers wait to be decoded until the measurement is over, or they take this much memory. */
const MOST_UNREAD_BYTES = 100e6
const BYTES_PER_CALL = 2000

/** One result in the making: its driver, its workload, and the runs so far. */
export class Lane {
  readonly plan: LanePlan
  /** The measured runs. */
  readonly runs: Run[] = []
  /** The least load time among the calls that may have been warm, measured or not. */
  warmLoadMs: number | null = null
  /** All its runs were made. */
  closed = false
  #recorded: Run<RawCall>[] = []
  #unread: Waiting[] = []
  #unreadBytes = 0
  #gaps = 0

  constructor(plan: LanePlan) {
    this.plan = plan
  }

  #request(track?: Track, patterns = this.plan.options.normalize): Fingerprint {
    const { driver, workload } = this.plan
    return takeFingerprint({ ...driver.fingerprint(track), ...workload.fingerprint }, patterns)
  }

  /** Learns from a run what a warm load time is, and says whether the run paid for a load. */
  paidLoad({ calls }: Run): boolean {
    const signs = calls.flatMap(({ listed, metrics }) => (metrics ? { listed, loadMs: metrics.loadMs } : []))
    this.warmLoadMs = warmLevel(signs, this.warmLoadMs)
    return signs.some((sign) => paidLoad(sign, this.warmLoadMs) === true)
  }

  add({ unread, ...run }: Made): void {
    if (unread) {
      this.#unread.push({ ...unread, run })
      this.#unreadBytes += unread.bytes + BYTES_PER_CALL
      this.#readDownTo(MOST_UNREAD_BYTES)
    } else this.#keep(run)
  }

  #readDownTo(most: number): void {
    while (this.#unreadBytes > most) {
      const { run, bytes, read } = this.#unread.pop() as Waiting
      this.#unreadBytes -= bytes + BYTES_PER_CALL
      this.#keep({ ...run, calls: [read()] })
    }
  }

  #keep(run: Run): void {
    if (run.number > 0) this.runs.push(run)
    for (const call of run.calls) this.#slim(call)
    const calls = run.calls.flatMap(({ raw }) => raw ?? [])
    if (calls.length === run.calls.length) this.#recorded.push({ ...run, calls })
  }

  #slim(call: Call): void {
    this.#gaps += call.metrics?.gapsMs.length ?? 0
    if (call.metrics && this.#gaps > MANY_GAPS) call.metrics = withPackedGaps(call.metrics)
  }

  /** Adds an unmeasured run, and says whether it paid for a load. */
  addUnmeasured(run: Run): boolean {
    this.add({ ...run, number: 0 })
    return this.paidLoad(run)
  }

  /** Asks the driver until it gives a run that stands. That one is not added. */
  async make(how: 'warmUp' | 'settle' | 'run', turn = this.plan.workload.warmUp()): Promise<Made> {
    for (;;) {
      const { said, ...run } = await this.plan.driver[how](turn)
      if (run.app?.discarded) {
        this.add({ ...run, number: 0 })
        continue
      }
      if (how === 'run') this.plan.workload.ended?.(turn, { ...run, said })
      return run
    }
  }

  async settle(turn?: Turn<unknown>): Promise<void> {
    this.addUnmeasured(await this.make('settle', turn))
  }

  async close(): Promise<void> {
    const { driver, workload } = this.plan
    this.#readDownTo(0)
    for (const run of await driver.close(workload.warmUp())) this.addUnmeasured(run)
    this.closed = true
  }

  #setup(): Setup {
    const setup = this.plan.driver.setup()
    const notices = [...(setup.notices ?? []), ...(this.plan.workload.notices?.() ?? [])]
    return { ...setup, warmLoadMs: this.warmLoadMs, ...(notices.length > 0 && { notices }) }
  }

  result(partial = false): BenchmarkResult {
    this.#readDownTo(0)
    return buildResult(this.#setup(), this.runs, { ...pickLabels(this.plan.options), partial })
  }

  /** What would replay the result. */
  track(): Track {
    return {
      label: this.plan.label ?? null,
      request: this.#request(),
      setup: { ...this.#setup(), shape: undefined },
      runs: this.#recorded.toSorted((a, b) => began(a) - began(b)),
    }
  }

  async replay(track: Track, recorder: Recorder): Promise<BenchmarkResult> {
    const { driver, options } = this.plan
    const changes = changedFields(track.request, this.#request(track), this.#request(track, []))
    if (changes.length > 0) recorder.mismatch(changes)
    const { notices, shape, runs } = await driver.replay(track)
    const result = replayTrack({ ...track, runs: runs ?? track.runs }, options, runs && 'recorded')
    return { ...result, shape, notices: [...result.notices, ...notices] }
  }
}
