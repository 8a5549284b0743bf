// A made-up server with a known limit, in made-up time.
import { listArrivals } from '../../src/workload/arrivals.ts'
import { RateTest } from '../../src/workload/rate-test.ts'
import { resultOf, times } from './results.ts'

export function arrivalsOf(calls, rate, { kind = 'poisson', seed = 42, block = calls - 1 } = {}) {
  const moments = listArrivals(kind, rate, block, seed)
  return times(calls, () => moments.next().value)
}

/** Open-loop calls to `slots` slots that serve `limit` calls a second together. `size(i)` stretches a call. */
export function underLoad({ limit, rate, calls, slots = 1, size = () => 1, ...arrivals }) {
  const freeAt = times(slots, 0)
  const phases = arrivalsOf(calls, rate, arrivals).map((atMs, i) => {
    const serviceMs = (size(i) * slots * 1000) / limit
    const beginMs = Math.max(atMs, freeAt.sort((a, b) => a - b)[0])
    freeAt[0] = beginMs + serviceMs
    const gaps = [serviceMs * 0.4, serviceMs * 0.4]
    return { waitMs: beginMs - atMs, promptMs: serviceMs * 0.2, gaps, exchange: { startMs: 1 + atMs } }
  })
  return resultOf(phases, { setup: { rate, concurrency: 256 } })
}

/** The same, for as long as a sweep would hold the rate. */
export function held(options) {
  const hold = new RateTest(options.rate)
  const { block } = hold
  for (let calls = block + 1, noted = 0; ; calls += block) {
    const result = underLoad({ ...options, calls, block })
    const sentMs = result.samples.at(-1).atMs
    for (; result.samples[noted].atMs + result.samples[noted].wallMs < sentMs; noted++)
      hold.note(result.samples[noted], false)
    if (!hold.hasMore(calls)) return result
  }
}
