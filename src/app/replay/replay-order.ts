// A replay has no need to wait, but it keeps the recorded order. Calls then overlap as they did, unless the code has changed.

import { decode } from '../../protocol/decode.ts'
import type { RawCall } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import type { Span } from '../../stats/spans.ts'
import { nextTurns, now, sleep } from '../../support/clock.ts'
import type { Canned } from '../../transport/tap/watcher.ts'
import { spanToAnswer } from '../capture/asked.ts'
import { TURNS_TO_SEND } from '../capture/waves.ts'

/** How long past its recorded time something is waited for; and how long at all, once the code is known to differ. */
const PATIENCE_MS = { first: 1000, later: 100 }

/** Something that happened in the recorded run, and may happen in today's. */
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
  /** The reads with its first and last output. */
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

/** Says when the answers of one replayed run are given, and how its calls then lay. */
export interface Order {
  /** The app has just made this call. */
  begin(call: RawCall): Canned['whenDue']
  /** Lets every answer go. */
  end(): void
  spans(call: RawCall): { span: Span; recorded?: Span }
}

/** Holds each answer of one run back until all that came before it in the recording has come again. */
export class ReplayOrder implements Order {
  /** Something did not come in time, in this run or an earlier one. */
  hasDiffered: boolean
  #timings: Map<RawCall, Timing>
  /** The streamed call that ended last, where the run's first byte came before that. */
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
    // An opening frame gets out ahead of the output, and the calls of this wave are all made.
    const flowing = nextTurns(2 * TURNS_TO_SEND).then(() => {
      this.#isFlowing ||= timing === this.#answer
    })
    const released = this.#release(timing, flowing)
    return (read) => (read === timing.lastRead ? released : read === timing.firstRead ? flowing : undefined)
  }

  /** What the function returned has given a chunk that can hold the answer. */
  onChunk(): void {
    if (this.#isFlowing) this.#firstByte.happen()
  }

  end(): void {
    this.#over.abort(true)
  }

  /** Today's, where the recording had the first byte before the answer's end. */
  get streamsThrough(): boolean | undefined {
    return this.#answer && (this.#firstByte.todayMs ?? Infinity) <= (this.#answer.answered.todayMs ?? 0)
  }

  spans(call: RawCall): { span: Span; recorded: Span } {
    const { began, answered } = this.#timings.get(call) as Timing
    return { span: [began.todayMs ?? 0, answered.todayMs ?? now()], recorded: [began.recordedMs, answered.recordedMs] }
  }
}
