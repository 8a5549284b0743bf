import { type CallTiming, findBacklog, MIN_TEST_PERIOD_CALLS, minTestPeriodMs } from '../result/warnings/backlog.ts'

const MIN_DURATION_MS = 5000
/** Near a server's limit, queues come and go. It takes this many calls or seconds to tell whether one keeps growing. */
const ENOUGH_TO_JUDGE = { calls: 200, seconds: 30 }
/** A queue that grows more slowly than `growth` may still drain, so the test is extended up to `calls` or `ms`. */
const SLOW_GROWTH = { growth: 0.25, calls: 500, ms: 45_000 }
const MAX_CALLS = 1_000_000
/** If calls wait for half as long as the load has lasted, the server will not catch up. */
const HOPELESS_GROWTH = 0.5
/** The test runs a little longer than needed, because it sees only finished calls and the result is judged on all. */
const DURATION_MARGIN = 1.25

/** Decides how long to sustain a rate: until it is clear whether a queue is growing. */
export class RateTest {
  /** The test ends after a multiple of this many arrivals, where the rate that was sent is exact. */
  readonly block: number
  #rate: number
  #ended: CallTiming[] = []
  #failed = 0
  #checkedAt = 0
  #isHopeless = false

  constructor(rate: number) {
    const enough = Math.min(ENOUGH_TO_JUDGE.calls, rate * ENOUGH_TO_JUDGE.seconds)
    const calls = Math.max(MIN_TEST_PERIOD_CALLS, enough, (rate * MIN_DURATION_MS) / 1000)
    this.block = Math.min(MAX_CALLS, Math.ceil(calls))
    this.#rate = rate
  }

  note(call: CallTiming, hasFailed: boolean): void {
    if (hasFailed) this.#failed++
    this.#isHopeless ||= this.#failed >= MIN_TEST_PERIOD_CALLS && this.#failed > this.#ended.length / 2
    if (this.#ended.push(call) < 1.1 * this.#checkedAt) return
    this.#checkedAt = this.#ended.length
    const backlog = findBacklog(this.#ended)
    this.#isHopeless ||=
      !!backlog && backlog.growth > HOPELESS_GROWTH && backlog.toMs - backlog.fromMs > MIN_DURATION_MS / 2
  }

  hasMore(taken: number): boolean {
    if (this.#isHopeless || taken >= MAX_CALLS) return false
    if (taken <= 1 || (taken - 1) % this.block !== 0) return true
    if (this.#ended.length === 0) return true
    const elapsedMs = ((taken - 1) * 1000) / this.#rate
    const backlog = findBacklog(this.#ended)
    if (!backlog) return elapsedMs < DURATION_MARGIN * minTestPeriodMs(this.#ended)
    return backlog.growth < SLOW_GROWTH.growth && taken < SLOW_GROWTH.calls && elapsedMs < SLOW_GROWTH.ms
  }
}
