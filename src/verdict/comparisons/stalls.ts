// A test of the typical call cannot see rare stalls, so they get their own sign test.

import { type ComparedMetric, METRICS } from '../../result/metrics/metrics.ts'
import { type Pair, worsening } from './worsening.ts'

const FACTOR = 3

/** Two times less than 20 ms apart are never a stall, whatever their ratio. */
export const isSlight = (metric: ComparedMetric, [base, head]: NonNullable<Pair>): boolean =>
  METRICS[metric].unit === 'ms' && Math.abs(head - base) < 20

/** 1 when the head was three times worse in this pair, -1 when the base was. */
export function stallIn(metric: ComparedMetric, pair: Pair): number {
  if (!pair || isSlight(metric, pair)) return 0
  const worse = worsening(metric, pair)
  return Math.abs(worse) >= Math.log(FACTOR) ? Math.sign(worse) : 0
}

export const tally = (stalls: readonly number[]): { base: number; head: number } => ({
  base: stalls.filter((side) => side < 0).length,
  head: stalls.filter((side) => side > 0).length,
})
