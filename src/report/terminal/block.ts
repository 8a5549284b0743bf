import type { Entry } from '../../result/entry.ts'
import { byKind, isComparison, type Subject } from '../../result/subject.ts'
import { type SweepResult, valueLabel } from '../../result/sweep.ts'
import { wasRaced } from '../comparison-text.ts'
import { describeConditions, splitConditions } from '../conditions.ts'
import { sweepNote, sweepTable } from '../load-tables.ts'
import { entryTitle, labelledChecks } from '../tables.ts'
import { comparisonBlock } from './comparison.ts'
import { itemLines, marked, type Screen, tableLines, wrapFacts, wrapText } from './layout.ts'
import { resultLines } from './result.ts'

const factLines = (lines: string[][], { width }: Screen) =>
  lines.flatMap((facts) => (facts.length > 0 ? wrapFacts(facts, width) : []))

function sweepBlock(sweep: SweepResult, screen: Screen): string[] {
  const { common, own } = splitConditions(sweep.results)
  const sections = sweep.results.flatMap((result, i) => [
    '',
    screen.colours.underline(valueLabel(sweep, i)),
    ...factLines([own[i] ?? []], screen),
    ...resultLines(result, screen, false),
  ])
  return [
    ...factLines(common, screen),
    ...sections,
    '',
    ...tableLines(sweepTable(sweep), screen),
    ...wrapText(sweepNote(sweep), screen.width),
  ]
}

const subjectLines = (subject: Subject, screen: Screen): string[] =>
  byKind(subject, {
    result: (result) => [...factLines(describeConditions(result), screen), ...resultLines(result, screen, true)],
    comparison: (comparison) => comparisonBlock(comparison, screen),
    sweep: (sweep) => sweepBlock(sweep, screen),
  })

/** The block under a test: the conditions, the numbers, and the verdicts. */
export function terminalBlock(entry: Entry, screen: Screen, indent = ''): string {
  const { subject, checks } = entry
  const inner = { ...screen, width: screen.width - indent.length }
  const title = entryTitle(entry)
  // The verdict on a snapshot that was not raced says all there is.
  const silent = !subject || (isComparison(subject) && !wasRaced(subject) && checks.length > 0)
  const lines = [
    ...(silent ? [] : subjectLines(subject, inner)),
    ...labelledChecks(entry).flatMap(({ state, text, items }) => [
      ...marked(state, text, inner),
      ...itemLines(items, inner.width),
    ]),
  ]
  const heading = title ? wrapText(title, screen.width, indent.slice(2)).map(screen.colours.bold) : []
  return [...heading, ...lines.map((line) => line && indent + line)].join('\n')
}
