import { type ComparedMetric, METRICS, type MetricName, moreIsBetter } from '../../result/metrics/metrics.ts'

/** One pair's values of one metric; `null` where a side failed or lacks it. */
export type Pair = readonly [base: number, head: number] | null

const LEAST_TIME_TOLERANCE_MS = 5

/** Keeps the logarithm finite where a count or a cost is 0. */
export const TINY = 1e-9

export const direction = (metric: MetricName): number => (moreIsBetter(metric) ? -1 : 1)

/** How much worse the head was, as a log ratio. */
export const worsening = (metric: ComparedMetric, [base, head]: NonNullable<Pair>): number =>
  direction(metric) * Math.log(Math.max(head, TINY) / Math.max(base, TINY))

/** Widens the tolerance of a time to at least 5 ms. `typical` is the base's value. */
export const widened = (metric: ComparedMetric, tolerance: number, typical: number | null): number =>
  METRICS[metric].unit === 'ms' && !METRICS[metric].perToken && typical
    ? Math.max(tolerance, LEAST_TIME_TOLERANCE_MS / typical)
    : tolerance

/** A change with its sign set so that positive is worse. */
export const badness = (metric: MetricName, change: number): number => direction(metric) * change
