import { sum } from '../stats/summary.ts'
import { exponential, seeded } from '../support/random.ts'

export const ARRIVALS = ['poisson', 'constant'] as const

export type Arrivals = (typeof ARRIVALS)[number]

/**
 * Yields arrival times in ms, at `rate` per second. A short stretch of a Poisson process can be far from its rate, so
 * the random gaps are scaled to give exactly that rate over every `block` arrivals.
 */
export function* listArrivals(kind: Arrivals, rate: number, block: number, seed: number): Generator<number, never> {
  const random = seeded(seed)
  const blockMs = (block * 1000) / rate
  yield 0
  for (let blocks = 0; ; blocks++) {
    const gaps = Array.from({ length: block }, () => (kind === 'constant' ? 1 : exponential(random)))
    const whole = sum(gaps)
    let passed = 0
    for (const gap of gaps) {
      passed += gap
      yield (blocks + passed / whole) * blockMs
    }
  }
}
