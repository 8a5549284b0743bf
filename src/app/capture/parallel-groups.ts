import { waitLoopIterations } from '../../support/clock.ts'
import type { AppRequest } from '../../transport/tap/watcher.ts'

/** Clients take a few iterations of the event loop to send a request. */
export const TICKS_TO_SEND = 4

/** Gives the same number to calls that start with no wait between them. It uses no clock, so speed cannot change it. */
export class ParallelGroups {
  #group = 0
  #open = 0

  join({ client }: AppRequest): number {
    // Another process's waits cannot be seen. Its calls share one number, so they are parallel if they overlap in time.
    if (client === 'relay') return 0
    if (this.#open++ === 0) this.#group++
    void waitLoopIterations(TICKS_TO_SEND).then(() => this.#open--)
    return this.#group
  }
}
