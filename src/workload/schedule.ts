import type { Message } from '../protocol/dialect.ts'
import type { Notice } from '../result/warnings/codes.ts'
import { now, sleepUntil } from '../support/clock.ts'
import type { JsonObject } from '../support/json.ts'
import { count } from '../support/text.ts'
import type { Hold } from './hold.ts'
import type { Due } from './line-up.ts'
import { asTurns, type Request, type Writer } from './request.ts'
import type { Made, Turn, Workload } from './workload.ts'

/** A turn is handed over this long before it is due, so that a busy main thread cannot make it late. */
const LEAD_MS = 250
/** Some APIs refuse a turn with no text. */
const EMPTY_ANSWER = '…'

interface Conversation {
  turns: Due[]
  taken: number
  history: readonly Message[]
}

interface Timetable {
  conversations: Iterator<Due[], undefined>
  writer: Writer
  /** How many turns are expected. */
  length: number
  /** Under closed-loop load, no turn is given after this long. */
  durationMs: number | undefined
  /** When to begin, on the clock of `now`. It is asked once the warm-ups are over. */
  findStartMs(): number
  hold: Hold | undefined
  fingerprint: JsonObject
  /** What is to be said of the rows, once these have been sent. */
  describe(sent: number): Notice[]
  signal: AbortSignal
}

/** A request's workload: it gives each turn when its time has come, and a conversation's when the one before has ended. */
export class Schedule implements Workload<Request> {
  readonly fingerprint: JsonObject
  #table: Timetable
  #startMs: number | undefined
  #given = 0
  #dropped = 0
  /** The conversations whose last turn has just been answered. */
  #answered: Conversation[] = []
  #waiting = new Map<number, Conversation>()
  /** Conversations begin in order, one at a time. */
  #beginning: Promise<unknown> = Promise.resolve()

  constructor(table: Timetable) {
    this.#table = table
    this.fingerprint = table.fingerprint
  }

  get #elapsedMs(): number {
    return now() - (this.#startMs ?? Infinity)
  }

  get #isOver(): boolean {
    return this.#table.signal.aborted || this.#elapsedMs >= (this.#table.durationMs ?? Infinity)
  }

  /** Where only the time is set, an estimate. */
  get length(): number {
    const { length, durationMs } = this.#table
    const byTime = durationMs ? (this.#given * durationMs) / Math.max(1, this.#elapsedMs) : Infinity
    return Math.max(this.#given, Math.round(Math.min(length, byTime)))
  }

  warmUp(): Turn<Request> {
    return { run: 0, input: this.#table.writer.warmUp() }
  }

  async next(): Promise<Turn<Request> | undefined> {
    const answered = this.#answered.shift()
    if (answered) return this.#isOver ? undefined : this.#give(answered)
    const begun = this.#beginning.then(() => this.#begin())
    this.#beginning = begun
    return begun
  }

  async #begin(): Promise<Turn<Request> | undefined> {
    const { conversations, findStartMs, signal } = this.#table
    const turns = this.#isOver ? undefined : conversations.next().value
    if (!turns) return undefined
    const dueMs = turns[0]?.dueMs
    this.#startMs ??= Math.max(findStartMs(), now() + (dueMs === undefined ? 0 : LEAD_MS))
    await sleepUntil(this.#startMs + (dueMs === undefined ? 0 : dueMs - LEAD_MS), signal)
    return signal.aborted ? undefined : this.#give({ turns, taken: 0, history: [] })
  }

  #give(conversation: Conversation): Turn<Request> {
    const { turns, history } = conversation
    const row = turns[conversation.taken++] as Due
    const isFollowed = conversation.taken < turns.length
    const run = ++this.#given
    if (isFollowed) this.#waiting.set(run, conversation)
    // A turn that had to wait for the answer before it is not late.
    const { dueMs } = row
    const isTimed = dueMs !== undefined && (conversation.taken === 1 || dueMs > this.#elapsedMs)
    const input = this.#table.writer.write(
      { system: turns[0]?.system, ...row },
      history,
      conversation.taken,
      isFollowed,
    )
    return { run, input, dueMs: isTimed ? (this.#startMs ?? 0) + dueMs : undefined }
  }

  ended({ run, input }: Turn<Request>, { calls: [call], said }: Made): void {
    const [atMs = 0, endMs = 0] = call?.span ?? []
    const timing = { atMs, wallMs: endMs - atMs, clientTtftMs: call?.metrics?.clientTtftMs ?? null }
    if ((input.mark?.turn ?? 1) === 1) this.#table.hold?.note(timing, !call?.metrics)
    const conversation = this.#waiting.get(run)
    if (!conversation) return
    this.#waiting.delete(run)
    if (said === undefined) {
      this.#dropped += conversation.turns.length - conversation.taken
      return
    }
    const answer = { role: 'assistant', content: said.trim() || EMPTY_ANSWER }
    this.#answered.push({ ...conversation, history: [...asTurns(input.input), answer] })
  }

  notices(): Notice[] {
    const message = `${count(this.#dropped, 'turn')} could not be sent, since an earlier turn of the conversation failed.`
    const dropped: Notice[] = this.#dropped > 0 ? [{ code: 'unused-rows', message }] : []
    return [...this.#table.describe(this.#given + this.#dropped), ...dropped]
  }
}
