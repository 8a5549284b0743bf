import type { Comparison } from '../../result/comparison.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { count } from '../../support/text.ts'
import { buildComparison, type Results } from './comparison.ts'

/**
 * Compares two results that were measured separately. Runs are paired by number: any pairing of independent calls is
 * valid, and this one is more sensitive if both sides sent the same rows.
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
