import { isScoring } from '../protocol/provider-names.ts'
import { hasSeveralSteps } from '../result/build/run-result.ts'
import {
  extremeNote,
  formatBare,
  formatMetric,
  formatMs,
  formatNumber,
  formatShare,
  formatShort,
  statLabel,
} from '../result/format.ts'
import { hasTwoClocks } from '../result/metrics/clocks.ts'
import { METRICS, type MetricName } from '../result/metrics/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { compareLengths } from '../result/warnings/load-notices.ts'
import { type StatName, tailIsExtreme } from '../stats/summary.ts'
import { count } from '../support/text.ts'

interface StatLine {
  label: string
  facts: string[]
}

function statLine(
  result: BenchmarkResult,
  metric: MetricName,
  wanted: StatName[],
  label = METRICS[metric].label,
): StatLine[] {
  const stats = result.stats[metric]
  if (!stats) return []
  // With few samples, a high percentile is just the maximum. Show the first such percentile and omit the higher ones.
  const firstExtreme = wanted.findIndex((stat) => tailIsExtreme(stat, stats.n) === 'max')
  const shown = wanted.filter((stat, i) => firstExtreme < 0 || i <= firstExtreme || !/^(p9|max)/.test(stat))
  const facts = shown.map((stat) =>
    stat === 'spread'
      ? `spread ${formatShare(stats.spread, -1)}`
      : `${statLabel(stat)} ${formatBare(metric, stats[stat])}${extremeNote(metric, stat, stats.n)}`,
  )
  const timedBy = hasTwoClocks(metric) && result.conditions.timedBy[metric]
  if (metric === 'itlMs') facts.push(count(stats.n, 'gap'))
  return [{ label, facts: timedBy ? [...facts, `timed by the ${timedBy}`] : facts }]
}

function coldLine(result: BenchmarkResult): StatLine[] {
  const { mode } = result.conditions
  const loads = statLine(result, 'loadMs', ['median', 'min', 'max'])
  if (mode === 'cold') return loads.map(({ label, facts }) => ({ label, facts: [...facts, 'OS page cache warm'] }))
  const first = result.samples.find(({ run, cold }) => run === 1 && cold)
  if (!first || mode === 'warm') return []
  const beside = (['loadMs', 'ttftMs', 'wallMs'] as const).flatMap((metric) => {
    const warm = mode === 'cold-then-warm' && result.stats[metric]
    return first[metric] === null
      ? []
      : `${METRICS[metric].label} ${formatMs(first[metric])}${warm ? ` (warm ${formatMs(warm.median)})` : ''}`
  })
  return [
    { label: 'cold run', facts: [...beside, 'a load never changes tok/s', ...(mode ? ['OS page cache warm'] : [])] },
  ]
}

function lengthsLine({ samples }: BenchmarkResult): StatLine[] {
  const facts = (['prompt', 'output'] as const).flatMap((part) => {
    const lengths = compareLengths(samples, part)
    return lengths ? `mean ${part} ${formatShort(lengths.got)} tokens for ${formatShort(lengths.asked)} asked` : []
  })
  return facts.length > 0 ? [{ label: 'lengths', facts }] : []
}

function totalsLine({ totals, conditions }: BenchmarkResult): StatLine[] {
  const loaded = (conditions.concurrency ?? 1) > 1
  const facts = [
    loaded && totals.tokPerSec && `${formatMetric('tokPerSec', totals.tokPerSec)} over all streams`,
    loaded && totals.callsPerSec && `${formatNumber(totals.callsPerSec)} calls/s`,
    totals.sentPerSec && `${formatNumber(totals.sentPerSec)} sent/s`,
    loaded && totals.durationMs && `in ${formatMs(totals.durationMs)}`,
    totals.costUsd !== null && formatMetric('costUsd', totals.costUsd),
    totals.energyJ !== null && formatMetric('energyJ', totals.energyJ),
    totals.joulesPerToken !== null && formatMetric('joulesPerToken', totals.joulesPerToken),
  ].flatMap((fact) => fact || [])
  return facts.length > 0 ? [{ label: 'total', facts }] : []
}

function perRunLine(result: BenchmarkResult): StatLine[] {
  const { calls, serialCalls, runPromptTokens, runOutputTokens, runCostUsd } = result.stats
  const amounts = [
    calls && count(calls.median, 'call') + (serialCalls && calls.median > 1 ? `, ${serialCalls.median} in a row` : ''),
    runPromptTokens && count(runPromptTokens.median, 'prompt token'),
    runOutputTokens && count(runOutputTokens.median, 'output token'),
    runCostUsd && `mean ${formatMetric('runCostUsd', runCostUsd.mean)}`,
  ].flatMap((fact) => fact || [])
  return amounts.length > 0 ? [{ label: 'per run', facts: amounts }] : []
}

function runLines(result: BenchmarkResult): StatLine[] {
  return [
    ...statLine(result, 'runMs', ['median', 'p95'], 'run'),
    ...statLine(result, 'firstByteMs', ['median', 'p95'], '1st byte'),
    ...statLine(result, 'appMs', ['median', 'p95'], 'app'),
    ...statLine(result, 'runServerCpuMs', ['median', 'p95'], 'run CPU'),
    ...perRunLine(result),
  ]
}

/**
 * One line of statistics for each measured metric. An app with several steps gets no per-call lines, because
 * `stepsTable` shows each step separately.
 */
export function statLines(result: BenchmarkResult): StatLine[] {
  const skipsCalls = hasSeveralSteps(result) || (result.runs.length > 0 && result.conditions.callsPerRun === 0)
  return [...runLines(result), ...(skipsCalls ? totalsLine(result) : callLines(result))]
}

/** Calls, tokens and cost, without any time or rate. */
export function amountLines(result: BenchmarkResult): StatLine[] {
  if (result.runs.length > 0) return perRunLine(result)
  return [
    ...statLine(result, 'outputTokens', ['median', 'max'], 'output'),
    ...statLine(result, 'costUsd', ['mean', 'max']),
  ]
}

function callLines(result: BenchmarkResult): StatLine[] {
  const { stats, conditions } = result
  const thinks = stats.firstAnswerMs && stats.firstAnswerMs.median !== stats.clientTtftMs?.median
  const rate = statLine(result, 'tokPerSec', ['median', 'p5', 'max', 'spread'])
  const inputRates = (['prompt', 'input'] as const).flatMap((of) => statLine(result, `${of}TokPerSec`, ['median'], of))
  if ((conditions.concurrency ?? 1) > 1) rate[0]?.facts.push('per stream')
  return [
    ...(rate.length > 0 || isScoring(conditions.endpoint) ? rate : [{ label: 'tok/s', facts: ['not measured'] }]),
    ...statLine(result, 'ttftMs', ['median', 'p95']),
    ...(thinks ? statLine(result, 'firstAnswerMs', ['median', 'p95'], 'answer') : []),
    ...statLine(result, 'itlMs', ['median', 'p90', 'p99', 'p999']),
    ...(conditions.workload || (conditions.concurrency ?? 1) > 1 ? statLine(result, 'tpotMs', ['median', 'p95']) : []),
    ...statLine(result, 'latencyMs', ['median', 'p95']),
    ...inputRates.map(({ label, facts }) => ({ label, facts: [`${facts[0]} tok/s`] })),
    ...statLine(result, 'serverCpuMs', ['median', 'p95'], 'CPU'),
    ...statLine(result, 'costUsd', ['mean', 'max']),
    ...lengthsLine(result),
    ...coldLine(result),
    ...totalsLine(result),
  ]
}
