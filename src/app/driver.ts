import type { Driver, Replayed } from '../engine/driver.ts'
import type { Session } from '../engine/session.ts'
import type { Attempt } from '../engine/turn-taking.ts'
import { cachePrefix } from '../protocol/prompt/cache-prefix.ts'
import { isWholeRun } from '../result/build/run-result.ts'
import type { AppRun, Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { Notice } from '../result/warnings/codes.ts'
import { ShapeBuilder } from '../steps/shape-builder.ts'
import type { NameSteps } from '../steps/step-book.ts'
import type { Track } from '../store/recording.ts'
import { isoNow, now } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, withoutUndefined } from '../support/json.ts'
import { toMicros } from '../support/micros.ts'
import { unseeded } from '../support/random.ts'
import { count, quote } from '../support/text.ts'
import { holdTaps } from '../transport/tap/taps.ts'
import type { Turn } from '../workload/workload.ts'
import { AppCpu } from './app-cpu.ts'
import { CallReader } from './capture/call-reader.ts'
import { isAlsoRecorded, keepOtherCall } from './capture/other-calls.ts'
import type { ModelCall } from './capture/recognise.ts'
import { RunWatcher } from './capture/run-watcher.ts'
import { type AppFunction, invoke } from './invoke.ts'
import { explainNoCall, NO_MEASURED_CALL } from './no-call.ts'
import type { ObservePlan } from './plan.ts'
import { FunctionReplay } from './replay/function-replay.ts'
import type { Returned } from './returned.ts'
import { timeRun } from './run-times.ts'

/** What a driver shares with the rest of its measurement, which may be in another process. */
export interface Company {
  nameSteps: NameSteps
  beginAttempt(): Promise<Attempt>
}

/** The run to make. Its `input` is an index into the `inputs` option, if that was given. */
export type FunctionTurn = Turn<number | undefined>

/** Measures an app's function. A run is one execution of it, with the model calls that it causes. */
export class FunctionDriver implements Driver<number | undefined> {
  #session: Session
  #fn: AppFunction
  #plan: ObservePlan
  #company: Company
  #reader: CallReader
  #cpu: AppCpu | undefined
  #shapes = new ShapeBuilder()
  #firstRun: AppRun | undefined
  #hasCalled = { atAll: false, measured: false }
  #usedInputs = new Set<number | undefined>()
  #missedPrefix = false
  #startedAt = isoNow()

  constructor(session: Session, fn: AppFunction, plan: ObservePlan, company: Company) {
    this.#company = company
    this.#session = session
    this.#fn = fn
    this.#plan = plan
    this.#cpu = plan.serverCpu ? new AppCpu(plan.serverCpu) : undefined
    this.#reader = new CallReader(session, plan, company.nameSteps)
  }

  fingerprint(track?: Track): JsonObject {
    const { runs, promptCache, concurrency, scope, steps, consume, firstByte } = this.#plan
    // When format 1 was written, `model` did not apply to a side of a comparison.
    const model = track?.label && !track.runs[0]?.app ? undefined : this.#plan.model
    return {
      runs,
      model,
      promptCache,
      concurrency,
      scope,
      consume,
      steps: steps && Object.keys(steps),
      firstByte: firstByte && true,
    }
  }

