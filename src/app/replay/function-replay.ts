import type { ReplayOutcome } from '../../engine/driver.ts'
import { perSession, type Session } from '../../engine/session.ts'
import { decode } from '../../protocol/decode.ts'
import { didRunSucceed } from '../../result/build/run-result.ts'
import { type RawCall, readRecordedCall } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import { findStreamedAnswer } from '../../result/timeline.ts'
import type { Notice } from '../../result/warnings/codes.ts'
import { listRoutes } from '../../result/warnings/notices.ts'
import type { RequestedCall } from '../../steps/requested-call.ts'
import { ShapeBuilder } from '../../steps/shape-builder.ts'
import type { Track } from '../../store/recording.ts'
import { now, sleep } from '../../support/clock.ts'
import { fail, messageOf } from '../../support/errors.ts'
import { shortHash, withoutUndefined } from '../../support/json.ts'
import { repeatConcurrently } from '../../support/repeat-concurrently.ts'
import { roundMs } from '../../support/round-ms.ts'
import { Semaphore } from '../../support/semaphore.ts'
import { plain } from '../../support/text.ts'
import { findHiddenEnd, wasClosed } from '../capture/attribution.ts'
import { nameInputs } from '../input-ids.ts'
import { type App, invoke } from '../invoke.ts'
import { attributesByTime } from '../plan.ts'
import type { Returned } from '../returned.ts'
import { timeRun } from '../run-times.ts'
import { NO_RUN_TIMES } from './old-recordings.ts'
import { type AnswerSchedule, ReplayOrder } from './replay-order.ts'
import { RecordedPace } from './replay-pace.ts'
import { type ReplayScope, ReplayWatcher, StrayBlocker } from './replay-watcher.ts'

const KEEP_TEXT = 'If the app acts on what a model says, record with keepText: true.'
const STAND_INS = "The answers' text in this replay is a stand-in"

/** The sides of a comparison that is replayed at the recorded pace make one run at a time. */
const pacedRuns = perSession(() => new Semaphore(1))

/** How much later than in the recording a background call may start. */
const BACKGROUND_GRACE_MS = 1000

const hasBackgroundCall = ({ calls }: Run<RawCall>) => calls.some(({ place }) => place?.background)

const readCalls = (calls: readonly RawCall[]) => calls.map((call) => readRecordedCall(call, {}))

/** One execution of the function for a recorded run. */
interface Attempt {
  run: Run<RawCall>
  watcher: ReplayWatcher
  outcome: PromiseSettledResult<Returned>
}

/** Calls the function once for each recorded run, and fails unless it makes the recorded calls. */
export class FunctionReplay {
  #session: Session
  #app: App
  #shapes: ShapeBuilder
  #blocker = new StrayBlocker()
  #runs: readonly Run<RawCall>[]
  #scope: ReplayScope
  #watchers: ReplayWatcher[] = []
  #hasDiverged = false
  /** How the calls differed from the recording, under `match: 'step'`. */
  #changes: string[] = []

  constructor(session: Session, app: App, { runs, setup: { capture } }: Track) {
    const plan = { ...app.plan, settleMs: Math.max(app.plan.settleMs, capture?.settleMs ?? 0) }
    const unseenRoutes = [...new Set(runs.flatMap((run) => run.app?.unseen ?? []))]
    this.#session = session
    this.#app = { ...app, plan }
    const inputs = nameInputs(plan)
    const hashes = inputs.map(({ id }) => shortHash(id))
    const names = new Set(runs.flatMap(({ calls }) => calls.map(({ place }) => place?.step)))
    const steps = plan.match === 'step' ? { names, newKeys: new Set<string>() } : undefined
    this.#runs = steps ? runs.map((run) => this.#findInput(run, hashes)) : runs
    this.#scope = { plan, capture, unseenRoutes, steps, live: new Set() }
    this.#shapes = new ShapeBuilder(plan, inputs)
  }

