// What a report says about a measurement, and in what order. The terminal, Markdown and HTML renderers only format it.

import type { History } from '../result/baseline-run.ts'
import type { Comparison } from '../result/comparison.ts'
import type { Check, Entry } from '../result/entry.ts'
import { listRankings, type Ranked, type Ranking } from '../result/ranking.ts'
import {
  aboutPart,
  byKind,
  isComparison,
  isRanked,
  listParts,
  listResults,
  mergeRemarks,
  type Part,
  type Subject,
} from '../result/subject.ts'
import { type SweepResult, valueLabel } from '../result/sweep.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Notice, Warning } from '../result/warnings/codes.ts'
import { groupBy } from '../support/group-by.ts'
import { clip, count, plain } from '../support/text.ts'
import { comparisonNotes, describeFaster, verdictText, wasRaced, whyUnraced } from './comparison-text.ts'
import { describeConditions, describeStepConditions, sourceFact, splitConditions } from './conditions.ts'
import { describeMethod, describeValue, describeWinner, rankingTitle, variantsByValues } from './ranking.ts'
import { chooseDetail, listRelevantRemarks } from './relevance.ts'
import { amountLines, statLines } from './stat-lines.ts'
import { changesNote, changesTable, groupTables, stepsTable, sweepNote, sweepTable, type TextTable } from './tables.ts'
import { trendSections } from './trend.ts'
import { listWaterfalls, type Waterfall } from './waterfall.ts'

export type Section =
  | { kind: 'conditions'; facts: string[]; step?: string; side?: string }
  | { kind: 'waterfalls'; waterfalls: Waterfall[] }
  | { kind: 'table'; table: TextTable; caption?: string }
  /** The individual calls. Only the terminal lists them, since it has no charts. */
  | { kind: 'calls'; result: BenchmarkResult }
  | { kind: 'definitions'; rows: { label: string; text: string | string[] }[] }
  | { kind: 'text'; text: string }
  /** A finding that stands out, and heads the sections after it. */
  | { kind: 'finding'; text: string }
  /** A ranking's table and its bars. */
  | { kind: 'standings'; ranking: Ranking }
  | { kind: 'problems'; problems: Check[] }
  /** Only the HTML page draws these. */
  | { kind: 'charts'; subject: Subject; checks: Check[] }
  | { kind: 'trends'; history: History }
  /** One value of a sweep. */
  | { kind: 'value'; title: string; result: BenchmarkResult; sections: Section[] }

const conditions = (facts: string[] = [], about?: { step?: string; side?: string }): Section[] =>
  facts.length > 0 ? [{ kind: 'conditions', facts, ...about }] : []

function waterfalls(subject: Subject): Section[] {
  const waterfalls = listWaterfalls(subject)
  return waterfalls.length > 0 ? [{ kind: 'waterfalls', waterfalls }] : []
}

const MOST_ERROR_LINES = 5

/** The failed calls and runs, one line for each distinct message. */
function errorLines({ errors, runs }: BenchmarkResult): string[] {
  const ofRuns = runs.flatMap(({ run, error, timeline }) => [
    ...timeline.flatMap((call) =>
      call.error && !call.sampled
        ? { run, noun: 'call', ...call.error, message: `${call.step}: ${call.error.message}` }
        : [],
    ),
    ...(error ? [{ run, noun: 'run', ...error }] : []),
  ])
  const failures = [...errors.map((error) => ({ ...error, noun: 'call' })), ...ofRuns]
  const lines = [...groupBy(failures, ({ kind, message }) => `(${kind}): ${plain(message)}`)].map(([text, alike]) => {
    const [{ run, noun }] = alike
    return `${alike.length > 1 ? `${count(alike.length, noun)} failed, from run ${run}` : `run ${run} failed`} ${text}`
  })
  const more = lines.length - MOST_ERROR_LINES
  return more > 0 ? [...lines.slice(0, MOST_ERROR_LINES), `and ${count(more, 'other error')}`] : lines
}

