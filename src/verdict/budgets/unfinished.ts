// Calls and runs that failed are in no statistic, and `maxErrorRate` may tolerate them. But a limit that one of them is
// known to have broken is broken.

import { CALL_ROWS, type CallRow } from '../../result/metrics/call-metrics.ts'
import { isRunMetric, METRICS, type MetricName, moreIsBetter, type RunMetric } from '../../result/metrics/metrics.ts'
import { countedSamples, isCounted, poolValues } from '../../result/metrics/values.ts'
import type { BenchmarkResult, RunResult } from '../../result/types.ts'
import { type StatName, summarise } from '../../stats/summary.ts'
import { type Bound, isWithin } from './budget.ts'

/** A call that timed out is paid for, and nobody says how much. */
const UNKNOWN_COST = Infinity

function runAtBest(run: RunResult, metric: RunMetric): number | null {
  const { unit, madeOf = [] } = METRICS[metric]
  const timedOut = run.timeline.some(({ error }) => error?.kind === 'timeout')
  if (unit === 'usd' && timedOut && run[metric] === null) return UNKNOWN_COST
  if (!run.error) return null
  // A first byte that is not known may have come early.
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

/** The statistic with those that are known to lie past the limit counted in, each at its best; `undefined` if none does. */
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
