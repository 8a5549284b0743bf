import type { Comparison } from '../result/comparison.ts'
import type { CallMetric } from '../result/metrics.ts'
import { type BenchmarkResult, RESULT_VERSION, type Warning } from '../result/types.ts'
import { plain } from '../support/text.ts'
import { type Decision, decide } from './decide.ts'
import { explain } from './explain.ts'
import { pairRuns } from './pairs.ts'
import { conditionChanges, watchedConditions } from './watched.ts'

export type Results = [base: BenchmarkResult, head: BenchmarkResult]

interface Rule {
  metrics: readonly CallMetric[]
  tolerance: number
  name?: string
}

export const look = ({ metrics, tolerance }: Rule, [base, head]: Results, last: boolean): Decision =>
  decide(new Map(metrics.map((metric) => [metric, pairRuns(base, head, metric)])), tolerance, last)

function listDifferences(changed: string[], [base, head]: Results): string[] {
  const found = conditionChanges(watchedConditions(base.conditions), watchedConditions(head.conditions))
  const unexplained = changed.filter((option) => !found.has(option))
  // Which option changed says more than the hash does.
  if (unexplained.some((option) => /^(system|prompt|messages)$/.test(option))) found.delete('promptHash')
  const [before, after] = [base, head].map(({ conditions }) => conditions.timedBy.tokPerSec)
  return [
    ...unexplained.map(plain),
    ...found.values(),
    ...(before && after && before !== after ? ["the clock for tok/s, so the client's is used for both"] : []),
  ]
}

function mergeWarnings([base, head]: Results): Warning[] {
  const same = (a: Warning) => (b: Warning) => a.message === b.message
  const own = (side: string, mine: Warning[], theirs: Warning[]) =>
    mine
      .filter((warning) => !theirs.some(same(warning)))
      .map(({ code, message }) => ({ code, message: `${side}: ${message}` }))
  return [
    ...base.warnings.filter((warning) => head.warnings.some(same(warning))),
    ...own('base', base.warnings, head.warnings),
    ...own('head', head.warnings, base.warnings),
  ]
}

export function buildComparison(
  rule: Rule,
  { changed, snapshot }: Pick<Comparison, 'changed' | 'snapshot'>,
  results: Results,
  last: boolean,
): Comparison {
  const [base, head] = results
  const { metrics, verdict } = look(rule, results, last)
  return {
    formatVersion: RESULT_VERSION,
    name: rule.name ?? null,
    verdict,
    pairs: Math.min(base.conditions.runs, head.conditions.runs),
    changed,
    differences: listDifferences(changed, results),
    metrics,
    explanation: explain(base, head, metrics),
    snapshot,
    warnings: mergeWarnings(results),
    base,
    head,
  }
}
