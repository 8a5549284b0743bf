import { onAbort } from '../support/abort.ts'
import { sleep } from '../support/clock.ts'
import { Locks } from '../support/locks/locks.ts'
import { shared } from '../support/shared.ts'
import type { ProgressTracker } from './progress-tracker.ts'

/** A wait that is shorter than this is not worth a word. */
const NOTABLE_WAIT_MS = 1000

/** A run whose servers become known only as it calls them. */
export interface Attempt {
  /** Tries a server's lock, and does not wait. */
  claim(lockName: string): void
  /** Is told of each call as it begins, with its end. */
  onCall?(ended: Promise<void>): void
  /** Whether the run has had its servers to itself. */
  isAlone(): Promise<boolean>
  /** Waits until a repeat of it would. */
  waitForTurn(): Promise<void>
}

/** Keeps a measurement apart from the others: on its servers, and in this process where it watches all of that. */
export class TurnTaking {
  #locks: Locks | undefined
  #progress: ProgressTracker
  #signal: AbortSignal
  #processTurn: Promise<void> | undefined

  constructor(usesLocks: boolean, progress: ProgressTracker, signal: AbortSignal) {
    this.#locks = usesLocks ? new Locks() : undefined
    this.#progress = progress
    this.#signal = signal
  }

  async #await(turn: Promise<unknown>): Promise<void> {
    const patience = new AbortController()
    const waited = sleep(NOTABLE_WAIT_MS, patience.signal).then(() => true)
    const isSlow = await Promise.race([turn.then(() => false), waited]).finally(() => patience.abort())
    if (isSlow) this.#progress.report('waiting', 0, 0)
    await turn
  }

  /** Waits until no other measurement on this machine is using these servers. */
  async takeServers(...lockNames: string[]): Promise<void> {
    if (this.#locks) await this.#await(this.#locks.hold(...lockNames))
  }

  /** Waits until no other measurement watches the whole process. Take this before any server, or two could wait for each other. */
  takeProcess(): Promise<void> {
    if (this.#processTurn) return this.#processTurn
    const line = shared('process-turn', () => ({ last: Promise.resolve() as Promise<unknown> }))
    const ahead = line.last
    line.last = ahead.then(() => new Promise((resolve) => onAbort([this.#signal], resolve)))
    this.#processTurn = this.#await(ahead)
    return this.#processTurn
  }

  async beginAttempt(): Promise<Attempt> {
    const locks = this.#locks
    if (!locks) return { claim() {}, isAlone: async () => true, async waitForTurn() {} }
    let waits: number
    // Another stream of ours may be waiting for a lock, and has let go of all for that.
    do {
      waits = locks.waits
      await locks.hold()
    } while (waits !== locks.waits)

    const claims = new Map<string, Promise<boolean>>()
    return {
      claim(lockName) {
        // An error comes again, and is thrown, when the lock is waited for.
        if (!claims.has(lockName))
          claims.set(
            lockName,
            locks.tryHold(lockName).catch(() => false),
          )
      },
      isAlone: async () => (await Promise.all(claims.values())).every(Boolean) && locks.waits === waits,
      waitForTurn: () => this.takeServers(...claims.keys()),
    }
  }

  async release(): Promise<void> {
    await this.#locks?.release()
  }
}
