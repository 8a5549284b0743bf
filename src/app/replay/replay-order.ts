// A replay skips the recorded waits but keeps the recorded order, so calls overlap as they did unless the code changed.

import { decode } from '../../protocol/decode.ts'
import type { RawCall } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import type { Span } from '../../stats/spans.ts'
import { nextTurns, now, sleep } from '../../support/clock.ts'
import type { Canned } from '../../transport/tap/watcher.ts'
import { spanToAnswer } from '../capture/asked.ts'
import { TURNS_TO_SEND } from '../capture/waves.ts'

/** How long to wait for an event past its recorded time, and how long once an earlier event has failed to happen. */
const PATIENCE_MS = { first: 1000, later: 100 }

/** A moment of the recorded run, such as the start of a call, that the replay expects to happen again. */
class Moment {
  todayMs: number | undefined
  happen = (): void => {}
  readonly happened = new Promise<void>((resolve) => {
    this.happen = () => {
      this.todayMs ??= now()
      resolve()
    }
  })
  recordedMs: number

  constructor(recordedMs: number) {
    this.recordedMs = recordedMs
  }
}

interface Timing {
  began: Moment
  answered: Moment
  /** The indexes of the reads that hold the call's first and last output. */
  firstRead: number
  lastRead: number
}

function readTiming({ exchange, failure }: RawCall): Timing {
  const answer = failure ? undefined : decode(exchange).answer
  const [startMs, answeredMs] = spanToAnswer(exchange, answer)
  const { reads } = exchange
  return {
    began: new Moment(startMs),
    answered: new Moment(answeredMs),
    firstRead: reads.findIndex(([atMs]) => atMs === answer?.outputs[0]?.atMs),
    lastRead: reads.findIndex(([atMs]) => startMs + atMs >= answeredMs),
  }
}

/** Decides when the answers of one replayed run are delivered. */
export interface Order {
  /** Call this when the app makes `call`. */
  begin(call: RawCall): Canned['whenDue']
  /** Delivers every answer that is still waiting. */
  end(): void
  spans(call: RawCall): { span: Span; recorded?: Span }
}

/** Delays each answer until every event that preceded it in the recording has happened again. */
export class ReplayOrder implements Order {
  /** An expected event did not happen in time, in this run or an earlier one. */
  hasDiffered: boolean
  #timings: Map<RawCall, Timing>
  /** The call that the user reads, if the recorded run streamed it through. */
  #answer: Timing | undefined
  #firstByte: Moment
  #isFlowing = false
  #shiftMs: number
  #over = new AbortController()

  constructor({ calls, app }: Run<RawCall>, hasDiffered: boolean) {
    this.hasDiffered = hasDiffered
    this.#timings = new Map(calls.map((call) => [call, readTiming(call)]))
    const streams = [...this.#timings].flatMap(([call, timing]) =>
      call.exchange.streamed && timing.firstRead >= 0 ? timing : [],
    )
    const [last] = streams.sort((a, b) => b.answered.recordedMs - a.answered.recordedMs)
    this.#answer = app?.streamsThrough ? last : undefined
    this.#firstByte = new Moment(this.#answer?.answered.recordedMs ?? 0)
    this.#shiftMs = now() - (app?.startMs ?? 0)
  }

  async #waitFor(moments: Moment[]): Promise<void> {
    const pending = moments.filter(({ todayMs }) => todayMs === undefined)
    if (pending.length === 0) return
    const dueMs = pending.reduce((latest, { recordedMs }) => Math.max(latest, recordedMs + this.#shiftMs), now())
    const patienceMs = this.hasDiffered ? PATIENCE_MS.later : dueMs - now() + PATIENCE_MS.first
    const came = await Promise.race([
      Promise.all(pending.map(({ happened }) => happened)),
      sleep(patienceMs, this.#over.signal),
    ])
    if (!came && !this.#over.signal.aborted) this.hasDiffered = true
  }

  async #release(timing: Timing, flowing: Promise<void>): Promise<void> {
    await flowing
    const earlier = [...this.#timings.values()]
      .flatMap(({ began, answered }) => [began, answered])
      .filter(({ recordedMs }) => recordedMs < timing.answered.recordedMs)
    await this.#waitFor(timing === this.#answer ? [...earlier, this.#firstByte] : earlier)
    timing.answered.happen()
  }

  begin(call: RawCall): Canned['whenDue'] {
    const timing = this.#timings.get(call) as Timing
    timing.began.happen()
    // Wait until the app has sent its opening frame, and the calls that it makes in parallel with this one.
    const flowing = nextTurns(2 * TURNS_TO_SEND).then(() => {
      this.#isFlowing ||= timing === this.#answer
    })
    const released = this.#release(timing, flowing)
    return (read) => (read === timing.lastRead ? released : read === timing.firstRead ? flowing : undefined)
  }

  /** Call this when the function's return value yields a chunk that could hold the answer. */
  onChunk(): void {
    if (this.#isFlowing) this.#firstByte.happen()
  }

  end(): void {
    this.#over.abort(true)
  }

  /** Whether the replayed run streamed its answer through. `undefined` unless the recorded run did. */
  get streamsThrough(): boolean | undefined {
    return this.#answer && (this.#firstByte.todayMs ?? Infinity) <= (this.#answer.answered.todayMs ?? 0)
  }

  spans(call: RawCall): { span: Span; recorded: Span } {
    const { began, answered } = this.#timings.get(call) as Timing
    return { span: [began.todayMs ?? 0, answered.todayMs ?? now()], recorded: [began.recordedMs, answered.recordedMs] }
  }
}
