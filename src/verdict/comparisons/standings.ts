import type { MetricChange } from '../../result/comparison.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { decide, failsGate } from './decide.ts'
import { badness, type Pair } from './worsening.ts'

interface Contest<Variant> {
  by: ComparedMetric
  tolerance: number
  ruleVersion?: number
  variants: Variant[]
  /** The variants that may lead. There is at least one. */
  candidates: Variant[]
  /** The rounds as pairs, with the timeouts that `pairTimeouts` gives. */
  pair(base: Variant, head: Variant): { pairs: Pair[]; timeouts?: number[] }
}

interface Standings<Variant> {
  leader: Variant
  /** How each other variant compares with the leader. */
  changes: Map<Variant, MetricChange>
  /** More rounds would not change which variants are behind. */
  settled: boolean
}

/**
 * Compares every two variants as `compare()` would, in both directions. The leader is picked from the same data, so
 * the error rate is divided among all of these comparisons, and not only those with the leader.
 */
export function findStandings<Variant>(contest: Contest<Variant>, last: boolean): Standings<Variant> {
  const { by, tolerance, ruleVersion, variants, candidates, pair } = contest
  const comparisons = variants.length * (variants.length - 1)
  const compareWith = (base: Variant) => {
    const decisions = variants
      .filter((head) => head !== base)
      .map((head) => {
        const { pairs, timeouts } = pair(base, head)
        const { metrics, settled } = decide(new Map([[by, pairs]]), tolerance, last, timeouts, ruleVersion, comparisons)
        return { head, change: metrics[by] as MetricChange, settled }
      })
    const changes = new Map(decisions.map(({ head, change }) => [head, change]))
    return { leader: base, changes, settled: decisions.every(({ settled }) => settled) }
  }
  const options = candidates.map(compareWith)
  const scored = options.map((option) => {
    const lost = options.flatMap(({ changes }) => changes.get(option.leader) ?? [])
    const worstDeficit = Math.max(-1, ...lost.map(({ change }) => badness(by, change ?? 0)))
    return { option, defeats: lost.filter((change) => failsGate(by, change)).length, worstDeficit }
  })
  // Defeats come first, because a variant can be the quickest in the typical round and still lose by stalling.
  scored.sort((a, b) => a.defeats - b.defeats || a.worstDeficit - b.worstDeficit)
  return scored[0]?.option as Standings<Variant>
}