  /** Gives a run its input's present position. Matching by step would otherwise give one input another's answers. */
  #findInput(run: Run<RawCall>, hashes: string[]): Run<RawCall> {
    const { app } = run
    if (!app?.inputHash || app.input === undefined || hashes[app.input] === app.inputHash) return run
    const input = hashes.indexOf(app.inputHash)
    if (input >= 0) return { ...run, app: { ...app, input } }
    return this.#session.recorder.mismatch([
      `the recorded input ${app.input + 1} is no longer among the "inputs" (to keep an input's answers when its value changes, pass "inputId")`,
    ])
  }

  /** Waits for the recorded calls that the run has not made yet, for as long as they can be expected. */
  async #linger(run: Run<RawCall>, { complete, window }: ReplayWatcher): Promise<void> {
    const done = new AbortController()
    const recordedMs = (run.calls.at(-1)?.exchange.startMs ?? 0) - (run.app?.startMs ?? 0)
    const overdue = hasBackgroundCall(run) && sleep(recordedMs + BACKGROUND_GRACE_MS, done.signal)
    await Promise.race([complete, Promise.all([window.closed, overdue])])
    done.abort(true)
    if (attributesByTime(this.#app.plan) || this.#scope.steps) await window.closed
  }

  async #invoke(run: Run<RawCall>, order: AnswerSchedule | undefined, onChunk?: () => void) {
    const { signal } = this.#session
    const { app } = run
    const watcher = new ReplayWatcher(run, this.#scope, order)
    const linger = () => {
      order?.onRunEnd?.()
      return this.#linger(run, watcher)
    }
    const invocation = {
      watcher,
      window: watcher.window,
      signal,
      onChunk,
      linger,
      input: app?.input,
      leaveUnread: !app,
    }
    const [outcome] = await Promise.allSettled([invoke(this.#app, invocation)])
    order?.end()
    return { run, watcher, outcome }
  }

  /** Throws unless the function made the recorded calls. A discarded run may throw, as it may have when it was recorded. */
  #check({ run: { app }, watcher, outcome }: Attempt): Returned | undefined {
    const { signal, recorder } = this.#session
    this.#watchers.push(watcher)
    if (this.#blocker.stopped.size > 0) {
      const routes = plain(listRoutes([...this.#blocker.stopped]))
      recorder.mismatch([
        `code outside the function's runs called ${routes}, which was stopped. If that is the app, pass scope: 'process'`,
      ])
    }
    if (outcome.status === 'rejected' && !watcher.mismatch && !app?.discarded) {
      if (watcher.steps?.hasAnswered && !signal.aborted)
        recorder.mismatch(
          [`on the answers of its edited calls, the function threw: ${plain(messageOf(outcome.reason))}`],
          true,
        )
      if (recorder.replaysText || signal.aborted) throw outcome.reason
      fail(`The function threw: ${plain(messageOf(outcome.reason))}\n${STAND_INS}. ${KEEP_TEXT}`, outcome.reason)
    }
    const mismatches = watcher.listMismatches()
    const broke = outcome.status === 'fulfilled' && !app?.error && outcome.value.error
    // A route that catches its own errors returns an error response. With `pace`, that counts as a failed run.
    if (app && broke && !this.#app.plan.pace)
      mismatches.push(`today, ${broke.message.replace(/^\w/, (letter) => letter.toLowerCase()).replace(/\.$/, '')}`)
    if (mismatches.length > 0) recorder.mismatch(mismatches, true)
    return outcome.status === 'fulfilled' ? outcome.value : undefined
  }

  #noteShape(run: Run<RawCall>, asked: RequestedCall[], streamsThrough: boolean | undefined): void {
    if (run.number > 0 && didRunSucceed(readCalls(run.calls), run.app))
      this.#shapes.add(asked, streamsThrough ?? null, new Date(), run.app?.input)
  }

  async #replayInOrder(run: Run<RawCall>, retries = run.calls.length): Promise<Run<RawCall>> {
    const order = run.app && new ReplayOrder(run, this.#hasDiverged)
    const attempt = await this.#invoke(run, order, () => order?.onChunk())
    const { watcher } = attempt
    if (watcher.steps?.hasMisjudged && retries > 0) return this.#replayInOrder(run, retries - 1)
    const returned = this.#check(attempt)
    if (!order || !returned) return run
    this.#hasDiverged = order.hasDiverged
    const { chunksMs, unread, mayHold, endMs } = returned
    // A return value that may hide a stream can end before its answer, so only the recording can tell what it awaits.
    const isEndKnown = this.#scope.capture && (!mayHold || hasBackgroundCall(run))
    const streamsThrough = chunksMs || unread ? (order.streamsThrough ?? run.app?.streamsThrough) : false
    const { run: replayed = run, changes = [] } = watcher.steps?.rebuildRun(watcher.answers) ?? {}
    this.#noteShape(replayed, watcher.listAsked(order, isEndKnown ? endMs : null), streamsThrough)
    this.#changes.push(...changes)
    return replayed
  }

  async #replayAtPace(run: Run<RawCall>): Promise<Run<RawCall>> {
    const pace = new RecordedPace()
    const startMs = roundMs(now())
    const attempt = await this.#invoke(run, pace)
    const checked = this.#check(attempt)
    const returned = checked ?? { endMs: null }
    const timed = [...pace.calls.keys()].map((call) => ({
      ...pace.spans(call),
      streamed: call.exchange.streamed,
      wasClosed: wasClosed(call.exchange),
    }))
    const hiddenEndMs = findHiddenEnd(timed, returned)
    const asked =
      checked && attempt.watcher.listAsked(pace, this.#scope.capture ? (hiddenEndMs ?? returned.endMs) : null)
    const calls = [...pace.calls.values()].map((call, i) => ({
      ...call,
      place: call.place && { ...call.place, background: asked?.[i]?.background },
    }))
    const awaited = calls.filter(({ place }) => !place?.background)
    const answer = findStreamedAnswer(awaited.map(({ exchange }) => ({ exchange, decoded: decode(exchange) })))
    const outputsMs = answer?.outputsMs ?? []
    const measured = { startMs, calls: run.app?.unseen ? null : readCalls(calls), outputsMs, hiddenEndMs }
    const times = timeRun(returned, this.#app.plan, measured)
    const retimed = { number: run.number, calls, app: withoutUndefined({ ...run.app, ...times }) }
    if (asked) this.#noteShape(retimed, asked, times.streamsThrough)
    return retimed
  }

  async #replayAllAtPace(runs: readonly Run<RawCall>[]): Promise<Run<RawCall>[]> {
    const { concurrency = 1 } = this.#app.plan
    const retimed: Run<RawCall>[] = []
    const firstMeasured = runs.findIndex(({ number }) => number > 0)
    for (const waiting of [runs.slice(0, firstMeasured), runs.slice(firstMeasured)]) {
      await repeatConcurrently(concurrency, async () => {
        const run = waiting.shift()
        if (!run) return false
        const turn = concurrency === 1 ? pacedRuns(this.#session).join() : undefined
        await turn?.ahead
        retimed.push(await this.#replayAtPace(run).finally(turn?.leave))
        return true
      })
    }
    return retimed
  }

  #notices(runs: readonly Run<RawCall>[]): Notice[] {
    const generated = runs.some(({ calls }) => calls.some(({ place }) => !place || place.kind === 'generation'))
    const notices: Notice[] = []
    if (this.#scope.live.size > 0) {
      const message = `The recording could not hold the calls to ${listRoutes([...this.#scope.live])}, so they went on to their servers.`
      notices.push({ code: 'unrecorded-calls', message })
    }
    if (this.#changes.length > 0) {
      const message = `These calls differ from the recording: ${listRoutes(this.#changes)}. They and their runs have no times or counts until you record again.`
      notices.push({ code: 'edited-calls', message })
    }
    if (generated && !this.#session.recorder.replaysText)
      notices.push({ code: 'stand-in-text', message: `${STAND_INS}. ${KEEP_TEXT}` })
    return notices
  }

  async replay(): Promise<ReplayOutcome> {
    const runs = this.#runs
    if (runs.every(({ app }) => app)) this.#app.callSource.watchStrays(this.#blocker)
    else if (this.#app.plan.pace) this.#session.recorder.mismatch([NO_RUN_TIMES])
    const replayed = this.#app.plan.pace ? await this.#replayAllAtPace(runs) : []
    if (!this.#app.plan.pace) for (const run of runs) replayed.push(await this.#replayInOrder(run))
    // A background call that the code has gained can come after its run was checked.
    for (const watcher of this.#watchers) {
      await watcher.window.closed
      if (watcher.mismatch) this.#session.recorder.mismatch(watcher.mismatch, true)
    }
    return { notices: this.#notices(runs), shape: this.#shapes.shape(), runs: replayed }
  }
}
