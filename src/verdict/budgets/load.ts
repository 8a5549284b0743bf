import { formatMetric, formatMs, formatNumber } from '../../result/format.ts'
import type { SampleMetric } from '../../result/metrics/metrics.ts'
import type { BenchmarkResult, Totals } from '../../result/types.ts'
import { describeShortTestPeriod } from '../../result/warnings/backlog.ts'
import { plain } from '../../support/text.ts'
import type { Bound } from './budget.ts'
import { against, type Finding, unusable } from './finding.ts'
import { metricShortfall } from './shortfall.ts'

interface Total {
  label: string
  /** The metric that every call must have for this total to be known. */
  from: SampleMetric
  format(value: number, extra: number): string
}

const summed = (label: string, from: SampleMetric): Total => ({
  label,
  from,
  format: (value, extra) => formatMetric(from, value, extra),
})

const TOTALS: Record<keyof Totals, Total> = {
  tokPerSec: { label: 'total tok/s', from: 'outputTokens', format: formatNumber },
  callsPerSec: { label: 'calls/s', from: 'wallMs', format: formatNumber },
  sentPerSec: { label: 'calls sent a second', from: 'wallMs', format: formatNumber },
  durationMs: { label: 'duration', from: 'wallMs', format: formatMs },
  costUsd: summed('total cost', 'costUsd'),
  energyJ: summed('total energy', 'energyJ'),
  joulesPerToken: summed('energy per token', 'joulesPerToken'),
}

export function judgeTotal(result: BenchmarkResult, total: keyof Totals, bound: Bound): Finding {
  const { label, from, format } = TOTALS[total]
  const value = result.totals[total]
  const lacking = metricShortfall(result, from)
  if (lacking) return { ...lacking, text: `${label}: ${lacking.text}` }
  if (total === 'costUsd' && result.unfinished.some(({ timedOut }) => timedOut))
    return unusable(`${label} cannot be judged: a call timed out at an unknown cost`, 'Raise timeoutMs.')
  if (value !== null) return against(label, value, bound, format)
  const needs = total === 'sentPerSec' ? '"rate", or a workload with times' : 'all the calls of a timed measurement'
  return unusable(`${label} was not measured`, `It needs ${needs}.`)
}

/**
 * Fails a step of a sweep that cannot meet any budget: its warm-up failed, it saturated the server, or it was too
 * short.
 */
export function doubtStep(result: BenchmarkResult, vouchesForRate: boolean): Finding | undefined {
  const warning = result.warnings.find(({ code }) => code === 'failed-warm-up' || code === 'saturated')
  const doubt = warning?.message ?? (vouchesForRate && describeShortTestPeriod(result))
  return doubt ? { state: 'fail', text: `the load is not met. ${plain(doubt)}` } : undefined
}
