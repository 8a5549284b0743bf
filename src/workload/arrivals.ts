import { exponential, seeded } from '../support/random.ts'

/** The moments of `rate` arrivals a second, in ms after the first. */
export function* poissonArrivals(rate: number, seed: number): Generator<number, never> {
  const random = seeded(seed)
  for (let dueMs = 0; ; dueMs += (exponential(random) * 1000) / rate) yield dueMs
}
