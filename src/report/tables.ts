import { isScoring } from '../protocol/provider-names.ts'
import { readMetrics } from '../result/build/select.ts'
import { type Comparison, listChanges } from '../result/comparison.ts'
import type { Check, Entry } from '../result/entry.ts'
import { formatBare, formatChange, NOT_MEASURED } from '../result/format.ts'
import { chooseClocks, hasTwoClocks, onClock } from '../result/metrics/clocks.ts'
import { type CallMetric, METRICS } from '../result/metrics/metrics.ts'
import { aboutPart, listParts } from '../result/subject.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { median } from '../stats/summary.ts'
import { clip, count, plain } from '../support/text.ts'
import { intervalText } from './comparison-text.ts'

/** Rows of cells, the first row being the heading. Cells contain no line breaks or control characters. */
export type Table = string[][]

export function withoutEmptyColumns(table: Table): Table {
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

export function runsTable({ samples, conditions }: BenchmarkResult): Table {
  const columns = RUN_COLUMNS.filter(([, metric]) => metric !== 'outputTokens' || !isScoring(conditions.endpoint))
  const rows = samples.map((sample) => [
    String(sample.run),
    ...columns.map(([, metric]) => formatBare(metric, sample[metric])),
    sample.cold ? 'cold' : sample.finishReason === 'abandoned' ? 'abandoned' : '',
  ])
  return withoutEmptyColumns([['run', ...columns.map(([heading]) => heading), ''], ...rows])
}

const STEP_COLUMNS: [string, CallMetric][] = [
  ['TTFT', 'ttftMs'],
  ['tok/s', 'tokPerSec'],
  ['latency', 'latencyMs'],
  ['prompt', 'promptTokens'],
  ['output', 'outputTokens'],
  ['cost', 'costUsd'],
]

const MOST_STEP_ROWS = 12

/** Each step's medians, for an app with several steps. Each step's rate and TTFT use the best clock that it has. */
export function stepsTable(result: BenchmarkResult): Table | undefined {
  const timeline = result.runs.flatMap((run) => run.timeline)
  const names = [...new Set(timeline.map(({ step }) => step))]
  if (names.length < 2) return undefined
  const rows = names.slice(0, MOST_STEP_ROWS).map((step) => {
    const unsampled = timeline.filter((call) => call.step === step && !call.sampled && !call.error)
    const calls = [...result.samples.filter((sample) => sample.step === step), ...unsampled.map(readMetrics)]
    const clocks = chooseClocks(calls)
    const medians = STEP_COLUMNS.map(([, metric]) => {
      const field = hasTwoClocks(metric) ? onClock(metric, clocks[metric]) : metric
      return formatBare(metric, median(calls.map((call) => call[field])))
    })
    return [plain(clip(step, 20)), String(calls.length), ...medians]
  })
  return withoutEmptyColumns([['medians', 'calls', ...STEP_COLUMNS.map(([heading]) => heading)], ...rows])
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

const MOST_ERROR_LINES = 5

/** The failed calls and runs, one line for each distinct message. */
export function errorLines({ errors, runs }: BenchmarkResult): string[] {
  const ofRuns = runs.flatMap(({ run, error, timeline }) => [
    ...timeline.flatMap((call) =>
      call.error && !call.sampled
        ? { run, noun: 'call', ...call.error, message: `${call.step}: ${call.error.message}` }
        : [],
    ),
    ...(error ? [{ run, noun: 'run', ...error }] : []),
  ])
  const groups = new Map<string, { first: number; n: number; noun: string }>()
  for (const { run, noun, kind, message } of [...errors.map((error) => ({ ...error, noun: 'call' })), ...ofRuns]) {
    const text = `(${kind}): ${plain(message)}`
    const group = groups.get(text) ?? { first: run, n: 0, noun }
    groups.set(text, { ...group, n: group.n + 1 })
  }
  const lines = [...groups].map(
    ([text, { first, n, noun }]) =>
      `${n > 1 ? `${count(n, noun)} failed, from run ${first}` : `run ${first} failed`} ${text}`,
  )
  const more = lines.length - MOST_ERROR_LINES
  return more > 0 ? [...lines.slice(0, MOST_ERROR_LINES), `and ${count(more, 'other error')}`] : lines
}

/** An entry's verdicts, each saying which side or value it is about. */
export function labelledChecks({ subject, checks }: Entry): Check[] {
  /** An entry's checks, each prefixed with the side or the swept value that it is about. */
  const parts = subject ? listParts(subject) : []
  return checks.map((check) => {
    const part = parts[check.part ?? -1]
    const text = check.place ? `${check.text}. ${check.place}` : check.text
    return { ...check, text: plain(part ? aboutPart(part, text) : text) }
  })
}

export const ITEM_MARK = '↳'

/** For a table or a list, in which each item of a check is a line of its own, after the check's. */
export const flatChecks = (entry: Entry): Check[] =>
  /** An entry's checks as a flat list, in which each check is followed by its items. */
  labelledChecks(entry).flatMap(({ items = [], ...check }) => [
    check,
    ...items.map(({ label, text }) => ({ state: check.state, text: plain(`${ITEM_MARK} ${label}: ${text}`) })),
  ])

export function entryTitle({ file, test, attempt, subject }: Entry): string {
  const title = [file, test, subject?.name].filter(Boolean).join(' > ')
  return plain(attempt > 1 ? `${title} (attempt ${attempt})` : title)
}

/** Warnings and then notices, each with its code. */
export const remarkLines = ({ warnings, notices }: Pick<BenchmarkResult, 'warnings' | 'notices'>): string[] =>
  [...warnings, ...notices].map(({ code, message }) => plain(`${code}: ${message}`))
