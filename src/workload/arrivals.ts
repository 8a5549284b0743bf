import { sum } from '../stats/summary.ts'
import { exponential, seeded } from '../support/random.ts'

export const ARRIVALS = ['poisson', 'constant'] as const

export type Arrivals = (typeof ARRIVALS)[number]

/**
 * The moments of `rate` arrivals a second, in ms after the first. Random gaps are scaled so that every `block` of them
 * takes exactly its time: a short stretch of a Poisson process can be far from its rate.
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
