import type { FittedProfile } from '../result/server-pace.ts'
import type { Subject } from '../result/subject.ts'
import type { Recording } from '../store/recording.ts'
import { allowManyListeners, onAbort, unlessAborted } from '../support/abort.ts'
import { fail, InferenceBudgetError } from '../support/errors.ts'
import { Slots } from '../support/slots.ts'
import { isBaseProcess } from '../test-scope/base-role.ts'
import { currentProgressPrinter, currentScope } from '../test-scope/bridge.ts'
import type { Running, TestScope } from '../test-scope/scope.ts'
import { ownWatcher } from '../transport/tap/context.ts'
import { Wire } from '../transport/wire/wire.ts'
import type { CheckedCommon } from './options.ts'
import { ProgressTracker } from './progress-tracker.ts'
import { Recorder } from './recorder.ts'
import { TurnTaking } from './turn-taking.ts'

type Command = Recording['of'] | 'fitProfile' | 'capacity'

const recordedAs = (of: Command): Recording['of'] =>
  of === 'capacity' ? 'sweep' : of === 'fitProfile' ? 'benchmark' : of

/** A measurement that was stopped by its `signal` or by the end of its test. */
export class AbortError extends Error {
  override name = 'AbortError'
  /** What had been measured by then, marked as partial. */
  partial: Subject | undefined
}

/** Everything that one call of `benchmark`, `compare`, `sweep` or `observe` owns, and gives back when it ends. */
export class Session {
  readonly scope: TestScope | undefined = currentScope()
  readonly signal: AbortSignal
  readonly wire: Wire
  readonly recorder: Recorder
  readonly progress: ProgressTracker
  readonly turns: TurnTaking
  /** The sides of a replay that is timed anew make one run at a time. */
  readonly replayTurn = new Slots(1)
  /** By server: the opening text of the template that its cache was last given. */
  readonly preambles = new Map<string, { text?: string | null }>()
  /** Set by the measurement once it has something to show for an interruption. */
  soFar: (() => Subject) | undefined

  #caller: string
  #cleanUps: (() => Promise<unknown>)[] = []
  #options: CheckedCommon
  #aborter = new AbortController()
  #done: Promise<unknown> | undefined

  private constructor(of: Command, options: CheckedCommon) {
    this.#caller = `${of}()`
    this.#options = options
    this.signal = this.#aborter.signal
    allowManyListeners(this.signal)
    this.wire = new Wire(this.signal)
    this.recorder = new Recorder(recordedAs(of), options, this.scope)
    const printer = currentProgressPrinter(this.scope?.identity.test ?? this.#caller)
    this.progress = new ProgressTracker([printer, options.onProgress], this.signal)
    this.turns = new TurnTaking(options.lock !== false && !isBaseProcess(), this.progress, this.signal)
  }

  /**
   * Checks the options, runs the measurement, reports it to the test, and leaves no call, worker or lock behind.
   * The caller gets the very promise that the end of its test handles, so a forgotten `await` is no unhandled rejection.
   */
  static start<O extends CheckedCommon, T extends Subject | FittedProfile>(
    of: Command,
    check: () => O,
    measure: (session: Session, options: O) => Promise<T>,
  ): Promise<T> {
    try {
      const options = check()
      const session = new Session(of, options)
      const done = session.#run(() => measure(session, options))
      session.#done = done
      return done
    } catch (error) {
      return Promise.reject(error)
    }
  }

  async #run<T extends Subject | FittedProfile>(measure: () => Promise<T>): Promise<T> {
    if (ownWatcher()) fail(`${this.#caller} cannot run inside an observed function: it would wait for its own turn.`)
    const callSite = new Error().stack?.replace(/^.*/, '') ?? ''
    const stopListening = onAbort([this.#options.signal], (reason) => this.#aborter.abort(reason))
    const running: Running = { caller: this.#caller, progress: () => this.progress.latest, stop: () => this.#stop() }
    this.scope?.running.add(running)
    try {
      this.checkAborted()
      const subject = await unlessAborted(measure(), this.signal)
      const made: Subject | FittedProfile = subject
      if (!('fit' in made)) this.scope?.report(made)
      return subject
    } catch (error) {
      // The stack of an asynchronous fault has no line of the user's, and runners show the first such line.
      if (error instanceof InferenceBudgetError) error.stack += callSite
      if (!this.signal.aborted) throw error
      const aborted = new AbortError(`${this.#caller} was aborted.`, { cause: this.signal.reason })
      aborted.partial = this.soFar?.()
      throw aborted
    } finally {
      stopListening()
      this.#aborter.abort()
      // The sockets close first, so that the next measurement finds the server free.
      await this.wire.close()
      for (const cleanUp of this.#cleanUps.reverse()) await cleanUp()
      await this.turns.release()
      this.scope?.running.delete(running)
    }
  }

  async #stop(): Promise<void> {
    this.#aborter.abort(new Error('the test ended'))
    await this.#done?.catch(() => {})
  }

  /** Has `cleanUp` awaited when the measurement ends, the last one first. Ask before taking what it gives back. */
  onEnd(cleanUp: () => Promise<unknown>): void {
    this.checkAborted()
    this.#cleanUps.push(cleanUp)
  }

  checkAborted(): void {
    if (this.signal.aborted) throw this.signal.reason
  }
}
