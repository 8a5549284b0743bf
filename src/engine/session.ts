import type { FittedProfile } from '../result/server-pace.ts'
import type { Subject } from '../result/subject.ts'
import type { Recording } from '../store/recording.ts'
import { allowManyListeners, onAbort, unlessAborted } from '../support/abort.ts'
import { fail, InferenceBudgetError } from '../support/errors.ts'
import { isBaseProcess } from '../test-scope/base-role.ts'
import { currentProgressPrinter, currentScope } from '../test-scope/bridge.ts'
import type { ActiveMeasurement, TestScope } from '../test-scope/scope.ts'
import { ownWatcher } from '../transport/tap/context.ts'
import { TimedClient } from '../transport/wire/timed-client.ts'
import { MeasurementLocks } from './measurement-locks.ts'
import type { CheckedCommon } from './options.ts'
import { ProgressTracker } from './progress-tracker.ts'
import { Recorder } from './recorder.ts'

type CommandName = Recording['of'] | 'fitProfile' | 'capacity'

const recordedAs = (of: CommandName): Recording['of'] =>
  of === 'capacity' ? 'sweep' : of === 'fitProfile' ? 'benchmark' : of

/** The error of a measurement that was stopped by its `signal`, or because its test ended. */
export class AbortError extends Error {
  override name = 'AbortError'
  /** The result up to that moment, flagged as partial. `undefined` if measuring had not started. */
  partial: Subject | undefined
}

/** Owns the resources of one measurement, such as a call of `benchmark`, and releases them when it ends. */
export class Session {
  readonly scope: TestScope | undefined
  readonly signal: AbortSignal
  readonly client: TimedClient
  readonly recorder: Recorder
  readonly progress: ProgressTracker
  readonly locks: MeasurementLocks
  /** Builds the partial result for an `AbortError`. It is set when measuring starts. */
  soFar: (() => Subject) | undefined

  #caller: string
  #cleanUps: (() => Promise<unknown>)[] = []
  #options: CheckedCommon
  #aborter = new AbortController()

  private constructor(of: CommandName, options: CheckedCommon, scope: TestScope | undefined, recorder: Recorder) {
    this.scope = scope
    this.#caller = `${of}()`
    this.#options = options
    this.signal = this.#aborter.signal
    allowManyListeners(this.signal)
    this.client = new TimedClient(this.signal)
    this.recorder = recorder
    const printer = currentProgressPrinter(this.scope?.identity.test ?? this.#caller)
    this.progress = new ProgressTracker([printer, options.onProgress], this.signal)
    this.locks = new MeasurementLocks(options.lock !== false && !isBaseProcess(), this.progress, this.signal)
  }

  /**
   * Validates the options, runs the measurement, reports it to the test, and cleans up. The test's clean-up handles the
   * same promise that this returns, so a forgotten `await` causes no unhandled rejection.
   */
  static start<O extends CheckedCommon, T extends Subject | FittedProfile>(
    of: CommandName,
    check: () => O,
    measure: (session: Session, options: O) => Promise<T>,
  ): Promise<T> {
    try {
      // Bun replaces undici with a stub and bypasses the taps, so calls could be neither timed nor kept from servers.
      if (process.versions.bun) fail(`${of}() does not support Bun, so run this test or script with Node.js.`)
      const options = check()
      const scope = currentScope()
      const recorder = new Recorder(recordedAs(of), options, scope)
      const attempt = () => {
        const session = new Session(of, options, scope, recorder)
        return session.#run(
          () => measure(session, options),
          () => done,
        )
      }
      // Recording gets a session of its own, so that nothing of the failed replay can block its calls.
      const done: Promise<T> = attempt().catch((error: unknown) =>
        error instanceof AbortError || !recorder.switchToRecording() ? Promise.reject(error) : attempt(),
      )
      return done
    } catch (error) {
      return Promise.reject(error)
    }
  }

  async #run<T extends Subject | FittedProfile>(measure: () => Promise<T>, outcome: () => Promise<T>): Promise<T> {
    if (ownWatcher()) fail(`${this.#caller} cannot run inside an observed function: it would wait for its own turn.`)
    const callSite = new Error().stack?.replace(/^.*/, '') ?? ''
    const stopListening = onAbort([this.#options.signal], (reason) => this.#aborter.abort(reason))
    const running: ActiveMeasurement = {
      caller: this.#caller,
      progress: () => this.progress.latest,
      stop: () => this.#stop(outcome()),
    }
    this.scope?.running.add(running)
    try {
      this.checkAborted()
      const subject = await unlessAborted(measure(), this.signal)
      const made: Subject | FittedProfile = subject
      if (!('fit' in made)) this.scope?.report(made)
      return subject
    } catch (error) {
      // Test runners show the first stack frame in the user's code, and an asynchronous error has none.
      if (error instanceof InferenceBudgetError) error.stack += callSite
      if (!this.signal.aborted) throw error
      const aborted = new AbortError(`${this.#caller} was aborted.`, { cause: this.signal.reason })
      aborted.partial = this.soFar?.()
      throw aborted
    } finally {
      stopListening()
      this.#aborter.abort()
      // Close the sockets before releasing the locks, so that the next measurement finds the server idle.
      await this.client.close()
      for (const cleanUp of this.#cleanUps.reverse()) await cleanUp()
      await this.locks.release()
      this.scope?.running.delete(running)
    }
  }

  async #stop(outcome: Promise<unknown>): Promise<void> {
    this.#aborter.abort(new Error('the test ended'))
    await outcome.catch(() => {})
  }

  /** Registers a clean-up. They run in reverse order. Call this before acquiring the resource: it throws if aborted. */
  onEnd(cleanUp: () => Promise<unknown>): void {
    this.checkAborted()
    this.#cleanUps.push(cleanUp)
  }

  checkAborted(): void {
    if (this.signal.aborted) throw this.signal.reason
  }
}

/** Declares state that the drivers of one measurement share. The returned function creates it on first use. */
export function perSession<T>(create: () => T): (session: Session) => T {
  const states = new WeakMap<Session, T>()
  return (session) => states.get(session) ?? (states.set(session, create()).get(session) as T)
}