function problems(errors: string[], remarks: (Warning | Notice)[]): Section[] {
  const problems = [
    ...errors.map((text): Check => ({ state: 'fail', text })),
    ...remarks.map(({ code, message }): Check => ({ state: 'notice', text: plain(`${code}: ${message}`) })),
  ]
  return problems.length > 0 ? [{ kind: 'problems', problems }] : []
}

function resultSections(result: BenchmarkResult, factLines: string[][], entry: Entry): Section[] {
  const detail = chooseDetail(entry)
  const remarks = problems(errorLines(result), listRelevantRemarks(result, entry))
  if (detail === 'verdict') return remarks
  const context = [
    ...factLines.flatMap((facts) => conditions(facts)),
    ...describeStepConditions(result).flatMap(({ label, facts }) => conditions(facts, { step: label })),
  ]
  const table = stepsTable(result, detail === 'all')
  const steps: Section[] = table ? [{ kind: 'table', table }] : []
  const lines = detail === 'all' ? statLines(result) : amountLines(result)
  const statistics: Section = { kind: 'definitions', rows: lines.map(({ label, facts }) => ({ label, text: facts })) }
  if (detail === 'amounts') return [...context, ...steps, statistics, ...remarks]
  return [
    ...context,
    ...waterfalls(result),
    steps[0] ?? { kind: 'calls', result },
    ...groupTables(result).map((table): Section => ({ kind: 'table', table })),
    statistics,
    ...remarks,
    { kind: 'charts', subject: result, checks: entry.checks },
  ]
}

/** The conditions of each side that are its own, and then those that all sides share. */
function sideConditions(sides: Part[]): Section[] {
  const { common, own } = splitConditions(sides.map(({ result }) => result))
  return [
    ...sides.flatMap(({ label }, i) => conditions(own[i], { side: clip(label ?? '', 24) })),
    ...conditions(common.flat(), { side: sides.length > 2 ? 'all' : 'both' }),
  ]
}

const sideErrors = (sides: Part[]) =>
  sides.flatMap((side) => errorLines(side.result).map((line) => aboutPart(side, line)))

function comparisonSections(comparison: Comparison, entry: Entry): Section[] {
  if (!wasRaced(comparison)) return [{ kind: 'text', text: `${comparison.verdict}: ${whyUnraced(comparison)}` }]
  const isTimed = chooseDetail(entry) === 'all'
  const sides = listParts(comparison)
  const faster = describeFaster(comparison)
  return [
    ...sideConditions(sides),
    { kind: 'table', table: changesTable(comparison), caption: changesNote(comparison) },
    ...(isTimed ? waterfalls(comparison) : []),
    {
      kind: 'definitions',
      rows: [
        ...(faster ? [{ label: 'speed', text: faster }] : []),
        { label: 'verdict', text: verdictText(comparison) },
        ...comparisonNotes(comparison),
      ],
    },
    ...problems(sideErrors(sides), listRelevantRemarks(comparison, entry)),
    ...(isTimed ? [{ kind: 'charts' as const, subject: comparison, checks: [] }] : []),
  ]
}

function sweepSections(sweep: SweepResult, entry: Entry): Section[] {
  const { checks } = entry
  const { common, own } = splitConditions(sweep.results)
  const values = sweep.results.map((result, i): Section => {
    const ownChecks = checks.filter(({ part }) => part === i)
    const sections = resultSections(result, own.slice(i, i + 1), { ...entry, checks: ownChecks })
    return { kind: 'value', title: valueLabel(sweep, i), result, sections }
  })
  return [
    ...common.flatMap((facts) => conditions(facts)),
    ...values,
    { kind: 'table', table: sweepTable(sweep), caption: sweepNote(sweep) },
    { kind: 'charts', subject: sweep, checks },
  ]
}

