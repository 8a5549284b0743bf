// A replay skips the recorded waits but keeps the recorded order, so calls overlap as they did unless the code changed.

import { type Decoded, decode } from '../../protocol/decode.ts'
import type { Exchange } from '../../protocol/exchange.ts'
import type { RawCall } from '../../result/call.ts'
import type { OtherCall, Run } from '../../result/run.ts'
import { findStreamedAnswer } from '../../result/timeline.ts'
import type { Span } from '../../stats/spans.ts'
import { now, sleep, waitLoopIterations } from '../../support/clock.ts'
import type { Canned } from '../../transport/tap/canned.ts'
import { spanToAnswer } from '../capture/asked.ts'
import { TICKS_TO_SEND } from '../capture/parallel-groups.ts'

/** `first` is how long to wait past an event's recorded time. After one wait times out, each is only `later` long. */
const MAX_WAIT_MS = { first: 1000, later: 100 }

/** A moment of the recorded run, such as the start of a call, that the replay expects to happen again. */
class RecordedEvent {
  replayedMs: number | undefined
  happen = (): void => {}
  readonly happened = new Promise<void>((resolve) => {
    this.happen = () => {
      this.replayedMs ??= now()
      resolve()
    }
  })
  recordedMs: number

  constructor(recordedMs: number) {
    this.recordedMs = recordedMs
  }
}

interface CallEvents {
  exchange: Exchange
  decoded: Decoded
  began: RecordedEvent
  answered: RecordedEvent
  /** The indexes of the reads that hold the call's first and last output. */
  firstRead: number
  lastRead: number
}

function readEvents({ exchange, failure }: RawCall): CallEvents {
  const decoded = failure ? { failure } : decode(exchange)
  const { answer } = decoded
  const [startMs, answeredMs] = spanToAnswer(exchange, answer)
  const { reads } = exchange
  return {
    exchange,
    decoded,
    began: new RecordedEvent(startMs),
    answered: new RecordedEvent(answeredMs),
    firstRead: reads.findIndex(([atMs]) => atMs === answer?.outputs[0]?.atMs),
    lastRead: reads.findIndex(([atMs]) => startMs + atMs >= answeredMs),
  }
}

/** Decides when the answers of one replayed run are delivered. */
export interface AnswerSchedule {
  /** Call this when the app makes `call`. */
  begin(call: RawCall): Canned['whenDue']
  /** Schedules a response that `alsoRecord` recorded. Without this method it is delivered at once. */
  pace?(call: OtherCall): Canned['whenDue']
  /** Call this when the function, and whatever it returned, has ended. */
  onRunEnd?(): void
  /** Delivers every answer that is still waiting. */
  end(): void
  spans(call: RawCall): { span: Span; recorded?: Span }
}

/** Delays each answer until every event that preceded it in the recording has happened again. */
export class ReplayOrder implements AnswerSchedule {
  /** An expected event did not happen in time, in this run or an earlier one. */
  hasDiverged: boolean
  #timings: Map<RawCall, CallEvents>
  /** The call whose answer the user reads, if the recorded app began to forward that answer before it ended. */
  #answer: CallEvents | undefined
  #firstByte: RecordedEvent
  #runEnd: RecordedEvent
  #isFlowing = false
  #shiftMs: number
  #over = new AbortController()

  constructor({ calls, app }: Run<RawCall>, hasDiverged: boolean) {
    this.hasDiverged = hasDiverged
    this.#timings = new Map(calls.map((call) => [call, readEvents(call)]))
    const awaited = [...this.#timings].flatMap(([{ place }, events]) => (place?.background ? [] : events))
    this.#answer = app?.streamsThrough ? findStreamedAnswer(awaited)?.call : undefined
    this.#runEnd = new RecordedEvent((app?.startMs ?? 0) + (app?.endMs ?? 0))
    this.#firstByte = new RecordedEvent(this.#answer?.answered.recordedMs ?? 0)
    this.#shiftMs = now() - (app?.startMs ?? 0)
  }

  async #waitFor(moments: RecordedEvent[]): Promise<void> {
    const pending = moments.filter(({ replayedMs }) => replayedMs === undefined)
    if (pending.length === 0) return
    const dueMs = pending.reduce((latest, { recordedMs }) => Math.max(latest, recordedMs + this.#shiftMs), now())
    const waitMs = this.hasDiverged ? MAX_WAIT_MS.later : dueMs - now() + MAX_WAIT_MS.first
    const came = await Promise.race([
      Promise.all(pending.map(({ happened }) => happened)),
      sleep(waitMs, this.#over.signal),
    ])
    if (!came && !this.#over.signal.aborted) this.hasDiverged = true
  }

  async #release(timing: CallEvents, flowing: Promise<void>): Promise<void> {
    await flowing
    const earlier = [...this.#timings.values()]
      .flatMap(({ began, answered }) => [began, answered])
      .filter(({ recordedMs }) => recordedMs < timing.answered.recordedMs)
    await this.#waitFor(timing === this.#answer ? [...earlier, this.#firstByte] : earlier)
    timing.answered.happen()
  }

  begin(call: RawCall): Canned['whenDue'] {
    // Under `match: 'step'`, a new call is not in the recording.
    const timing = this.#timings.get(call) ?? readEvents(call)
    this.#timings.set(call, timing)
    timing.began.happen()
    // Hold back the first output until the app has had time to start its parallel calls, and to send any chunk that
    // precedes the answer, such as a stream's start event.
    const flowing = waitLoopIterations(2 * TICKS_TO_SEND).then(() => {
      this.#isFlowing ||= timing === this.#answer
    })
    // A background call's answer is held until the run ends. If the run does not end, it now waits for that call.
    const released = this.#release(
      timing,
      call.place?.background ? flowing.then(() => this.#waitFor([this.#runEnd])) : flowing,
    )
    return (read) => (read === timing.lastRead ? released : read === timing.firstRead ? flowing : undefined)
  }

  /** Call this when the function's return value yields a chunk that could hold the answer. */
  onChunk(): void {
    if (this.#isFlowing) this.#firstByte.happen()
  }

  onRunEnd(): void {
    this.#runEnd.happen()
  }

  end(): void {
    this.#over.abort(true)
  }

  /** Whether the app sent its first byte before the model's answer ended. `undefined` unless the recorded run did. */
  get streamsThrough(): boolean | undefined {
    return this.#answer && (this.#firstByte.replayedMs ?? Infinity) <= (this.#answer.answered.replayedMs ?? 0)
  }

  spans(call: RawCall): { span: Span; recorded: Span } {
    const { began, answered } = this.#timings.get(call) as CallEvents
    return {
      span: [began.replayedMs ?? 0, answered.replayedMs ?? now()],
      recorded: [began.recordedMs, answered.recordedMs],
    }
  }
}
