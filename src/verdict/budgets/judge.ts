import { describeRunFailure } from '../../result/build/run-result.ts'
import {
  extremeNote,
  formatBare,
  formatMetric,
  formatMs,
  formatNumber,
  formatShare,
  statLabel,
} from '../../result/format.ts'
import { hasTwoClocks } from '../../result/metrics/clocks.ts'
import { isRunMetric, METRICS, type MetricName, type SampleMetric } from '../../result/metrics/metrics.ts'
import { nounFor } from '../../result/metrics/values.ts'
import type { BenchmarkResult, Totals } from '../../result/types.ts'
import type { StatName } from '../../stats/summary.ts'
import { count, plain } from '../../support/text.ts'
import { type Bound, isWithin, type Limit } from './budget.ts'
import { against, type Finding, unusable } from './finding.ts'
import { judgeGoodput } from './goodput.ts'
import { describePlace } from './places.ts'
import { firstError, firstRunFailure, metricShortfall, tooFewCalls } from './shortfall.ts'
import { countUnfinished } from './unfinished.ts'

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

function judgeTotal(result: BenchmarkResult, total: keyof Totals, bound: Bound): Finding {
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

/** For an app, both its calls and its runs must meet the limit. */
function judgeErrorRate(result: BenchmarkResult, bound: Bound): Finding {
  const { errors, samples, runs } = result
  const calls = samples.length + errors.length
  const failedRuns = runs.filter(describeRunFailure).length
  // An app that only embeds has runs, but no samples.
  const tooFew = tooFewCalls(result, 'the error rate', Math.max(calls, runs.length))
  if (tooFew) return tooFew
  const [failed, total, note, detail] =
    calls === 0 || failedRuns / runs.length > errors.length / calls
      ? [failedRuns, runs.length, count(runs.length, 'run'), firstRunFailure(result)]
      : [errors.length, calls, calls, firstError(result)]
  return { ...against('error rate', failed / total, bound, formatShare, ` (${failed} of ${note})`), detail }
}

/** Fails a limit that the finished calls or runs meet, if the unfinished ones break it. */
function judgeUnfinished(
  result: BenchmarkResult,
  metric: MetricName,
  stat: StatName,
  bound: Bound,
): Finding | undefined {
  const counted = countUnfinished(result, metric, stat, bound)
  if (!counted || isWithin(counted.value, bound)) return undefined
  const { value, past } = counted
  const label = `${statLabel(stat)} ${METRICS[metric].label}`
  const some = count(past, isRunMetric(metric) ? 'run' : 'call')
  const detail = (isRunMetric(metric) && firstRunFailure(result)) || firstError(result)
  if (!Number.isFinite(value)) {
    const remedy = 'Raise timeoutMs, or budget a percentile that leaves room for them.'
    return unusable(
      `${label} cannot be judged: ${some} timed out at an unknown cost`,
      `${detail ?? ''}\n${remedy}`.trim(),
    )
  }
  const note = ` or worse (counting ${some} that did not finish)`
  const finding = against(label, value, bound, (n, extra) => formatBare(metric, n, extra), note)
  return { ...finding, detail, line: { metric, value: bound.value } }
}

function isUntimed(limit: Limit): boolean {
  if (limit.metric === 'errorRate' || limit.metric === 'goodput') return limit.metric === 'errorRate'
  return limit.metric === 'totals' ? limit.total === 'costUsd' : METRICS[limit.metric].nature === 'amount'
}

export const judgeLimit = (result: BenchmarkResult, limit: Limit): Finding => ({
  ...applyLimit(result, limit),
  ...(isUntimed(limit) && { untimed: 'other' }),
})

function applyLimit(result: BenchmarkResult, limit: Limit): Finding {
  if (limit.metric === 'errorRate') return judgeErrorRate(result, limit)
  if (limit.metric === 'totals') return judgeTotal(result, limit.total, limit)
  if (limit.metric === 'goodput') return judgeGoodput(result, limit, limit.limits)
  const { metric, stat } = limit
  const { label, meaning, nature } = METRICS[metric]
  const stats = result.stats[metric]
  const lacking = metricShortfall(result, metric)
  const value = stats?.[stat] ?? null
  if (lacking || !stats || value === null) return lacking ?? unusable(`${label} has no ${stat}`)

  const bare = (n: number, extra = 0) => formatBare(metric, n, extra)
  const timedBy = hasTwoClocks(metric) && result.conditions.timedBy[metric]
  const over = `Over ${count(stats.n, nounFor(metric))} it ran from ${bare(stats.min)} to ${bare(stats.max)}, with a spread of ${formatShare(stats.spread)}`
  const isRecorded =
    result.conditions.source === 'replay' && !result.conditions.pace && isRunMetric(metric) && nature === 'speed'
  const note = extremeNote(metric, stat, stats.n) + (isRecorded ? " (as recorded, and not today's)" : '')
  const finding: Finding =
    stat === 'spread'
      ? against(`spread of ${label}`, value, limit, formatShare)
      : {
          ...against(`${statLabel(stat)} ${label}`, value, limit, bare, note),
          line: { metric, value: limit.value },
        }
  const broken = finding.state === 'pass' && judgeUnfinished(result, metric, stat, limit)
  if (broken) return broken
  const about = [
    meaning && `Here ${label} is ${meaning}.`,
    stat === 'spread' && 'Spread is the standard deviation over the mean.',
    `${over}${timedBy ? `, timed by the ${timedBy}` : ''}.`,
  ]
  const place = finding.state === 'fail' && describePlace(result, metric, stat, value)
  return { ...finding, metric, detail: about.filter(Boolean).join(' '), ...(place && { place: plain(place) }) }
}
