import { conditionLines } from '../report/conditions.ts'
import { comparisonBlock } from '../report/terminal/comparison.ts'
import { loadColours, MARKS, wrapFacts, wrapText } from '../report/terminal/layout.ts'
import { moreIsBetter } from '../result/metrics.ts'
import { byKind, isComparison, type Subject } from '../result/subject.ts'
import type { BenchmarkResult, WarningCode } from '../result/types.ts'
import { plain } from '../support/text.ts'
import type { Finding } from '../verdict/judge.ts'

const WIDTH = 80

/** The warnings that can explain each kind of failure. A load, for one, never changes tok/s. */
const CAUSES: Record<'missing' | 'rate' | 'other', WarningCode[]> = {
  missing: ['buffered-stream', 'no-token-counts', 'short-output', 'not-cold'],
  rate: ['two-regimes', 'partial-offload', 'context-limited', 'mixed-calls', 'few-samples'],
  other: [
    'two-regimes',
    'reloaded',
    'queued',
    'client-busy',
    'partial-offload',
    'buffered-stream',
    'mixed-calls',
    'few-samples',
  ],
}

function resultContext({ conditions, warnings }: BenchmarkResult, failed: Finding[]): string[] {
  const codes = failed.flatMap(({ unusable, metric }) =>
    metric ? CAUSES[unusable ? 'missing' : moreIsBetter(metric) ? 'rate' : 'other'] : [],
  )
  const cause = warnings.find(({ code }) => codes.includes(code))
  return [
    ...(cause ? [...wrapText(`Likeliest cause (${cause.code}): ${plain(cause.message)}`, WIDTH, '', '  '), ''] : []),
    'Conditions:',
    ...conditionLines(conditions).flatMap((facts) => wrapFacts(facts, WIDTH, '  ')),
  ]
}

/** What broke and by how much, the likeliest cause, and the conditions. */
export function failureMessage(name: string, subject: Subject, findings: Finding[], negated: boolean): string {
  const shown = negated ? findings : findings.filter(({ state }) => state === 'fail')
  const lines = shown.flatMap(({ state, text, detail }) => [
    ...wrapText(text, WIDTH, `${MARKS[state]} `, '  '),
    ...(detail?.split('\n') ?? []).flatMap((line) => wrapText(line, WIDTH, '  ', '  ')),
  ])
  const context = byKind(subject, {
    result: (result) => resultContext(result, negated ? [] : shown),
    comparison: (comparison) => comparisonBlock(comparison, { width: WIDTH, colours: loadColours(false) }),
    sweep: () => [],
  })
  const hint = `expect(${isComparison(subject) ? 'comparison' : 'result'}).${name}()`
  return [hint, '', ...(negated ? ['Expected this not to hold:'] : []), ...lines, '', ...context].join('\n').trimEnd()
}
