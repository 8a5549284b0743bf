import { type Comparison, listChanges } from '../result/comparison.ts'
import type { Check, Entry } from '../result/entry.ts'
import { formatBare, formatChange, formatShare, NOT_MEASURED } from '../result/format.ts'
import { type CallMetric, METRICS } from '../result/metrics.ts'
import { aboutPart, listParts } from '../result/subject.ts'
import { isLoadOption, type SweepResult } from '../result/sweep.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { clip, count, plain } from '../support/text.ts'
import { intervalText } from './comparison-text.ts'

/** The first row is the heading. Every cell is one inert line. */
export type Table = string[][]

function withoutEmptyColumns(table: Table): Table {
  const kept = (table[0] ?? []).map((_, column) =>
    table.slice(1).some((row) => ![NOT_MEASURED, ''].includes(row[column] ?? '')),
  )
  return table.map((row) => row.filter((_, column) => kept[column]))
}

const RUN_COLUMNS: [string, CallMetric][] = [
  ['tok/s', 'tokPerSec'],
  ['TTFT', 'ttftMs'],
  ['load', 'loadMs'],
  ['eval', 'evalMs'],
  ['tokens', 'outputTokens'],
  ['wall', 'wallMs'],
]

export function runsTable({ samples }: BenchmarkResult): Table {
  const rows = samples.map((sample) => [
    String(sample.run),
    ...RUN_COLUMNS.map(([, metric]) => formatBare(metric, sample[metric])),
    sample.cold ? 'cold' : sample.finishReason === 'abandoned' ? 'abandoned' : '',
  ])
  return withoutEmptyColumns([['run', ...RUN_COLUMNS.map(([heading]) => heading), ''], ...rows])
}

export const changesTable = (comparison: Comparison): Table => [
  ['metric', 'base', 'head', 'change', 'interval', 'verdict'],
  ...listChanges(comparison).map(([metric, change]) => [
    METRICS[metric].label,
    formatBare(metric, change.base),
    formatBare(metric, change.head),
    formatChange(change.change),
    intervalText(change),
    change.verdict,
  ]),
]

export function sweepTable({ option, values, results, withinBudget }: SweepResult): Table {
  const rows = results.map(({ stats, totals, errorRate }, i) => [
    plain(clip(String(values[i]), 24)),
    formatBare('tokPerSec', stats.tokPerSec?.median ?? null),
    formatBare('tokPerSec', isLoadOption(option) ? totals.tokPerSec : null),
    formatBare('ttftMs', stats.ttftMs?.median ?? null),
    formatBare('ttftMs', stats.ttftMs?.p95 ?? null),
    formatBare('latencyMs', stats.latencyMs?.median ?? null),
    results.some(({ errors }) => errors.length > 0) ? formatShare(errorRate, -1) : '',
    withinBudget ? (withinBudget[i] ? 'met' : 'missed') : '',
  ])
  return withoutEmptyColumns([
    [plain(option), 'tok/s', 'total', 'TTFT', 'p95 TTFT', 'latency', 'errors', 'budget'],
    ...rows,
  ])
}

/** What a sweep's table shows, and what it found. */
export function sweepNote({ option, withinBudget, highestLoad }: SweepResult): string {
  if (!isLoadOption(option)) return 'Medians, except where marked.'
  const found =
    highestLoad === null
      ? `No ${option} meets the budget.`
      : `The highest ${option} that meets the budget is ${highestLoad}.`
  return `Medians for each stream; total is tok/s over all streams.${withinBudget ? ` ${found}` : ''}`
}

const MOST_ERROR_LINES = 5

/** The failed calls, one line for each distinct message. */
export function errorLines({ errors }: BenchmarkResult): string[] {
  const groups = new Map<string, { first: number; n: number }>()
  for (const { run, kind, message } of errors) {
    const text = `(${kind}): ${plain(message)}`
    const group = groups.get(text) ?? { first: run, n: 0 }
    groups.set(text, { ...group, n: group.n + 1 })
  }
  const lines = [...groups].map(
    ([text, { first, n }]) =>
      `${n > 1 ? `${count(n, 'call')} failed, from run ${first}` : `run ${first} failed`} ${text}`,
  )
  const more = lines.length - MOST_ERROR_LINES
  return more > 0 ? [...lines.slice(0, MOST_ERROR_LINES), `and ${count(more, 'other error')}`] : lines
}

/** An entry's verdicts, each saying which side or value it is about. */
export function labelledChecks({ subject, checks }: Entry): Check[] {
  const parts = subject ? listParts(subject) : []
  return checks.map((check) => {
    const part = parts[check.part ?? -1]
    return { ...check, text: plain(part ? aboutPart(part, check.text) : check.text) }
  })
}

export function entryTitle({ file, test, attempt, subject }: Entry): string {
  const title = [file, test, subject?.name].filter(Boolean).join(' > ')
  return plain(attempt > 1 ? `${title} (attempt ${attempt})` : title)
}
