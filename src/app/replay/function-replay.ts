import type { Replayed } from '../../engine/driver.ts'
import type { Session } from '../../engine/session.ts'
import { decode } from '../../protocol/decode.ts'
import { isWholeRun } from '../../result/build/run-result.ts'
import { type RawCall, readRecordedCall } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import type { Notice } from '../../result/warnings/codes.ts'
import { listRoutes } from '../../result/warnings/notices.ts'
import { ShapeBuilder } from '../../steps/shape-builder.ts'
import { now } from '../../support/clock.ts'
import { fail, messageOf } from '../../support/errors.ts'
import { withoutUndefined } from '../../support/json.ts'
import { toMicros } from '../../support/micros.ts'
import { inStreams } from '../../support/streams.ts'
import { plain } from '../../support/text.ts'
import { watchStrays } from '../../transport/tap/context.ts'
import { type AppFunction, invoke } from '../invoke.ts'
import type { ObservePlan } from '../plan.ts'
import type { Returned } from '../returned.ts'
import { listAnswerOutputs, timeRun } from '../run-times.ts'
import { type Order, ReplayOrder } from './replay-order.ts'
import { RecordedPace } from './replay-pace.ts'
import { Fence, ReplayWatcher } from './replay-watcher.ts'

const KEEP_TEXT = 'If the app acts on what a model says, record with keepText: true.'
const STAND_INS = "The answers' text in this replay is a stand-in"

const readCalls = (calls: readonly RawCall[]) => calls.map((call) => readRecordedCall(call, {}))

/** Calls the function once for each recorded run, and fails unless it makes the recorded calls. */
export class FunctionReplay {
  #session: Session
  #fn: AppFunction
  #plan: ObservePlan
  #shapes = new ShapeBuilder()
  #fence = new Fence()
  #live = new Set<string>()
  #hasDiffered = false

  constructor(session: Session, fn: AppFunction, plan: ObservePlan) {
    this.#session = session
    this.#fn = fn
    this.#plan = plan
  }

  /** Returns `undefined` if a discarded run throws, as it may have done when it was recorded. */
  async #invoke(run: Run<RawCall>, order: Order | undefined, onChunk?: () => void) {
    const { signal, recorder } = this.#session
    const { app } = run
    const watcher = new ReplayWatcher(run, this.#plan, order)
    const invocation = { watcher, signal, onChunk, input: app?.input, leaveUnread: !app }
    const [outcome] = await Promise.allSettled([invoke(this.#fn, this.#plan, invocation)])
    order?.end()
    for (const route of watcher.live) this.#live.add(route)
    if (this.#fence.stopped.size > 0) {
      const routes = plain(listRoutes([...this.#fence.stopped]))
      recorder.mismatch([
        `code outside the function's runs called ${routes}, which was stopped. If that is the app, pass scope: 'process'`,
      ])
    }
    if (outcome.status === 'rejected' && !watcher.mismatch && !app?.discarded) {
      if (recorder.replaysText || signal.aborted) throw outcome.reason
      fail(`The function threw: ${plain(messageOf(outcome.reason))}\n${STAND_INS}. ${KEEP_TEXT}`, outcome.reason)
    }
    const mismatches = watcher.listMismatches()
    const broke = outcome.status === 'fulfilled' && !app?.error && outcome.value.error
    // A route that catches its own errors returns an error response. With `pace`, that counts as a failed run.
    if (app && broke && !this.#plan.pace)
      mismatches.push(`today, ${broke.message.replace(/^\w/, (letter) => letter.toLowerCase()).replace(/\.$/, '')}`)
    if (mismatches.length > 0) recorder.mismatch(mismatches, true)
    return outcome.status === 'fulfilled' ? { watcher, returned: outcome.value } : undefined
  }

  #noteShape(run: Run<RawCall>, watcher: ReplayWatcher, order: Order, streamsThrough: boolean | undefined): void {
    if (run.number > 0 && isWholeRun(readCalls(run.calls), run.app))
      this.#shapes.add(watcher.listAsked(order), streamsThrough ?? null, new Date())
  }

  async #replayInOrder(run: Run<RawCall>): Promise<void> {
    // Format 1 kept no order.
    const order = run.app && new ReplayOrder(run, this.#hasDiffered)
    const made = await this.#invoke(run, order, () => order?.onChunk())
    if (!order || !made) return
    this.#hasDiffered = order.hasDiffered
    const { chunksMs, unread } = made.returned
    this.#noteShape(
      run,
      made.watcher,
      order,
      chunksMs || unread ? (order.streamsThrough ?? run.app?.streamsThrough) : false,
    )
  }

  async #replayAtPace(run: Run<RawCall>): Promise<Run<RawCall>> {
    const pace = new RecordedPace()
    const startMs = toMicros(now())
    const made = await this.#invoke(run, pace)
    const returned: Returned = made?.returned ?? { endMs: null }
    const calls = [...pace.calls.values()]
    const outputsMs = listAnswerOutputs(calls.map(({ exchange }) => ({ exchange, decoded: decode(exchange) })))
    const times = timeRun(returned, this.#plan, {
      startMs,
      calls: run.app?.unseen ? null : readCalls(calls),
      outputsMs,
    })
    const today = { number: run.number, calls, app: withoutUndefined({ ...run.app, ...times }) }
    if (made) this.#noteShape(today, made.watcher, pace, times.streamsThrough)
    return today
  }

  async #replayAllAtPace(runs: readonly Run<RawCall>[]): Promise<Run<RawCall>[]> {
    const { concurrency = 1 } = this.#plan
    const today: Run<RawCall>[] = []
    const firstMeasured = runs.findIndex(({ number }) => number > 0)
    for (const waiting of [runs.slice(0, firstMeasured), runs.slice(firstMeasured)]) {
      await inStreams(concurrency, async () => {
        const run = waiting.shift()
        if (!run) return false
        const turn = concurrency === 1 ? this.#session.replayTurn.join() : undefined
        await turn?.ahead
        today.push(await this.#replayAtPace(run).finally(turn?.leave))
        return true
      })
    }
    return today
  }

  #notices(runs: readonly Run<RawCall>[]): Notice[] {
    const generated = runs.some(({ calls }) => calls.some(({ place }) => !place || place.kind === 'generation'))
    const notices: Notice[] = []
    if (this.#live.size > 0) {
      const message = `The recording could not hold the calls to ${listRoutes([...this.#live])}, so they went on to their servers.`
      notices.push({ code: 'unrecorded-calls', message })
    }
    if (generated && !this.#session.recorder.replaysText)
      notices.push({ code: 'stand-in-text', message: `${STAND_INS}. ${KEEP_TEXT}` })
    return notices
  }

  async replay(runs: readonly Run<RawCall>[]): Promise<Replayed> {
    const { signal, recorder } = this.#session
    const isFormat1 = runs.some(({ app }) => !app)
    if (isFormat1 && this.#plan.pace)
      recorder.mismatch(['"pace" needs the times of whole runs, which format 1 did not keep'])
    if (!isFormat1) watchStrays(this.#fence, signal)
    const today = this.#plan.pace && (await this.#replayAllAtPace(runs))
    if (!today) for (const run of runs) await this.#replayInOrder(run)
    return { notices: this.#notices(runs), shape: this.#shapes.shape(), runs: today }
  }
}
