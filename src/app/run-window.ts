import { now, sleep, waitLoopIterations } from '../support/clock.ts'
import { TICKS_TO_SEND } from './capture/parallel-groups.ts'

/** The period in which calls belong to a run: until `settleMs` after the run and its last call have both ended. */
export class RunWindow {
  /** When the function, and whatever it returned, ended. */
  endMs: number | undefined
  /** Set by a timer instead of read from the clock, so that a blocked event loop cannot make a call late. */
  isClosed = false
  #close = () => {}
  readonly closed = new Promise<void>((resolve) => (this.#close = resolve))
  #openCalls = new Set<Promise<void>>()
  #lastActiveMs = now()

  get hasOpenCall(): boolean {
    return this.#openCalls.size > 0
  }

  /** Keeps the window open until a call has ended. */
  track(ended: Promise<void>): void {
    this.#openCalls.add(ended)
    void ended.then(() => {
      this.#openCalls.delete(ended)
      this.#lastActiveMs = now()
    })
  }

  /** Resolves once no call has been open for `ms`, or as soon as `signal` aborts and no call is open. */
  async idleFor(ms: number, signal: AbortSignal): Promise<void> {
    const leftMs = () => this.#lastActiveMs + ms - now()
    do {
      await Promise.all(this.#openCalls)
      if (leftMs() > 0) await sleep(leftMs(), signal)
      await waitLoopIterations(TICKS_TO_SEND)
    } while (!signal.aborted && (this.#openCalls.size > 0 || leftMs() > 0))
  }

  end(settleMs: number, signal: AbortSignal): void {
    this.endMs = this.#lastActiveMs = now()
    void this.idleFor(settleMs, signal).then(() => {
      this.isClosed = true
      this.#close()
    })
  }
}
