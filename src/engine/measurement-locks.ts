import { onAbort } from '../support/abort.ts'
import { sleep } from '../support/clock.ts'
import { Locks } from '../support/locks/locks.ts'
import { shared } from '../support/shared.ts'
import type { ProgressTracker } from './progress-tracker.ts'

/** Shorter waits are not reported as progress. */
const NOTABLE_WAIT_MS = 1000

/** The locking of an app's run, whose servers are not known until it calls them. */
export interface RunAttempt {
  /** Tries to acquire a server's lock, without waiting. */
  claim(lockName: string): void
  /** Called when a call starts, with a promise of its end. */
  onCall?(ended: Promise<void>): void
  /** Whether the run had exclusive use of all its servers. */
  isAlone(): Promise<boolean>
  /** Waits for the locks of those servers, so that the run can be repeated. */
  waitForTurn(): Promise<void>
}

/** Stops measurements from overlapping on one server, or in one process if they observe all of its calls. */
export class MeasurementLocks {
  #locks: Locks | undefined
  #progress: ProgressTracker
  #signal: AbortSignal
  #processLock: Promise<void> | undefined

  constructor(usesLocks: boolean, progress: ProgressTracker, signal: AbortSignal) {
    this.#locks = usesLocks ? new Locks() : undefined
    this.#progress = progress
    this.#signal = signal
  }

  async #await(acquired: Promise<unknown>): Promise<void> {
    const timer = new AbortController()
    const waited = sleep(NOTABLE_WAIT_MS, timer.signal).then(() => true)
    const isSlow = await Promise.race([acquired.then(() => false), waited]).finally(() => timer.abort())
    if (isSlow) this.#progress.report('waiting', 0, 0)
    await acquired
  }

  /** Waits until no other measurement on this machine is using these servers. */
  async takeServers(...lockNames: string[]): Promise<void> {
    if (this.#locks) await this.#await(this.#locks.hold(...lockNames))
  }

  /** Waits until no other measurement observes the whole process. To avoid deadlock, call it before `takeServers`. */
  takeProcess(): Promise<void> {
    if (this.#processLock) return this.#processLock
    const queue = shared('process-turn', () => ({ last: Promise.resolve() as Promise<unknown> }))
    const ahead = queue.last
    queue.last = ahead.then(() => new Promise((resolve) => onAbort([this.#signal], resolve)))
    this.#processLock = this.#await(ahead)
    return this.#processLock
  }

  async beginAttempt(): Promise<RunAttempt> {
    const locks = this.#locks
    if (!locks) return { claim() {}, isAlone: async () => true, async waitForTurn() {} }
    let waits: number
    // A parallel run of this measurement may have released all the locks in order to wait for another.
    do {
      waits = locks.waits
      await locks.hold()
    } while (waits !== locks.waits)

    const claims = new Map<string, Promise<boolean>>()
    return {
      claim(lockName) {
        // An error is ignored here because waiting for the lock throws it again.
        const claim = claims.get(lockName) ?? locks.tryHold(lockName).catch(() => false)
        claims.set(lockName, claim)
      },
      isAlone: async () => (await Promise.all(claims.values())).every(Boolean) && locks.waits === waits,
      waitForTurn: () => this.takeServers(...claims.keys()),
    }
  }

  async release(): Promise<void> {
    await this.#locks?.release()
  }
}
