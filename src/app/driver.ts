import type { Driver, ReplayOutcome } from '../engine/driver.ts'
import type { RunAttempt } from '../engine/measurement-locks.ts'
import type { Session } from '../engine/session.ts'
import { cachePrefix } from '../protocol/prompt/cache-prefix.ts'
import { didRunSucceed } from '../result/build/run-result.ts'
import type { AppRun, Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { Notice } from '../result/warnings/codes.ts'
import { listRoutes } from '../result/warnings/notices.ts'
import type { InputName, RequestedCall } from '../steps/requested-call.ts'
import { ShapeBuilder } from '../steps/shape-builder.ts'
import type { NameSteps } from '../steps/step-book.ts'
import type { Track } from '../store/recording.ts'
import { isoNow, now } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, shortHash, withoutUndefined } from '../support/json.ts'
import { unseeded } from '../support/random.ts'
import { roundMs } from '../support/round-ms.ts'
import { count, plain, quote } from '../support/text.ts'
import type { ScheduledRun } from '../workload/workload.ts'
import { AppCpu } from './app-cpu.ts'
import { findSharedQueue, type LateCall } from './capture/attribution.ts'
import { CallReader } from './capture/call-reader.ts'
import { isAlsoRecorded, otherCallRecorder } from './capture/other-calls.ts'
import type { ModelCall } from './capture/recognise.ts'
import { RunWatcher } from './capture/run-watcher.ts'
import { findTextUse } from './capture/text-use.ts'
import { FakeServer } from './fake-server.ts'
import { nameInputs } from './input-ids.ts'
import { type App, invoke } from './invoke.ts'
import { attributesByTime } from './plan.ts'
import { FunctionReplay } from './replay/function-replay.ts'
import { ignoresModel } from './replay/old-recordings.ts'
import type { Returned } from './returned.ts'
import { timeRun } from './run-times.ts'
import { RunWindow } from './run-window.ts'

/** What a driver shares with the rest of its measurement, which may be in another process. */
export interface Coordinator {
  nameSteps: NameSteps
  beginAttempt(): Promise<RunAttempt>
}

/** The run to make. Its `input` is an index into the `inputs` option, if that was given. */
export type FunctionTurn = ScheduledRun<number | undefined>

/** A run that has ended, but may still gain background calls. */
interface OpenRun {
  window: RunWindow
  watcher: RunWatcher
  returned: Returned
  isMeasured: boolean
  /** The time as the app saw it. */
  date: Date
  cpu: ReturnType<AppCpu['takeRun']> | undefined
  /** The run as it was last read, and the watcher's `changes` at that time. */
  run: Run & { app: AppRun }
  asked: RequestedCall[]
  changes: number
}

const NO_CALL = `The function made no model call that could be seen. What is watched: POST requests to a model's route through fetch, undici, node:http or node:https, made no later than "settleMs" after the function's promise settles and its Response ends.
A client keeps the fetch that it finds when it is constructed, so where that is a mock, the tap must be there first: use the inferenceBudget() plugin in Vitest, or add 'inference-budget/jest' to setupFilesAfterEnv in Jest. If the calls are made in another process or thread, send them through startRelay() and pass it as "relay".`

const NO_RELAYED_CALL =
  'No model call passed through the relay. Start the backend with relay.env, and have the function wait for its answer. If the request to the backend itself looks like a model call, pass its address as "backend".'

const NO_MEASURED_CALL =
  "The function called the model while warming up, and in no measured run. If it caches its answers, clear the cache inside the function, or pass appCache: 'allow' to measure the hits."

function explainNoCall({ unseen = [], outside = [], unread, error }: AppRun, isRelayed: boolean): string {
  const none = 'The function made no model call that could be seen.'
  if (unseen.length > 0) return plain(`${none} It called only what cannot be measured: ${listRoutes(unseen)}.`)
  if (outside.length > 0)
    return plain(
      `${none} Other code in this process called ${listRoutes(outside)}. If that is the app, pass scope: 'process'.`,
    )
  if (unread) return `${none} It returned a stream that was not read: pass consume: true.`
  if (error) return `${none} ${error.message}`
  return isRelayed ? `${none} ${NO_RELAYED_CALL}` : NO_CALL
}

/** Measures an app's function. A run is one execution of it, with the model calls that it causes. */
export class FunctionDriver implements Driver<number | undefined> {
  #session: Session
  #app: App
  #coordinator: Coordinator
  #reader: CallReader
  #cpu: AppCpu | undefined
  #inputs: InputName[]
  #shapes: ShapeBuilder
  /** The first sign that the app needs the text which the recording will not keep. */
  #textUse: string | undefined
  #fake: FakeServer | undefined
  #firstRun: AppRun | undefined
  #hasCalled = { atAll: false, measured: false, throughRelay: false }
  #usedInputs = new Set<number | undefined>()
  #missedPrefix = false
  #startedAt = isoNow()
  #open: OpenRun[] = []
  #finished: Run[] = []
  /** The finished runs that have changed since `run` returned them. */
  #amended = new Set<Run>()
  #hasBackgroundCalls = false
  #late: LateCall[] = []
  #ownRoutes = new Set<string>()

