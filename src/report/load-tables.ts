import { formatBare, formatNumber, formatShare, NOT_MEASURED } from '../result/format.ts'
import type { CallMetric } from '../result/metrics/metrics.ts'
import { isLoadOption, type SweepResult } from '../result/sweep.ts'
import type { BenchmarkResult, Sample } from '../result/types.ts'
import { median, sum } from '../stats/summary.ts'
import { clip, plain } from '../support/text.ts'
import { type Table, withoutEmptyColumns } from './tables.ts'

const MOST_GROUPS = 12

/** The fraction of all prompt tokens that were cache hits, or `null` if the server does not report them. */
function cachedShare(samples: Sample[]): number | null {
  if (samples.some(({ cachedTokens, promptTokens }) => cachedTokens === null || !promptTokens)) return null
  return (
    sum(samples.map(({ cachedTokens }) => cachedTokens ?? 0)) /
    sum(samples.map(({ promptTokens }) => promptTokens ?? 0))
  )
}

function groupTable({ samples }: BenchmarkResult, by: 'turn' | 'tag'): Table[] {
  const groups = new Map<string | number, Sample[]>()
  for (const sample of samples) {
    const key = sample[by]
    if (key !== null && !groups.get(key)?.push(sample)) groups.set(key, [sample])
  }
  if (groups.size < 2) return []
  // Turns are listed in order. Tags are listed by frequency, so that the rarest are the ones left out.
  const sorted = [...groups].sort(([a, some], [b, others]) =>
    by === 'turn' ? Number(a) - Number(b) : others.length - some.length,
  )
  const rows = sorted.slice(0, MOST_GROUPS).map(([key, group]) => {
    const typical = (metric: CallMetric) => formatBare(metric, median(group.map((sample) => sample[metric])))
    const sizes = [typical('promptTokens'), formatShare(cachedShare(group), -1)]
    return [
      plain(clip(String(key), 20)),
      String(group.length),
      ...sizes,
      typical('ttftMs'),
      typical('tokPerSec'),
      typical('latencyMs'),
    ]
  })
  const title = `medians by ${by}${groups.size > MOST_GROUPS ? ` (${MOST_GROUPS} of ${groups.size})` : ''}`
  return [withoutEmptyColumns([[title, 'calls', 'prompt', 'cached', 'TTFT', 'tok/s', 'latency'], ...rows])]
}

/** Tables of a workload's medians by conversation turn and by tag, if it has more than one of either. */
export const groupTables = (result: BenchmarkResult): Table[] => [
  ...groupTable(result, 'turn'),
  ...groupTable(result, 'tag'),
]

function describeMiss({ warnings, notices }: BenchmarkResult, option: string): string {
  if (warnings.some(({ code }) => code === 'saturated')) return 'saturated'
  return option === 'rate' && notices.some(({ code }) => code === 'short-load') ? 'too short' : 'missed'
}

export function sweepTable({ option, values, results, withinBudget }: SweepResult): Table {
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
export function sweepNote({ option, values, withinBudget, highestLoad }: SweepResult): string {
  if (!isLoadOption(option)) return 'Medians, except where marked.'
  const isTop = withinBudget?.every(Boolean) && values.length > 1
  const found =
    highestLoad === null
      ? `No ${option} meets the budget.`
      : `The highest ${option} that meets the budget is ${highestLoad}${isTop ? ', and no higher one was tried' : ''}.`
  return `Medians for each stream; total is tok/s over all streams.${withinBudget ? ` ${found}` : ''}`
}
