import type { Comparison } from '../../result/comparison.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { count } from '../../support/text.ts'
import { buildComparison, type Results } from './comparison.ts'

/**
 * Two results that were measured apart. Their runs are matched by number, which is as valid a test as any other
 * matching of independent calls, and a sharper one where both sent the same rows.
 */
export function compareUnpaired(results: Results, rule: { metrics?: readonly ComparedMetric[]; tolerance: number }) {
  const comparison = buildComparison(rule, { changed: [], snapshot: null }, results, true)
  const longest = Math.max(...results.map(({ conditions }) => conditions.runs))
  const unused =
    longest > comparison.pairs
      ? ` Of the longer one's ${count(longest, 'run')}, the first ${comparison.pairs} are judged.`
      : ''
  const message = `The sides did not take turns, so whatever changed on the machine between them reads as the head's doing. Where both can run, race them.${unused}`
  return { ...comparison, notices: [{ code: 'unpaired', message }, ...comparison.notices] } satisfies Comparison
}
