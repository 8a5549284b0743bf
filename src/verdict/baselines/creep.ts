// Small slowdowns each pass, and then move and widen the next run's limit. So a history is also compared with its start.

import type { BaselineRun } from '../../result/baseline-run.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { studentQuantile } from '../../stats/distributions.ts'
import { scatterAroundLine } from '../../stats/least-squares.ts'
import { median } from '../../stats/summary.ts'
import { direction, widened } from '../comparisons/worsening.ts'
import { findSqueeze, includesWaiting } from './busier.ts'
import { ALPHA, HISTORY_LENGTH, isPast, type LimitRule, START_LENGTH } from './history.ts'

/** The fewest runs at each end of the history that are compared. */
const LEAST_RUNS = 3

/** Machines drift too, so creep must exceed this many tolerances. */
const TOLERANCES = 2

/** If runs scatter by more than about 10%, the machine's own drift looks like creep too often. */
const MOST_NOISE = 0.1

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

  const logs = values.slice(-HISTORY_LENGTH - 1).map(Math.log)
  const noise = rule.steady ? 0 : scatterAroundLine(logs)
  if (noise > MOST_NOISE) return undefined
  // Neighbouring runs share the machine's state, so each end counts as a single observation.
  const byChance = studentQuantile(ALPHA / rule.metrics, logs.length - 2) * noise * Math.SQRT2
  const [from, to] = [median(first) ?? 0, median(latest) ?? 0]
  const tolerated = 1 + widened(metric, TOLERANCES * rule.tolerance, from)
  const byLoad = includesWaiting(metric) ? findSqueeze(timed.slice(0, runs), timed.slice(-runs)) : 1
  const limit = from * (Math.max(tolerated, Math.exp(byChance)) * byLoad) ** direction(metric)
  return [to, values.at(-1) ?? 0].every((value) => isPast(metric, value, limit)) ? { runs, from, to } : undefined
}