/** Lists each variant once. What changes with the value of `vary` becomes one fact for each value. */
function variantConditions(ranked: Ranked): Section[] {
  if (!('values' in ranked)) return sideConditions(listParts(ranked))
  const common = splitConditions(listResults(ranked)).common.flat()
  const variants = groupBy(
    ranked.rankings.flatMap(({ rows }) => rows),
    ({ name }) => name,
  )
  const lines = [...variants].flatMap(([name, rows]) => {
    const split = splitConditions(rows.map(({ result }) => result))
    const varying = split.own.flatMap((facts, i) =>
      facts[0] ? plain(`at ${ranked.values[i]}: ${facts.join(', ')}`) : [],
    )
    const fixed = split.common.flat().filter((fact) => !common.includes(fact))
    return conditions([...fixed, ...varying], { side: plain(clip(name, 24)) })
  })
  return [...lines, ...conditions(common, { side: variants.size > 2 ? 'all' : 'both' })]
}

function rankingSections(ranked: Ranked, entry: Entry): Section[] {
  const rankings = listRankings(ranked)
  const details = rankings.flatMap((ranking, i): Section[] => [
    ...('values' in ranked ? [{ kind: 'finding' as const, text: describeValue(ranked, i) }] : []),
    { kind: 'standings', ranking },
    ...ranking.rows.flatMap(({ name, reason }): Section[] =>
      reason ? [{ kind: 'text', text: plain(`${name}: ${reason}.`) }] : [],
    ),
  ])
  // A variant's remarks are usually the same at every value, so they are listed under its name alone.
  const variants = rankings.flatMap(({ rows }) => rows.map(({ name, result }) => ({ label: name, result })))
  const sources = new Set(variants.map(({ result }) => plain(sourceFact(result.conditions))))
  return [
    { kind: 'finding', text: describeWinner(ranked) },
    ...conditions([...sources].filter((source) => source !== 'live').slice(0, 1)),
    ...('values' in ranked ? [{ kind: 'table' as const, table: variantsByValues(ranked) }] : []),
    ...details,
    { kind: 'finding', text: 'How it was measured' },
    { kind: 'text', text: describeMethod(ranked) },
    ...variantConditions(ranked),
    ...problems(
      sideErrors(listParts(ranked)),
      mergeRemarks(variants, (result) => listRelevantRemarks(result, entry)),
    ),
  ]
}

export function listSections(entry: Entry): Section[] {
  const { subject, checks, baseline } = entry
  if (baseline) return trendSections(baseline)
  // If a comparison measured nothing, its check already says why.
  if (!subject || (isComparison(subject) && !wasRaced(subject) && checks.length > 0)) return []
  return byKind(subject, {
    result: (result) => resultSections(result, describeConditions(result), entry),
    comparison: (comparison) => comparisonSections(comparison, entry),
    sweep: (sweep) => sweepSections(sweep, entry),
    ranking: (ranked) => rankingSections(ranked, entry),
  })
}

/** An entry's heading in a file report. Outside a test, an unnamed measurement is known by its models. */
export const entryHeading = (entry: Entry): string =>
  entryTitle(entry) ||
  (isRanked(entry.subject) && rankingTitle(entry.subject)) ||
  [...new Set(entry.subject && listResults(entry.subject).map(({ conditions }) => conditions.model))].join(' and ')

/** An entry's checks, each prefixed with the side or the swept value that it is about. */
export function labelledChecks({ subject, checks }: Entry): Check[] {
  const parts = subject ? listParts(subject) : []
  return checks.map((check) => {
    const part = parts[check.part ?? -1]
    const text = check.place ? `${check.text}. ${check.place}` : check.text
    return { ...check, text: plain(part ? aboutPart(part, text) : text) }
  })
}

export function entryTitle({ file, test, attempt, subject, baseline }: Entry): string {
  const title = [file, test, subject?.name, baseline?.name].filter(Boolean).join(' > ')
  return plain(attempt > 1 ? `${title} (attempt ${attempt})` : title)
}
