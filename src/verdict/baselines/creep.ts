// Small slowdowns each pass, and then move and widen the next run's limit. So a history is also compared with its start.

import type { BaselineRun } from '../../result/baseline-run.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { studentQuantile } from '../../stats/distributions.ts'
import { median, sampleDeviation } from '../../stats/summary.ts'
import { direction, widened } from '../comparisons/worsening.ts'
import { findSqueeze, includesWaiting } from './busier.ts'
import { ALPHA, HISTORY_LENGTH, isPast, type LimitRule, START_LENGTH } from './history.ts'

/** The fewest runs at each end of the history that are compared. */
const LEAST_RUNS = 3

/** Machines drift too, so creep must exceed this many tolerances. */
const TOLERANCES = 2

export interface Creep {
  /** The number of runs at each end. */
  runs: number
  /** The median of the first runs. */
  from: number
  /** The median of the latest runs. */
  to: number
}

/** Finds whether a timing has crept away from the history's start. The last of `all` is the run being judged. */
export function findCreep(metric: ComparedMetric, all: readonly BaselineRun[], rule: LimitRule): Creep | undefined {
  const timed = all.filter(({ values }) => values[metric])
  const values = timed.map((run) => run.values[metric] ?? 0)
  const runs = Math.min(START_LENGTH, Math.floor(values.length / 2))
  if (runs < LEAST_RUNS) return undefined
  const [first, latest] = [values.slice(0, runs), values.slice(-runs)]
  if (!latest.every((value) => first.every((old) => isPast(metric, value, old)))) return undefined

  // The noise is taken from the steps between neighbouring runs, which a steady slope does not widen.
  const logs = values.slice(-HISTORY_LENGTH).map(Math.log)
  const steps = logs.slice(1).map((log, i) => log - (logs[i] ?? 0))
  const noise = rule.steady ? 0 : sampleDeviation(steps) / Math.SQRT2
  // The difference of two medians of `runs` values has a variance of about π / runs times a single value's.
  const byChance = studentQuantile(ALPHA / rule.metrics, steps.length - 1) * noise * Math.sqrt(Math.PI / runs)
  const [from, to] = [median(first) ?? 0, median(latest) ?? 0]
  const tolerated = 1 + widened(metric, TOLERANCES * rule.tolerance, from)
  const byLoad = includesWaiting(metric) ? findSqueeze(timed.slice(0, runs), timed.slice(-runs)) : 1
  const limit = from * (Math.max(tolerated, Math.exp(byChance)) * byLoad) ** direction(metric)
  return [to, values.at(-1) ?? 0].every((value) => isPast(metric, value, limit)) ? { runs, from, to } : undefined
}
