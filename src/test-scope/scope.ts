import { resolve } from 'node:path'
import { type Check, type Entry, trimForReporter } from '../result/entry.ts'
import type { Progress } from '../result/progress.ts'
import { listResults, type Subject } from '../result/subject.ts'
import { now, waitLoopIterations } from '../support/clock.ts'
import { fail, messageOf } from '../support/errors.ts'

export type UpdateMode = 'new' | 'all' | 'none'

/** A measurement in progress. It is stopped when its test ends. */
export interface ActiveMeasurement {
  caller: string
  progress(): Progress | undefined
  stop(): Promise<void>
}

/** A recording, or the `entry` of a call snapshot file. */
export interface StoredItem {
  path: string
  entry?: string
}

interface TestIdentity {
  file: string | null
  /** `null` for the scope of a whole file: its top level, and its beforeAll and afterAll hooks. */
  test: string | null
  attempt: number
  /** The test's position among those with the same name in its file, from 1. */
  namesake: number
  updateMode(): UpdateMode | undefined
}

/** One attempt at one test: what it measured and asserted, and what it still has running. */
export class TestScope {
  readonly identity: TestIdentity
  readonly running = new Set<ActiveMeasurement>()
  /** The stored items that the test needs, which must not be pruned. */
  readonly used: StoredItem[] = []
  onReport: (() => void) | undefined
  #entries: Entry[] = []
  #counters = new Map<string, number>()
  #beganMs: number
  #verdicts = new Set<Promise<string | undefined>>()

  /** `setUpMs` is how long the file took to reach its first test. */
  constructor(identity: TestIdentity, setUpMs = 0) {
    this.identity = identity
    this.#beganMs = now() - setUpMs
  }

  /** Roughly how long this test would take to get here if it ran alone. */
  get elapsedMs(): number {
    return now() - this.#beganMs
  }

  /** Increments the counter called `thing`, and returns its value. */
  count(thing: string): number {
    const nth = (this.#counters.get(thing) ?? 0) + 1
    this.#counters.set(thing, nth)
    return nth
  }

  /** A name for this test's next recording or baseline, which is the same on every run and retry. */
  nextName(kind: string, label: string | null | undefined): string {
    const { test, namesake } = this.identity
    const name = [test ?? 'outside a test', namesake > 1 && `(${namesake})`, label && `> ${label}`]
      .filter(Boolean)
      .join(' ')
    const nth = this.count(`${kind} ${name}`)
    return nth > 1 ? `${name} #${nth}` : name
  }

  markUsed(path: string | null | undefined, entry?: string): void {
    if (path) this.used.push({ path: resolve(path), entry })
    this.onReport?.()
  }

  /** Reports a subject and its checks. A check on part of a comparison or sweep is listed under the whole. */
  report(subject: Subject | null, checks: Check[] = []): void {
    const { file, test, attempt } = this.identity
    const partOf = (entry: Entry) => (entry.subject ? (listResults(entry.subject) as unknown[]).indexOf(subject) : -1)
    const own = this.#entries.find((entry) => entry.subject === subject)
    const whole = own ? undefined : this.#entries.find((entry) => partOf(entry) >= 0)
    if (own) own.checks.push(...checks)
    else if (whole) whole.checks.push(...checks.map((check) => ({ ...check, part: partOf(whole) })))
    else this.#entries.push({ file, test, attempt, subject, checks: [...checks] })
    this.onReport?.()
  }

  /** Drops those of `subjects` that have no checks in this scope, because a test already reports them. */
  forget(subjects: ReadonlySet<Subject | null>): void {
    this.#entries = this.#entries.filter((entry) => entry.checks.length > 0 || !subjects.has(entry.subject))
  }

  get subjects(): (Subject | null)[] {
    return this.#entries.map(({ subject }) => subject)
  }

  /** The entries, without the bulky data that a reporter does not need. */
  get entries(): Entry[] {
    return this.#entries.map((entry) => ({ ...entry, subject: entry.subject && trimForReporter(entry.subject) }))
  }

  /**
   * Tracks an asynchronous matcher. Its outcome is delayed by one event-loop iteration, so a missing `await` is always
   * detected.
   */
  awaitVerdict<T extends { pass: boolean; message(): string }>(matcher: string, judging: Promise<T>): Promise<T> {
    const outcome = judging.finally(() => waitLoopIterations(1))
    const forgotten = (message: string) =>
      `${matcher} failed after its test had ended, so an \`await\` is missing.\n${message}`
    const failure = outcome.then(
      ({ pass, message }) => (pass ? undefined : forgotten(message())),
      (error: unknown) => forgotten(messageOf(error)),
    )
    this.#verdicts.add(failure)
    return outcome.finally(() => this.#verdicts.delete(failure))
  }

  /** Waits for the matchers that the test did not await, and throws if one of them fails. */
  async settleVerdicts(): Promise<void> {
    const failure = (await Promise.all(this.#verdicts)).find(Boolean)
    if (failure) fail(failure)
  }

  /** Stops any measurement still running. If there was one, adds a notice to the report and returns its text. */
  async end(): Promise<string | undefined> {
    const [first] = this.running
    if (!first) return undefined
    const { caller } = first
    const progress = first.progress()
    await Promise.all([...this.running].map((running) => running.stop()))
    const where =
      progress?.phase === 'waiting' ? 'waiting for its turn on the server' : `running (${progress?.done ?? 0} done)`
    const text = `The test ended while ${caller} was still ${where}, so its calls were aborted. If the test timed out, give it longer, as in test(name, fn, 600_000), or raise testTimeout. Otherwise an \`await\` is missing.`
    this.report(null, [{ state: 'notice', text }])
    return text
  }
}
