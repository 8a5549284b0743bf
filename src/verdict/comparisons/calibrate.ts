import { type Comparison, listChanges } from '../../result/comparison.ts'
import { type ComparedMetric, METRICS, moreIsBetter } from '../../result/metrics/metrics.ts'
import { normalQuantile } from '../../stats/distributions.ts'
import { typicalShift } from '../../stats/signed-rank.ts'
import { median, sum } from '../../stats/summary.ts'
import { pairRuns } from './pairs.ts'
import { alphaAt } from './schedule.ts'
import { worsening } from './worsening.ts'

interface Noise {
  metric: ComparedMetric
  /** How much the two calls of a typical pair differ. */
  betweenCalls: number | null
  /** For each time budget, the smallest slowdown that would be detected 9 times in 10. */
  catchable: (number | null)[]
}

interface Calibration {
  budgets: { timeMs: number; pairs: number }[]
  noise: Noise[]
  /** The metric that would detect the smallest slowdown in the shortest time, if any would. */
  sharpest: ComparedMetric | undefined
}

const MISS_CHANCE = 0.1
const NARROW_ALPHA = 0.05

/**
 * Estimates the machine's noise from a comparison of a target with itself. `timesMs` are the time budgets to evaluate.
 */
export function calibration(comparison: Comparison, timesMs: number[]): Calibration {
  const changes = listChanges(comparison)
  const pairMs = sum([comparison.base, comparison.head].map(({ stats }) => stats.wallMs?.mean ?? Infinity))
  const budgets = timesMs.map((timeMs) => ({ timeMs, pairs: Math.floor(timeMs / pairMs) }))
  const noise = changes.map(([metric, { tolerance }]): Noise => {
    const differences = pairRuns(comparison.base, comparison.head, metric).flatMap((pair) =>
      pair ? worsening(metric, pair) : [],
    )
    const interval = differences.length > 0 ? typicalShift(differences, NARROW_ALPHA).interval : null
    const typical = median(differences.map(Math.abs))
    const asSlowdown = (log: number) => (moreIsBetter(metric) ? -Math.expm1(-log) : Math.expm1(log))
    const toleranceLog = moreIsBetter(metric) ? -Math.log1p(-tolerance) : Math.log1p(tolerance)
    const catchable = budgets.map(({ pairs }) => {
      const alpha = alphaAt(pairs, true, changes.length)
      if (!interval || 2 ** -pairs > alpha) return null
      const error =
        ((interval[1] - interval[0]) / (2 * normalQuantile(NARROW_ALPHA))) * Math.sqrt(differences.length / pairs)
      // To fail, the estimate must exceed the tolerance and the interval must exclude zero.
      return asSlowdown(Math.max(toleranceLog, normalQuantile(alpha) * error) + normalQuantile(MISS_CHANCE) * error)
    })
    return { metric, betweenCalls: typical === null ? null : Math.expm1(typical), catchable }
  })
  const least = ({ catchable }: Noise) => catchable.find((share) => share !== null) ?? Infinity
  const isUnsteady = comparison.warnings.some(({ code }) => code === 'unsteady-cpu')
  const [best] = noise
    .filter((one) => least(one) < Infinity && !(isUnsteady && METRICS[one.metric].isWork))
    .sort((a, b) => least(a) - least(b))
  return { budgets, noise, sharpest: best?.metric }
}
