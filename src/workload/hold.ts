import { FEWEST_HELD_CALLS, findBacklog, holdNeededMs, type Timing } from '../result/warnings/backlog.ts'

const LEAST_MS = 5000
/** A queue near the server's limit comes and goes, and it takes this many calls to tell that from one that grows. */
const AMPLE = { calls: 200, seconds: 30 }
/** A queue that grows more slowly than this may yet drain, and is watched up to either of these limits. */
const DOUBT = { growth: 0.25, calls: 500, ms: 45_000 }
const MOST_CALLS = 1_000_000
/** Calls that wait half as long as the load has lasted will not catch up. */
const HOPELESS_GROWTH = 0.5
/** The result is judged on all its calls, and a hold on those that have ended. */
const MARGIN = 1.25

/** Keeps a rate up for as long as it takes to show a queue, and no longer once it has. */
export class Hold {
  /** The hold ends after a whole number of these gaps, where the rate that was sent is exact. */
  readonly block: number
  #rate: number
  #ended: Timing[] = []
  #failed = 0
  #lookedAt = 0
  #isHopeless = false

  constructor(rate: number) {
    const calls = Math.max(FEWEST_HELD_CALLS, Math.min(AMPLE.calls, rate * AMPLE.seconds), (rate * LEAST_MS) / 1000)
    this.block = Math.min(MOST_CALLS, Math.ceil(calls))
    this.#rate = rate
  }

  note(call: Timing, hasFailed: boolean): void {
    if (hasFailed) this.#failed++
    this.#isHopeless ||= this.#failed >= FEWEST_HELD_CALLS && this.#failed > this.#ended.length / 2
    if (this.#ended.push(call) < 1.1 * this.#lookedAt) return
    this.#lookedAt = this.#ended.length
    const backlog = findBacklog(this.#ended)
    this.#isHopeless ||= !!backlog && backlog.growth > HOPELESS_GROWTH && backlog.toMs - backlog.fromMs > LEAST_MS / 2
  }

  hasMore(taken: number): boolean {
    if (this.#isHopeless || taken >= MOST_CALLS) return false
    if (taken <= 1 || (taken - 1) % this.block !== 0) return true
    if (this.#ended.length === 0) return true
    const heldMs = ((taken - 1) * 1000) / this.#rate
    const backlog = findBacklog(this.#ended)
    if (!backlog) return heldMs < MARGIN * holdNeededMs(this.#ended)
    return backlog.growth < DOUBT.growth && taken < DOUBT.calls && heldMs < DOUBT.ms
  }
}
