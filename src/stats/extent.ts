import { summarise } from './summary.ts'

/** The range and median of a quantity that may vary between runs or calls. */
export interface Extent {
  min: number
  median: number
  max: number
}

export function measureExtent(values: readonly number[]): Extent {
  const { min = 0, median = 0, max = 0 } = summarise(values) ?? {}
  return { min, median, max }
}
