import { type ComparedMetric, moreIsBetter } from '../result/metrics.ts'
import { studentQuantile } from '../stats/distributions.ts'
import { median, sum } from '../stats/summary.ts'
import { widened } from './decide.ts'

/** A history is this long when it is full; older runs drop out. */
export const HISTORY_LENGTH = 20

/** With fewer runs, their variation says too little about the machine. */
export const LEAST_HISTORY = 5

/** The chance, over all timings together, that an unchanged run falls outside its limits. */
const ALPHA = 0.01

interface Rule {
  tolerance: number
  /** The machine does not drift, so the tolerance alone decides. */
  steady: boolean
  /** How many timings are being judged. */
  metrics: number
}

/**
 * The value past which a timing has regressed: beyond the tolerance, and outside the prediction interval that the earlier
 * runs give for one more. `null` when they are too few.
 */
export function limitFrom(
  metric: ComparedMetric,
  past: readonly number[],
  { tolerance, steady, metrics }: Rule,
): number | null {
  const typical = median(past)
  if (typical === null || (!steady && past.length < LEAST_HISTORY)) return null
  const sign = moreIsBetter(metric) ? -1 : 1
  const tolerated = typical * (1 + sign * widened(metric, tolerance, typical))
  if (steady || past.includes(0)) return tolerated

  const n = past.length
  const logs = past.map(Math.log)
  const mean = sum(logs) / n
  const deviation = Math.sqrt(sum(logs.map((log) => (log - mean) ** 2)) / (n - 1))
  const predicted = Math.exp(mean + sign * studentQuantile(ALPHA / metrics, n - 1) * deviation * Math.sqrt(1 + 1 / n))
  return sign > 0 ? Math.max(tolerated, predicted) : Math.min(tolerated, predicted)
}

export const isPast = (metric: ComparedMetric, value: number, limit: number): boolean =>
  moreIsBetter(metric) ? value < limit : value > limit
