// What a report says about a measurement, and in what order. The terminal, Markdown and HTML renderers only format it.

import type { Comparison } from '../result/comparison.ts'
import type { Check, Entry } from '../result/entry.ts'
import { byKind, isComparison, listResults, type Subject } from '../result/subject.ts'
import { type SweepResult, valueLabel } from '../result/sweep.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { comparisonNotes, verdictText, wasRaced, whyUnraced } from './comparison-text.ts'
import { describeConditions, describeStepConditions, splitConditions } from './conditions.ts'
import { groupTables, sweepNote, sweepTable } from './load-tables.ts'
import { statLines } from './stat-lines.ts'
import { changesTable, entryTitle, errorLines, remarkLines, stepsTable, type Table } from './tables.ts'
import { listWaterfalls, type Waterfall } from './waterfall.ts'

export type Section =
  | { kind: 'conditions'; facts: string[]; step?: string; side?: string }
  | { kind: 'waterfalls'; waterfalls: Waterfall[] }
  | { kind: 'table'; table: Table; caption?: string }
  /** The individual calls. Only the terminal lists them, since it has no charts. */
  | { kind: 'calls'; result: BenchmarkResult }
  | { kind: 'definitions'; rows: { label: string; text: string | string[] }[] }
  | { kind: 'text'; text: string }
  | { kind: 'problems'; problems: Check[] }
  /** Only the HTML page draws these. */
  | { kind: 'charts'; subject: Subject; checks: Check[] }
  /** One value of a sweep. */
  | { kind: 'value'; title: string; result: BenchmarkResult; sections: Section[] }

const conditions = (facts: string[] = [], about?: { step?: string; side?: string }): Section[] =>
  facts.length > 0 ? [{ kind: 'conditions', facts, ...about }] : []

function waterfalls(subject: Subject): Section[] {
  const waterfalls = listWaterfalls(subject)
  return waterfalls.length > 0 ? [{ kind: 'waterfalls', waterfalls }] : []
}

function problems(errors: string[], holder: BenchmarkResult | Comparison): Section[] {
  const problems = [
    ...errors.map((text): Check => ({ state: 'fail', text })),
    ...remarkLines(holder).map((text): Check => ({ state: 'notice', text })),
  ]
  return problems.length > 0 ? [{ kind: 'problems', problems }] : []
}

function resultSections(result: BenchmarkResult, factLines: string[][], checks: Check[]): Section[] {
  const steps = stepsTable(result)
  return [
    ...factLines.flatMap((facts) => conditions(facts)),
    ...describeStepConditions(result).flatMap(({ label, facts }) => conditions(facts, { step: label })),
    ...waterfalls(result),
    steps ? { kind: 'table', table: steps } : { kind: 'calls', result },
    ...groupTables(result).map((table): Section => ({ kind: 'table', table })),
    { kind: 'definitions', rows: statLines(result).map(({ label, facts }) => ({ label, text: facts })) },
    ...problems(errorLines(result), result),
    { kind: 'charts', subject: result, checks },
  ]
}

function comparisonSections(comparison: Comparison): Section[] {
  if (!wasRaced(comparison)) return [{ kind: 'text', text: `${comparison.verdict}: ${whyUnraced(comparison)}` }]
  const sides = ['base', 'head'] as const
  const { common, own } = splitConditions([comparison.base, comparison.head])
  const errors = sides.flatMap((side) => errorLines(comparison[side]).map((line) => `${side}: ${line}`))
  return [
    ...sides.flatMap((side, i) => conditions(own[i], { side })),
    ...conditions(common.flat(), { side: 'both' }),
    { kind: 'table', table: changesTable(comparison) },
    ...waterfalls(comparison),
    {
      kind: 'definitions',
      rows: [{ label: 'verdict', text: verdictText(comparison) }, ...comparisonNotes(comparison)],
    },
    ...problems(errors, comparison),
    { kind: 'charts', subject: comparison, checks: [] },
  ]
}

function sweepSections(sweep: SweepResult, checks: Check[]): Section[] {
  const { common, own } = splitConditions(sweep.results)
  const values = sweep.results.map((result, i): Section => {
    const ownChecks = checks.filter(({ part }) => part === i)
    const sections = resultSections(result, own.slice(i, i + 1), ownChecks)
    return { kind: 'value', title: valueLabel(sweep, i), result, sections }
  })
  return [
    ...common.flatMap((facts) => conditions(facts)),
    ...values,
    { kind: 'table', table: sweepTable(sweep), caption: sweepNote(sweep) },
    { kind: 'charts', subject: sweep, checks },
  ]
}

/** True for a comparison that measured nothing and has a check, whose text already gives the reason. */
export const isExplainedByChecks = ({ subject, checks }: Entry): boolean =>
  isComparison(subject) && !wasRaced(subject) && checks.length > 0

export function listSections(entry: Entry): Section[] {
  const { subject, checks } = entry
  if (!subject || isExplainedByChecks(entry)) return []
  return byKind(subject, {
    result: (result) => resultSections(result, describeConditions(result), checks),
    comparison: comparisonSections,
    sweep: (sweep) => sweepSections(sweep, checks),
  })
}

/** An entry's heading in a file report. Outside a test, an unnamed measurement is known by its models. */
export const entryHeading = (entry: Entry): string =>
  entryTitle(entry) ||
  [...new Set(entry.subject && listResults(entry.subject).map(({ conditions }) => conditions.model))].join(' and ')
