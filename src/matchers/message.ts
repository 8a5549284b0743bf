import { wasRaced } from '../report/comparison-text.ts'
import { describeConditions } from '../report/conditions.ts'
import { bodyLines, waterfallLines } from '../report/terminal/block.ts'
import { itemLines, loadColours, MARKS, wrapFacts, wrapText } from '../report/terminal/layout.ts'
import { listWaterfalls } from '../report/waterfall.ts'
import { makeEntry } from '../result/entry.ts'
import { isRunMetric } from '../result/metrics/metrics.ts'
import { byKind, isComparison, type Subject } from '../result/subject.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { plain } from '../support/text.ts'
import { findCause } from '../verdict/budgets/causes.ts'
import type { Finding } from '../verdict/budgets/finding.ts'

const WIDTH = 80

const screen = () => ({ width: WIDTH, colours: loadColours(false) })

function resultContext(result: BenchmarkResult, failed: Finding[]): string[] {
  const cause = findCause(result, failed)
  const isOfRuns = failed.some(({ metric, unusable }) => metric && isRunMetric(metric) && !unusable)
  const waterfall = isOfRuns ? waterfallLines(listWaterfalls(result), screen()) : []
  return [
    ...(cause ? [...wrapText(`Likeliest cause (${cause.code}): ${plain(cause.message)}`, WIDTH, '', '  '), ''] : []),
    ...(waterfall.length > 0 ? [...waterfall, ''] : []),
    'Conditions:',
    ...describeConditions(result, false).flatMap((facts) => wrapFacts(facts, WIDTH, '  ')),
  ]
}

/** What broke and by how much, the likeliest cause, and the conditions. */
export function failureMessage(name: string, subject: Subject, findings: Finding[], negated: boolean): string {
  const shown = negated ? findings : findings.filter(({ state }) => state === 'fail')
  const lines = shown.flatMap(({ state, text, items, place, detail }) => [
    ...wrapText(text, WIDTH, `${MARKS[state]} `, '  '),
    ...itemLines(items, WIDTH),
    ...[place ?? [], detail?.split('\n') ?? []].flat().flatMap((line) => wrapText(line, WIDTH, '  ', '  ')),
  ])
  const context = byKind(subject, {
    result: (result) => resultContext(result, negated ? [] : shown),
    comparison: (comparison) => (wasRaced(comparison) ? bodyLines(makeEntry(comparison), screen()) : []),
    sweep: () => [],
    ranking: () => [],
  })
  const hint = `expect(${isComparison(subject) ? 'comparison' : 'result'}).${name}()`
  return [hint, '', ...(negated ? ['Expected this not to hold:'] : []), ...lines, '', ...context].join('\n').trimEnd()
}
