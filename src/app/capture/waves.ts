import { nextTurns } from '../../support/clock.ts'

/** Clients take a few turns of the event loop to send a request. */
export const TURNS_TO_SEND = 4

/** Numbers a run's calls so that those with no wait between them are equal, on a machine of any speed. */
export class Waves {
  #wave = 0
  #open = 0

  join(): number {
    if (this.#open++ === 0) this.#wave++
    void nextTurns(TURNS_TO_SEND).then(() => this.#open--)
    return this.#wave
  }
}
