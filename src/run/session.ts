import { activeObservation } from '../observe/tap.ts'
import type { Subject } from '../report/entry.ts'
import { progressPrinter } from '../report/progress.ts'
import { currentScope } from '../runner/bridge.ts'
import type { Running, TestScope } from '../runner/scope.ts'
import { checkReplaceable, RECORD_AGAIN, type Recording, readRecording, writeRecording } from '../store/recording.ts'
import { onAbort, unlessAborted } from '../support/abort.ts'
import { now, sleep } from '../support/clock.ts'
import { env } from '../support/env.ts'
import { fail, InferenceBudgetError } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import { Locks } from '../transport/locks.ts'
import { Wire } from '../transport/wire.ts'
import type { CheckedCommon, Progress } from './options.ts'
import { recordingPath, sourceOf } from './source.ts'

/** A measurement that was stopped by its `signal` or by the end of its test. */
export class AbortError extends Error {
  override name = 'AbortError'
  /** What had been measured by then, marked as partial. */
  partial: Subject | undefined
}

/** A wait for the lock that is shorter than this is not worth a word. */
const NOTABLE_WAIT_MS = 1000

/** Everything that one call of `benchmark`, `compare`, `sweep` or `observe` owns, and gives back when it ends. */
export class Session {
  readonly of: Recording['of']
  readonly caller: string
  readonly options: CheckedCommon
  readonly scope: TestScope | undefined = currentScope()
  readonly source: 'live' | 'record' | 'replay'
  readonly signal: AbortSignal
  readonly wire: Wire
  /** Set by the measurement once it has something to show for an interruption. */
  soFar: (() => Subject) | undefined

  #aborter = new AbortController()
  #locks = new Locks()
  #path: string
  #running: Running
  #measuringSinceMs: number | undefined
  #print: ((progress: Progress) => void) | undefined

  private constructor(of: Recording['of'], options: CheckedCommon) {
    this.of = of
    this.caller = `${of}()`
    this.options = options
    this.source = sourceOf(options.source)
    this.signal = this.#aborter.signal
    this.wire = new Wire(this.signal)
    this.#path = this.source === 'live' ? '' : recordingPath(options, this.scope, this.caller)
    this.#running = { caller: this.caller, progress: undefined, stop: async () => {} }
    const style = this.scope && env('INFERENCE_BUDGET_PROGRESS')
    if (style === 'bar' || style === 'lines')
      this.#print = progressPrinter(style, this.scope?.identity.test ?? this.caller)
  }

  /**
   * Checks the options, runs the measurement, reports it to the test, and leaves no call, worker or lock behind.
   * The caller gets the very promise that the end of its test handles, so a forgotten `await` is no unhandled rejection.
   */
  static start<O extends CheckedCommon, T extends Subject>(
    of: Recording['of'],
    check: () => O,
    measure: (session: Session, options: O) => Promise<T>,
  ): Promise<T> {
    try {
      const options = check()
      const session = new Session(of, options)
      const done = session.#run(() => measure(session, options))
      session.#running.stop = async () => {
        session.#aborter.abort(new Error('the test ended'))
        await done.catch(() => {})
      }
      return done
    } catch (error) {
      return Promise.reject(error)
    }
  }

  async #run<T extends Subject>(measure: () => Promise<T>): Promise<T> {
    if (activeObservation())
      fail(`${this.caller} cannot run inside an observed function: it would wait for its own turn.`)
    const callSite = new Error().stack?.replace(/^.*/, '') ?? ''
    const stopListening = onAbort([this.options.signal], (reason) => this.#aborter.abort(reason))
    this.scope?.running.add(this.#running)
    try {
      if (this.source === 'record') checkReplaceable(this.#path)
      if (this.signal.aborted) throw this.signal.reason
      const subject = await unlessAborted(measure(), this.signal)
      this.scope?.report(subject)
      return subject
    } catch (error) {
      // The stack of an asynchronous fault has no line of the user's, and runners show the first such line.
      if (error instanceof InferenceBudgetError) error.stack += callSite
      if (!this.signal.aborted) throw error
      const aborted = new AbortError(`${this.caller} was aborted.`, { cause: this.signal.reason })
      aborted.partial = this.soFar?.()
      throw aborted
    } finally {
      stopListening()
      this.#aborter.abort()
      // The sockets close first, so that the next measurement finds the server free.
      await this.wire.close()
      await this.#locks.release()
      this.scope?.running.delete(this.#running)
    }
  }

  /** Waits until no other measurement on this machine is using these servers. */
  async takeTurn(...lockNames: string[]): Promise<void> {
    if (this.options.lock === false) return
    if (this.signal.aborted) throw this.signal.reason
    const held = this.#locks.hold(...lockNames)
    const patience = new AbortController()
    const waited = sleep(NOTABLE_WAIT_MS, patience.signal).then(() => true)
    const isSlow = await Promise.race([held.then(() => false), waited]).finally(() => patience.abort())
    if (isSlow) this.progress('waiting', 0, 0)
    await held
  }

  /** `timeLeftMs` is the most that the measurement may still take. */
  progress(phase: Progress['phase'], done: number, total: number, timeLeftMs = Number.POSITIVE_INFINITY): void {
    if (this.signal.aborted) return
    if (phase === 'measuring') this.#measuringSinceMs ??= now()
    const pace = phase === 'measuring' && done > 0 ? (now() - (this.#measuringSinceMs ?? 0)) / done : null
    const remainingMs = pace === null ? null : Math.max(0, Math.round(Math.min(pace * (total - done), timeLeftMs)))
    const progress = { phase, done, total, remainingMs }
    this.#running.progress = progress
    this.#print?.(progress)
    this.options.onProgress?.(progress)
  }

  /** The recording to replay. It must be of this kind of measurement, with this many tracks. */
  recorded(tracks: number): Recording {
    const recording = readRecording(this.#path)
    if (recording.of !== this.of) this.mismatch([`it is a recording of ${recording.of}()`])
    if (recording.tracks.length !== tracks)
      this.mismatch([`"vary" had ${recording.tracks.length} values and now has ${tracks}`])
    return recording
  }

  mismatch(changes: string[], hint = ''): never {
    return fail(
      `The request is not the one recorded in ${plain(this.#path)}: ${changes.join('; ')}. ${RECORD_AGAIN}${hint}`,
    )
  }

  /** Writes the recording, when one is being made. */
  save(content: Pick<Recording, 'tracks' | 'lastLook'>): void {
    if (this.source !== 'record' || this.signal.aborted) return
    const { keepText = false, maxErrorRate = 0 } = this.options
    writeRecording(this.#path, { of: this.of, keepText, ...content }, maxErrorRate)
  }
}
