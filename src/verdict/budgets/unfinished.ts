// Statistics omit failed calls and runs, and `maxErrorRate` may tolerate them. They still count against a limit that
// they are known to have exceeded.

import { CALL_ROWS, type CallRow } from '../../result/metrics/call-metrics.ts'
import { isRunMetric, METRICS, type MetricName, moreIsBetter, type RunMetric } from '../../result/metrics/metrics.ts'
import { countedSamples, isCounted, poolValues } from '../../result/metrics/values.ts'
import type { BenchmarkResult, RunResult } from '../../result/types.ts'
import { type StatName, summarise } from '../../stats/summary.ts'
import { type Bound, isWithin } from './budget.ts'

/** A call that timed out is billed, but its cost is not reported. */
const UNKNOWN_COST = Infinity

function runAtBest(run: RunResult, metric: RunMetric): number | null {
  const { unit, madeOf = [] } = METRICS[metric]
  const timedOut = run.timeline.some(({ error }) => error?.kind === 'timeout')
  if (unit === 'usd' && timedOut && run[metric] === null) return UNKNOWN_COST
  if (!run.error) return null
  // A failed run lasted at least until it broke. Its first byte may have come earlier, if any call was streaming.
  const isWhole = madeOf.includes('durations') && !madeOf.includes('hold')
  const neverAnswered = madeOf.includes('hold') && run.timeline.every(({ error, streamed }) => error || !streamed)
  return run[metric] ?? (isWhole || neverAnswered ? run.brokeMs : null)
}

function listAtBest({ runs, unfinished, conditions }: BenchmarkResult, metric: MetricName): (number | null)[] {
  if (isRunMetric(metric)) return runs.map((run) => runAtBest(run, metric))
  const { atBest, unit }: CallRow = CALL_ROWS[metric]
  return unfinished
    .filter(({ run }) => isCounted(conditions.mode, run))
    .map((call) => (unit === 'usd' && call.timedOut ? UNKNOWN_COST : (atBest?.(call) ?? null)))
}

/**
 * Recomputes the statistic with the best possible value of each failure that exceeded the limit; `undefined` if none
 * did.
 */
export function countUnfinished(
  result: BenchmarkResult,
  metric: MetricName,
  stat: StatName,
  bound: Bound,
): { value: number; past: number } | undefined {
  if (stat === 'spread' || (bound.side === 'min') !== moreIsBetter(metric)) return undefined
  const past = listAtBest(result, metric).filter((value): value is number => value !== null && !isWithin(value, bound))
  if (past.length === 0) return undefined
  const values = poolValues({ samples: countedSamples(result), runs: result.runs }, metric)
  const all = new Float64Array(values.length + past.length)
  all.set(values)
  all.set(past, values.length)
  return { value: summarise(all)?.[stat] ?? Number.NaN, past: past.length }
}
