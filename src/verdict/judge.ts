import { hasTwoClocks } from '../result/clocks.ts'
import { extremeNote, formatBare, formatShare, statLabel } from '../result/format.ts'
import { METRICS } from '../result/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { nounFor } from '../result/values.ts'
import { count, plain } from '../support/text.ts'
import type { Bound, Limit } from './budget.ts'
import { against, type Finding, unusable } from './finding.ts'
import { describePlace } from './places.ts'
import { firstError, metricShortfall, tooFewCalls } from './shortfall.ts'

function judgeErrorRate(result: BenchmarkResult, bound: Bound): Finding {
  const { errors, samples } = result
  const calls = samples.length + errors.length
  return (
    tooFewCalls(result, 'the error rate', calls) ?? {
      ...against('error rate', errors.length / calls, bound, formatShare, ` (${errors.length} of ${calls})`),
      detail: firstError(result),
    }
  )
}

export function judgeLimit(result: BenchmarkResult, limit: Limit): Finding {
  if (limit.metric === 'errorRate') return judgeErrorRate(result, limit)
  const { metric, stat } = limit
  const { label, meaning } = METRICS[metric]
  const stats = result.stats[metric]
  const lacking = metricShortfall(result, metric)
  const value = stats?.[stat] ?? null
  if (lacking || !stats || value === null) return lacking ?? unusable(`${label} has no ${stat}`)

  const bare = (n: number, extra = 0) => formatBare(metric, n, extra)
  const timedBy = hasTwoClocks(metric) && result.conditions.timedBy[metric]
  const over = `Over ${count(stats.n, nounFor(metric))} it ran from ${bare(stats.min)} to ${bare(stats.max)}, with a spread of ${formatShare(stats.spread)}`
  const finding: Finding =
    stat === 'spread'
      ? against(`spread of ${label}`, value, limit, formatShare)
      : {
          ...against(`${statLabel(stat)} ${label}`, value, limit, bare, extremeNote(metric, stat, stats.n)),
          line: { metric, value: limit.value },
        }
  const about = [
    meaning && `Here ${label} is ${meaning}.`,
    stat === 'spread' && 'Spread is the standard deviation over the mean.',
    `${over}${timedBy ? `, timed by the ${timedBy}` : ''}.`,
  ]
  const place = finding.state === 'fail' && describePlace(result, metric, stat, value)
  return { ...finding, metric, detail: about.filter(Boolean).join(' '), ...(place && { place: plain(place) }) }
}

export const meetsLimits = (result: BenchmarkResult, limits: Limit[]): boolean =>
  limits.every((limit) => judgeLimit(result, limit).state === 'pass')