  /** Returns no lock names, because the app's servers are unknown until it calls them. */
  async prepare(): Promise<string[]> {
    if (this.#plan.scope === 'process') await this.#session.turns.takeProcess()
    holdTaps(this.#session.signal)
    return []
  }

  #prefix = (call: ModelCall): string =>
    JSON.stringify(
      call.dialect.withPrefix(call.body, cachePrefix(unseeded()), this.#reader.targets.builtInSystem(call)),
    )

  async run({ run: number, input }: FunctionTurn): Promise<Run> {
    const { timeoutMs, promptCache, inputs } = this.#plan
    const { signal } = this.#session
    const attempt = await this.#company.beginAttempt()
    const watcher = new RunWatcher({
      timeoutMs,
      signal,
      attempt,
      cpu: this.#cpu,
      rewrite: promptCache === 'miss' ? this.#prefix : undefined,
      keeps: (url) => this.#session.recorder.source === 'record' && isAlsoRecorded(this.#plan, url),
    })
    const startMs = toMicros(now())
    const [outcome] = await Promise.allSettled([invoke(this.#fn, this.#plan, { watcher, input, signal })])
    const missed = watcher.close()
    // If another measurement was using the server, that may have caused the error. The run is then repeated.
    if (outcome.status === 'rejected' && (signal.aborted || (await attempt.isAlone()))) throw outcome.reason

    // Calls may still be open if the app did not read them to the end. The next run needs an idle server.
    await Promise.all(watcher.flights.map(({ stopwatch }) => stopwatch.stopped()))
    const discarded = outcome.status === 'rejected' || !(await attempt.isAlone())
    if (discarded) await attempt.waitForTurn()
    const isMeasured = number > 0 && !discarded
    const cpu = this.#cpu?.takeRun(isMeasured)
    const flights = watcher.flights.map((flight) => ({ ...flight, serverCpuMs: cpu?.alone.get(flight.stopwatch) }))
    const { calls, asked, outputsMs, unreadable } = await this.#reader.read(flights, isMeasured)

    const others = await Promise.all(
      watcher.others.map(async ({ request, stopwatch }) => keepOtherCall(request, await stopwatch.read(), this.#plan)),
    )
    const returned: Returned = outcome.status === 'fulfilled' ? outcome.value : { endMs: null }
    const unseen = [...missed.unseen, ...unreadable]
    const app = withoutUndefined<AppRun>({
      ...timeRun(returned, this.#plan, { startMs, calls: unseen.length > 0 ? null : calls, outputsMs }),
      input,
      serverCpuMs: cpu?.totalMs,
      others: others.length > 0 ? others : undefined,
      unseen: unseen.length > 0 ? unseen : undefined,
      outside: missed.outside.length > 0 ? missed.outside : undefined,
      discarded: discarded || undefined,
    })
    this.#missedPrefix ||= watcher.missedRewrite
    this.#hasCalled.atAll ||= calls.length > 0
    this.#hasCalled.measured ||= isMeasured && calls.some(({ ignored }) => !ignored || !this.#plan.model)
    if (isMeasured) this.#usedInputs.add(input)
    if (isMeasured && isWholeRun(calls, app)) this.#shapes.add(asked, app.streamsThrough ?? null, new Date())
    if (!discarded) this.#firstRun ??= app
    // Fail early, unless there are `inputs`: some of those may need no model.
    if (this.#firstRun === app && !inputs) this.#checkCalls()
    return { number, calls, app }
  }

  warmUp = this.run
  settle = this.run

  #checkCalls(): void {
    if (!this.#hasCalled.atAll && this.#firstRun) fail(explainNoCall(this.#firstRun))
    this.#reader.checkModel()
  }

  async close(): Promise<Run[]> {
    this.#checkCalls()
    return this.#hasCalled.measured ? [] : fail(NO_MEASURED_CALL)
  }

  #notices(): Notice[] {
    const inputs = this.#plan.inputs?.length ?? 0
    const messages = this.#reader.unusedLabels.map((label) => `No call matched the step ${quote(label)}.`)
    if (this.#usedInputs.size < inputs)
      messages.push(`Only ${this.#usedInputs.size} of the ${count(inputs, 'input')} were measured.`)
    if (this.#missedPrefix)
      messages.push("A request had sent its length already, so promptCache: 'miss' could not add its prefix.")
    return messages.map((message) => ({ code: 'unused-option', message }))
  }

  setup(): Setup {
    const { warmup, promptCache, concurrency = 1 } = this.#plan
    const cachePrefix = promptCache === 'miss' && !this.#missedPrefix
    return {
      ...this.#reader.targets.setup(),
      mode: warmup > 0 ? 'warm' : null,
      concurrency,
      promptCache: cachePrefix ? 'miss' : 'allow',
      cachePrefix,
      measuredAt: this.#startedAt,
      cpuLack: this.#cpu?.lack,
      notices: this.#notices(),
      shape: this.#shapes.shape(),
    }
  }

  async replay({ runs }: Track): Promise<Replayed> {
    await this.prepare()
    return new FunctionReplay(this.#session, this.#fn, this.#plan).replay(runs)
  }
}