  constructor(session: Session, app: App, coordinator: Coordinator) {
    this.#session = session
    this.#app = app
    this.#coordinator = coordinator
    this.#inputs = nameInputs(app.plan)
    this.#shapes = new ShapeBuilder(app.plan, this.#inputs)
    this.#cpu = app.plan.serverCpu ? new AppCpu(app.plan.serverCpu) : undefined
    this.#fake = app.plan.fake ? new FakeServer(app.plan.fake, Boolean(app.plan.relay)) : undefined
    this.#reader = new CallReader(session, app.plan, coordinator.nameSteps)
  }

  get timesReplays(): boolean {
    return this.#app.plan.pace !== undefined
  }

  fingerprint(track?: Track): JsonObject {
    const { runs, promptCache, concurrency, scope, steps, consume, firstByte } = this.#app.plan
    const model = ignoresModel(track) ? undefined : this.#app.plan.model
    const functions = { steps: steps && Object.keys(steps), firstByte: firstByte && true }
    return { runs, model, promptCache, concurrency, scope, consume, ...functions }
  }

  /** Returns no lock names, because the app's servers are unknown until it calls them. */
  async prepare(): Promise<string[]> {
    await this.#app.callSource.open()
    if (this.#fake) this.#app.callSource.watchStrays(this.#fake)
    return []
  }

  #prefix = (call: ModelCall): string =>
    JSON.stringify(
      call.dialect.withPrefix(call.sent, cachePrefix(unseeded()), this.#reader.targets.builtInSystem(call)),
    )

  /**
   * Whether a run waits out `settleMs`. Usually it need not, because the async context tells whose a later call is.
   * The first run waits, to learn whether the app makes background calls. If it does, the next run needs an idle server.
   */
  get #waitsToSettle(): boolean {
    const { plan } = this.#app
    const { concurrency = 1, serverCpu } = plan
    return (
      !this.#firstRun || attributesByTime(plan) || Boolean(serverCpu) || (concurrency === 1 && this.#hasBackgroundCalls)
    )
  }

  async run({ run: number, input }: FunctionTurn): Promise<Run> {
    const { timeoutMs, promptCache, inputs, concurrency = 1 } = this.#app.plan
    const { signal } = this.#session
    this.#hasBackgroundCalls ||= this.#open.some(({ watcher, changes }) => watcher.changes !== changes)
    await this.#finishRuns(this.#waitsToSettle)
    const window = new RunWindow()
    const attempt = await this.#coordinator.beginAttempt()
    const watcher = new RunWatcher({
      window,
      onLate: (route, startMs) => this.#late.push({ route, startMs }),
      onOwnRoute: (route) => this.#ownRoutes.add(route),
      timeoutMs,
      signal,
      attempt,
      cpu: this.#cpu,
      fake: this.#fake,
      rewrite: promptCache === 'miss' ? this.#prefix : undefined,
      keeps: (url) => this.#session.recorder.source === 'record' && isAlsoRecorded(this.#app.plan, url),
    })
    const linger = async () => {
      // Calls may still be open if the app did not read them to the end. The next run needs an idle server.
      await window.idleFor(0, signal)
      this.#hasBackgroundCalls ||= watcher.captured.some(({ span }) => span[0] > (window.endMs ?? Infinity))
      if (this.#waitsToSettle) await window.closed
    }
    const startMs = roundMs(now())
    const [outcome] = await Promise.allSettled([invoke(this.#app, { watcher, window, input, signal, linger })])
    // If another measurement was using the server, that may have caused the error. The run is then repeated.
    if (outcome.status === 'rejected' && (signal.aborted || (await attempt.isAlone()))) throw outcome.reason

    if (outcome.status === 'rejected') await window.closed
    const discarded = outcome.status === 'rejected' || !(await attempt.isAlone())
    if (discarded) await attempt.waitForTurn()
    const isMeasured = number > 0 && !discarded
    const open: OpenRun = {
      window,
      watcher,
      returned: outcome.status === 'fulfilled' ? outcome.value : { endMs: null },
      isMeasured,
      date: new Date(),
      cpu: this.#cpu?.takeRun(isMeasured),
      run: {
        number,
        calls: [],
        app: { startMs, endMs: null, firstByteMs: null, input, discarded: discarded || undefined },
      },
      asked: [],
      changes: 0,
    }
    await this.#read(open)
    this.#open.push(open)
    const { run } = open
    if (!discarded) this.#firstRun ??= run.app
    // Fail early, unless an input may need no model, or a shared queue may have given this run's calls to another.
    if (this.#firstRun === run.app && !inputs && concurrency === 1) this.#checkCalls()
    await this.#finishRuns(false)
    return run
  }

  /** Builds `open.run` from all that its watcher has seen so far. */
  async #read(open: OpenRun): Promise<void> {
    const { watcher, cpu, isMeasured, returned, run } = open
    const { plan } = this.#app
    open.changes = watcher.changes
    watcher.dropLateCalls()
    const captured = watcher.captured.map((one) => ({ ...one, serverCpuMs: cpu?.alone.get(one.stopwatch) }))
    const unrecorded = { others: watcher.others.splice(0), captured }
    const others = [...(run.app.others ?? []), ...(await otherCallRecorder(this.#session).record(unrecorded, plan))]
    const missed = await watcher.listMissed()
    const { calls, asked, outputsMs, hiddenEndMs, unreadable } = await this.#reader.read(captured, returned, isMeasured)
    const unseen = [...missed.unseen, ...unreadable]
    const measured = { startMs: run.app.startMs, calls: unseen.length > 0 ? null : calls, outputsMs, hiddenEndMs }
    const app = withoutUndefined<AppRun>({
      ...run.app,
      inputHash: run.app.input === undefined ? undefined : shortHash(this.#inputs[run.app.input]?.id),
      ...timeRun(returned, plan, measured),
      error: returned.error ?? watcher.routeError,
      serverCpuMs: cpu?.totalMs,
      others: others.length > 0 ? others : undefined,
      unseen: unseen.length > 0 ? unseen : undefined,
      outside: missed.outside.length > 0 ? missed.outside : undefined,
    })
    Object.assign(open, { run: { ...run, calls, app }, asked })
    const { source, keepText } = this.#session.recorder
    if (source === 'record' && !keepText) this.#textUse ??= findTextUse(asked)
    this.#missedPrefix ||= watcher.missedRewrite
    this.#hasCalled.throughRelay ||= captured.some(({ call }) => call.request.client === 'relay')
    this.#hasCalled.atAll ||= calls.length > 0
    this.#hasCalled.measured ||= isMeasured && calls.some(({ ignored }) => !ignored || !plan.model)
    if (isMeasured) this.#usedInputs.add(app.input)
  }

  /** Finishes the runs that can gain no more calls. With `all`, it waits until that is true of every run. */
  async #finishRuns(all: boolean): Promise<void> {
    while (this.#open[0] && (all || this.#open[0].window.isClosed)) {
      const open = this.#open.shift() as OpenRun
      await open.window.closed
      if (open.watcher.changes !== open.changes) {
        this.#hasBackgroundCalls = true
        await this.#read(open)
        this.#amended.add(open.run)
      }
      const { calls, app } = open.run
      if (open.isMeasured && didRunSucceed(calls, app))
        this.#shapes.add(open.asked, app.streamsThrough ?? null, open.date, app.input)
      this.#finished.push(open.run)
    }
  }

  warmUp = this.run
  settle = this.run

  #checkCalls(): void {
    if (!this.#hasCalled.atAll && this.#firstRun) fail(explainNoCall(this.#firstRun, Boolean(this.#app.plan.relay)))
    this.#reader.checkModel()
  }

  async close(): Promise<Run[]> {
    const { appCache, concurrency } = this.#app.plan
    await this.#finishRuns(true)
    this.#checkCalls()
    const reason = findSharedQueue(this.#finished, this.#late, concurrency)
    if (reason)
      return this.#finished.map(({ app, ...run }) => ({
        ...run,
        app: app && { ...app, unseen: [...(app.unseen ?? []), reason] },
      }))
    return this.#hasCalled.measured || appCache ? [...this.#amended] : fail(NO_MEASURED_CALL)
  }

  #notices(): Notice[] {
    const inputs = this.#app.plan.inputs?.length ?? 0
    const messages = this.#reader.unusedLabels.map((label) => `No call matched the step ${quote(label)}.`)
    if (this.#usedInputs.size < inputs)
      messages.push(`Only ${this.#usedInputs.size} of the ${count(inputs, 'input')} were measured.`)
    if (this.#app.plan.relay && !this.#hasCalled.throughRelay) messages.push(NO_RELAYED_CALL)
    if (this.#missedPrefix)
      messages.push("A request had sent its length already, so promptCache: 'miss' could not add its prefix.")
    const notices = messages.map((message): Notice => ({ code: 'unused-option', message }))
    const message = `${this.#textUse}, and this recording keeps only placeholders for answers. A replay is likely to fail or to take another path, so record with keepText: true.`
    return this.#textUse ? [...notices, { code: 'needs-text', message }] : notices
  }

  setup(): Setup {
    const { warmup, promptCache, concurrency = 1 } = this.#app.plan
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
      capture: {
        settleMs: this.#app.plan.settleMs,
        lateRoutes: [...new Set(this.#late.map(({ route }) => route))],
        ownRoutes: [...this.#ownRoutes],
      },
    }
  }

  async replay(track: Track): Promise<ReplayOutcome> {
    await this.prepare()
    return new FunctionReplay(this.#session, this.#app, track).replay()
  }
}
