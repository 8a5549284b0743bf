import { waitLoopIterations } from '../../support/clock.ts'

/** Clients take a few iterations of the event loop to send a request. */
export const TICKS_TO_SEND = 4

/** Gives the same number to calls that start with no wait between them. It uses no clock, so speed cannot change it. */
export class ParallelGroups {
  #group = 0
  #open = 0

  join(): number {
    if (this.#open++ === 0) this.#group++
    void waitLoopIterations(TICKS_TO_SEND).then(() => this.#open--)
    return this.#group
  }
}
