import { type ComparedMetric, moreIsBetter } from '../../result/metrics/metrics.ts'
import { studentQuantile } from '../../stats/distributions.ts'
import { median, sampleDeviation, sum } from '../../stats/summary.ts'
import { direction, widened } from '../comparisons/worsening.ts'

/** The number of latest runs that a history keeps, and from which a timing's limit is computed. */
export const HISTORY_LENGTH = 20

/** The number of first runs that it keeps as well, to detect slow creep. */
export const START_LENGTH = 5

/** With fewer runs, their variation says too little about the machine. */
export const LEAST_HISTORY = 5

/** The chance, over all timings together, that an unchanged run falls outside its limits. */
export const ALPHA = 0.01

export interface LimitRule {
  tolerance: number
  /** The machine does not drift, so the tolerance alone decides. */
  steady: boolean
  /** How many timings are being judged. */
  metrics: number
}

/**
 * An earlier run is an outlier if it is this many robust deviations, and this factor, from the median. If there are
 * more than `most`, they are normal for the machine, and are kept.
 */
const OUTLIER = { deviations: 7, factor: 1.5, most: 3 }

/** Converts a median absolute deviation to a standard deviation, for a normal distribution. */
const MAD_TO_DEVIATION = 1.4826

/**
 * A history can contain a bad run: one from before it had enough runs to judge, or from a release that kept failures.
 */
function withoutOutliers(logs: number[]): number[] {
  const middle = median(logs) ?? 0
  const distance = (log: number) => Math.abs(log - middle)
  const reach = Math.max(
    Math.log(OUTLIER.factor),
    OUTLIER.deviations * MAD_TO_DEVIATION * (median(logs.map(distance)) ?? 0),
  )
  const kept = logs.filter((log) => distance(log) <= reach)
  return logs.length - kept.length <= OUTLIER.most ? kept : logs
}

/**
 * The value beyond which a timing has regressed. It must exceed both the tolerance and the prediction interval of the
 * earlier runs. `null` if there are too few of those.
 */
export function limitFrom(
  metric: ComparedMetric,
  past: readonly number[],
  { tolerance, steady, metrics }: LimitRule,
): number | null {
  const typical = median(past)
  if (typical === null || (!steady && past.length < LEAST_HISTORY)) return null
  const sign = direction(metric)
  const tolerated = typical * (1 + sign * widened(metric, tolerance, typical))
  if (steady || past.includes(0)) return tolerated

  const logs = withoutOutliers(past.map(Math.log))
  const n = logs.length
  const reach = studentQuantile(ALPHA / metrics, n - 1) * sampleDeviation(logs) * Math.sqrt(1 + 1 / n)
  const predicted = Math.exp(sum(logs) / n + sign * reach)
  return sign > 0 ? Math.max(tolerated, predicted) : Math.min(tolerated, predicted)
}

export const isPast = (metric: ComparedMetric, value: number, limit: number): boolean =>
  moreIsBetter(metric) ? value < limit : value > limit

/** Whether a timing is much better or worse than the earlier ones. With too few for a limit, it uses their range. */
export function liesOutside(metric: ComparedMetric, value: number, past: readonly number[], rule: LimitRule): boolean {
  const typical = median(past)
  if (!typical) return false
  const limit = limitFrom(metric, past, rule)
  if (limit !== null) return isPast(metric, value, limit) || isPast(metric, typical ** 2 / limit, value)
  const room = 1 + widened(metric, rule.tolerance, typical)
  return value > Math.max(...past) * room || value < Math.min(...past) / room
}
