import { isScoring } from '../protocol/provider-names.ts'
import { readMetrics } from '../result/build/select.ts'
import { type Comparison, listChanges, sideNames } from '../result/comparison.ts'
import { formatBare, formatChange, formatNumber, formatShare, NOT_MEASURED } from '../result/format.ts'
import { chooseClocks, hasTwoClocks, onClock } from '../result/metrics/clocks.ts'
import { type CallMetric, METRICS } from '../result/metrics/metrics.ts'
import { isLoadOption, type SweepResult } from '../result/sweep.ts'
import type { BenchmarkResult, Sample } from '../result/types.ts'
import { median, sum } from '../stats/summary.ts'
import { groupBy } from '../support/group-by.ts'
import { clip, plain } from '../support/text.ts'
import { disagreesWithMedians, intervalText } from './comparison-text.ts'

/** Rows of cells, the first row being the heading. Cells contain no line breaks or control characters. */
export type TextTable = string[][]

export function withoutEmptyColumns(table: TextTable): TextTable {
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

export function runsTable({ samples, conditions }: BenchmarkResult): TextTable {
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
export function stepsTable(result: BenchmarkResult, withTimes: boolean): TextTable | undefined {
  const timeline = result.runs.flatMap((run) => run.timeline)
  const names = [...new Set(timeline.map(({ step }) => step))]
  if (names.length < 2) return undefined
  const columns = STEP_COLUMNS.filter(([, metric]) => withTimes || METRICS[metric].nature === 'amount')
  const rows = names.slice(0, MOST_STEP_ROWS).map((step) => {
    const unsampled = timeline.filter((call) => call.step === step && !call.sampled && !call.error)
    const calls = [...result.samples.filter((sample) => sample.step === step), ...unsampled.map(readMetrics)]
    const clocks = chooseClocks(calls)
    const medians = columns.map(([, metric]) => {
      const field = hasTwoClocks(metric) ? onClock(metric, clocks[metric]) : metric
      return formatBare(metric, median(calls.map((call) => call[field])))
    })
    return [plain(clip(step, 20)), String(calls.length), ...medians]
  })
  return withoutEmptyColumns([['medians', 'calls', ...columns.map(([heading]) => heading)], ...rows])
}

export const changesTable = (comparison: Comparison): TextTable => [
  ['metric', ...sideNames(comparison).map((name) => clip(name, 20)), 'change', 'interval', 'verdict'],
  ...listChanges(comparison).map(([metric, change]) => [
    METRICS[metric].label,
    formatBare(metric, change.base),
    formatBare(metric, change.head),
    formatChange(change.change),
    intervalText(change),
    change.verdict,
  ]),
]

/** The caption of a comparison's table, if its figures need one. */
export function changesNote(comparison: Comparison): string {
  const { base, head, metrics, hasDefaultMetrics } = comparison
  const rates = [base, head].flatMap(({ stats }) => (stats.tokPerSec ? formatNumber(stats.tokPerSec.median) : []))
  const notes = [
    listChanges(comparison).some(([, change]) => disagreesWithMedians(change)) &&
      'The figures are medians. The change is that of the typical pair, which cancels drift, so it is not their ratio.',
    hasDefaultMetrics &&
      !metrics.tokPerSec &&
      rates.length === 2 &&
      `The rate of one stream (${rates.join(' → ')} tok/s) is not judged under load.`,
  ]
  return notes.filter(Boolean).join(' ')
}

const MOST_GROUPS = 12

/** The fraction of all prompt tokens that were cache hits, or `null` if the server does not report them. */
function cachedShare(samples: Sample[]): number | null {
  if (samples.some(({ cachedTokens, promptTokens }) => cachedTokens === null || !promptTokens)) return null
  const total = (metric: CallMetric) => sum(samples.map((sample) => sample[metric] ?? 0))
  return total('cachedTokens') / total('promptTokens')
}

function groupTable({ samples }: BenchmarkResult, by: 'turn' | 'tag'): TextTable[] {
  const groups = groupBy(samples, (sample) => sample[by])
  groups.delete(null)
  if (groups.size < 2) return []
  // Turns are listed in order. Tags are listed by frequency, so that the rarest are the ones left out.
  const sorted = [...groups].sort(([a, some], [b, others]) =>
    by === 'turn' ? Number(a) - Number(b) : others.length - some.length,
  )
  const rows = sorted.slice(0, MOST_GROUPS).map(([key, group]) => {
    const typical = (metric: CallMetric) => formatBare(metric, median(group.map((sample) => sample[metric])))
    const sizes = [typical('promptTokens'), formatShare(cachedShare(group), -1)]
    const speeds = [typical('ttftMs'), typical('tokPerSec'), typical('latencyMs')]
    return [plain(clip(String(key), 20)), String(group.length), ...sizes, ...speeds]
  })
  const title = `medians by ${by}${groups.size > MOST_GROUPS ? ` (${MOST_GROUPS} of ${groups.size})` : ''}`
  return [withoutEmptyColumns([[title, 'calls', 'prompt', 'cached', 'TTFT', 'tok/s', 'latency'], ...rows])]
}

/** Tables of a workload's medians by conversation turn and by tag, if it has more than one of either. */
export const groupTables = (result: BenchmarkResult): TextTable[] => [
  ...groupTable(result, 'turn'),
  ...groupTable(result, 'tag'),
]

function describeMiss({ warnings, notices }: BenchmarkResult, option: string): string {
  if (warnings.some(({ code }) => code === 'saturated')) return 'saturated'
  return option === 'rate' && notices.some(({ code }) => code === 'short-load') ? 'too short' : 'missed'
}

export function sweepTable({ option, values, results, withinBudget }: SweepResult): TextTable {
  const isDepth = option === 'inputTokens'
  const rows = results.map((result, i) => {
    const { stats, totals, errorRate } = result
    const typical = (metric: CallMetric, isShown = true) =>
      formatBare(metric, (isShown && stats[metric]?.median) || null)
    return [
      plain(clip(String(values[i]), 24)),
      option === 'rate' && totals.sentPerSec ? formatNumber(totals.sentPerSec) : NOT_MEASURED,
      typical('promptTokens', isDepth),
      typical('promptTokPerSec', isDepth),
      typical('tokPerSec'),
      formatBare('tokPerSec', isLoadOption(option) ? totals.tokPerSec : null),
      typical('ttftMs'),
      formatBare('ttftMs', stats.ttftMs?.p95 ?? null),
      typical('latencyMs'),
      results.some(({ errors }) => errors.length > 0) ? formatShare(errorRate, -1) : '',
      withinBudget ? (withinBudget[i] ? 'met' : describeMiss(result, option)) : '',
    ]
  })
  return withoutEmptyColumns([
    [plain(option), 'sent', 'got', 'prompt tok/s', 'tok/s', 'total', 'TTFT', 'p95 TTFT', 'latency', 'errors', 'budget'],
    ...rows,
  ])
}

/** The caption of a sweep's table, with the highest load that met the budget. */
export const sweepNote = (sweep: SweepResult): string =>
  isLoadOption(sweep.option)
    ? `Medians for each stream; total is tok/s over all streams. ${describeHighestLoad(sweep) ?? ''}`.trim()
    : 'Medians, except where marked.'

export function describeHighestLoad({ option, values, withinBudget, highestLoad }: SweepResult): string | undefined {
  if (!withinBudget || !isLoadOption(option)) return undefined
  const isTop = withinBudget.every(Boolean) && values.length > 1
  return highestLoad === null
    ? `No ${option} meets the budget.`
    : `The highest ${option} that meets the budget is ${highestLoad}${isTop ? ', and no higher one was tried' : ''}.`
}
