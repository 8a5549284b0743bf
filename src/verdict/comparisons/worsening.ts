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

/** A test of the typical call cannot see rare stalls, so pairs this far apart get their own sign test. */
const STALL_FACTOR = 3

/** Two times less than 20 ms apart are never a stall, whatever their ratio. */
export const isSlight = (metric: ComparedMetric, [base, head]: NonNullable<Pair>): boolean =>
  METRICS[metric].unit === 'ms' && Math.abs(head - base) < 20

/** 1 when the head was three times worse in this pair, -1 when the base was. */
export function stallIn(metric: ComparedMetric, pair: Pair): number {
  if (!pair || isSlight(metric, pair)) return 0
  const worse = worsening(metric, pair)
  return Math.abs(worse) >= Math.log(STALL_FACTOR) ? Math.sign(worse) : 0
}

export const tally = (stalls: readonly number[]): { base: number; head: number } => ({
  base: stalls.filter((side) => side < 0).length,
  head: stalls.filter((side) => side > 0).length,
})
