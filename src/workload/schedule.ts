import type { Message } from '../protocol/dialect.ts'
import type { Notice } from '../result/warnings/codes.ts'
import { now, sleepUntil } from '../support/clock.ts'
import type { JsonObject } from '../support/json.ts'
import { count } from '../support/text.ts'
import type { RateTest } from './rate-test.ts'
import { asMessages, type ModelRequest, type RequestWriter } from './request-writer.ts'
import type { ScheduledRow } from './select-conversations.ts'
import type { DriverRun, ScheduledRun, Workload } from './workload.ts'

/** A call is passed to the timing worker this long before it is due, so that a busy main thread cannot delay it. */
const LEAD_MS = 250
/** Some APIs refuse a message with no text. */
const EMPTY_ANSWER = '…'

interface Conversation {
  turns: ScheduledRow[]
  taken: number
  history: readonly Message[]
}

interface ScheduleOptions {
  conversations: Iterator<ScheduledRow[], undefined>
  writer: RequestWriter
  /** The expected number of calls. */
  length: number
  /** Under closed-loop load, no call starts after this long. */
  durationMs: number | undefined
  /** When to start, on the clock of `now`. Called after the warm-ups. */
  findStartMs(): number
  rateTest: RateTest | undefined
  fingerprint: JsonObject
  /** The notices about the rows, after `sent` of them have been sent. */
  describe(sent: number): Notice[]
  signal: AbortSignal
}

/** A benchmark's workload. It releases each call when it is due, and each follow-up turn after the previous answer. */
export class Schedule implements Workload<ModelRequest> {
  readonly fingerprint: JsonObject
  #options: ScheduleOptions
  #startMs: number | undefined
  #given = 0
  #dropped = 0
  /** Conversations that have been answered and are ready for their next turn. */
  #answered: Conversation[] = []
  #waiting = new Map<number, Conversation>()
  /** Conversations start in order, one at a time. */
  #beginning: Promise<unknown> = Promise.resolve()

  constructor(options: ScheduleOptions) {
    this.#options = options
    this.fingerprint = options.fingerprint
  }

  get #elapsedMs(): number {
    return now() - (this.#startMs ?? Infinity)
  }

  get #isOver(): boolean {
    return this.#options.signal.aborted || this.#elapsedMs >= (this.#options.durationMs ?? Infinity)
  }

  /** This is an estimate if only the duration is set. */
  get length(): number {
    const { length, durationMs } = this.#options
    const byTime = durationMs ? (this.#given * durationMs) / Math.max(1, this.#elapsedMs) : Infinity
    return Math.max(this.#given, Math.round(Math.min(length, byTime)))
  }

  warmUp(): ScheduledRun<ModelRequest> {
    return { run: 0, input: this.#options.writer.warmUp() }
  }

  async next(): Promise<ScheduledRun<ModelRequest> | undefined> {
    const answered = this.#answered.shift()
    if (answered) return this.#isOver ? undefined : this.#give(answered)
    const begun = this.#beginning.then(() => this.#begin())
    this.#beginning = begun
    return begun
  }

  async #begin(): Promise<ScheduledRun<ModelRequest> | undefined> {
    const { conversations, findStartMs, signal } = this.#options
    const turns = this.#isOver ? undefined : conversations.next().value
    if (!turns) return undefined
    const dueMs = turns[0]?.dueMs
    this.#startMs ??= Math.max(findStartMs(), now() + (dueMs === undefined ? 0 : LEAD_MS))
    await sleepUntil(this.#startMs + (dueMs === undefined ? 0 : dueMs - LEAD_MS), signal)
    return signal.aborted ? undefined : this.#give({ turns, taken: 0, history: [] })
  }

  #give(conversation: Conversation): ScheduledRun<ModelRequest> {
    const { turns, history } = conversation
    const row = turns[conversation.taken++] as ScheduledRow
    const isFollowed = conversation.taken < turns.length
    const run = ++this.#given
    if (isFollowed) this.#waiting.set(run, conversation)
    // A turn that had to wait for the previous answer does not count as late.
    const { dueMs } = row
    const isTimed = dueMs !== undefined && (conversation.taken === 1 || dueMs > this.#elapsedMs)
    const withSystem = { system: turns[0]?.system, ...row }
    const input = this.#options.writer.write(withSystem, history, conversation.taken, isFollowed)
    return { run, input, dueMs: isTimed ? (this.#startMs ?? 0) + dueMs : undefined }
  }

  ended({ run, input }: ScheduledRun<ModelRequest>, { calls: [call], answerText }: DriverRun): void {
    const [atMs = 0, endMs = 0] = call?.span ?? []
    const timing = { atMs, wallMs: endMs - atMs, clientTtftMs: call?.metrics?.clientTtftMs ?? null }
    if ((input.mark?.turn ?? 1) === 1) this.#options.rateTest?.note(timing, !call?.metrics)
    const conversation = this.#waiting.get(run)
    if (!conversation) return
    this.#waiting.delete(run)
    if (answerText === undefined) {
      this.#dropped += conversation.turns.length - conversation.taken
      return
    }
    const answer = { role: 'assistant', content: answerText.trim() || EMPTY_ANSWER }
    this.#answered.push({ ...conversation, history: [...asMessages(input.input), answer] })
  }

  notices(): Notice[] {
    const message = `${count(this.#dropped, 'turn')} could not be sent, since an earlier turn of the conversation failed.`
    const dropped: Notice[] = this.#dropped > 0 ? [{ code: 'unused-rows', message }] : []
    return [...this.#options.describe(this.#given + this.#dropped), ...dropped]
  }
}
