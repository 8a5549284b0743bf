import * as v from 'valibot'
import { formatMetric, formatMs } from '../result/format.ts'
import { METRIC_NAMES, type MetricName } from '../result/metrics/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { median, type StatName } from '../stats/summary.ts'
import { asResult } from '../store/given.ts'
import { fail } from '../support/errors.ts'
import { type Fraction, fraction, type Time, time } from '../support/quantities.ts'
import { amount, choice, validate } from '../support/validate.ts'
import {
  type Bound,
  type Budget,
  type CallLimits,
  quantitySchema,
  readBudget,
  readCallLimits,
} from '../verdict/budgets/budget.ts'
import { against, type Finding, unusable } from '../verdict/budgets/finding.ts'
import { judgeGoodput } from '../verdict/budgets/goodput.ts'
import { judgeLimit } from '../verdict/budgets/judge.ts'
import { coldShortfall, metricShortfall } from '../verdict/budgets/shortfall.ts'
import { define } from './define.ts'

const above = (value: number): Bound => ({ side: 'min', value, strict: true })
const below = (value: number): Bound => ({ side: 'max', value, strict: true })

const named = <T extends Time = number>(
  name: string,
  metric: MetricName,
  stat: StatName,
  bound: (value: number) => Bound,
) =>
  define(name, asResult, (result, limit: T) => [
    judgeLimit(result, { metric, stat, ...bound(validate(quantitySchema(metric), limit, name)) }),
  ])

function coldLoad(result: BenchmarkResult, limit: Time): Finding {
  const bound = below(validate(time, limit, 'toHaveColdLoadBelow'))
  const { mode } = result.conditions
  const cold = result.samples.filter((sample) => sample.cold)
  if (cold.length === 0 && mode !== 'cold' && mode !== 'cold-then-warm') {
    return unusable('the cold load cannot be judged: no run loaded the model', "Use mode: 'cold' or 'cold-then-warm'.")
  }
  if (cold.length === 0 && result.errors.length === 0)
    return unusable('the cold load cannot be judged: no run paid for one', undefined, 'loadMs')
  const loads = cold.flatMap(({ loadMs }) => loadMs ?? [])
  return (
    coldShortfall(result, mode === 'cold' ? result.samples.length : cold.length, loads.length) ??
    against(
      'cold load',
      median(loads) ?? Number.NaN,
      bound,
      formatMs,
      loads.length > 1 ? ` (median of ${loads.length})` : ' (one run)',
    )
  )
}

function joulesPerToken(result: BenchmarkResult, limit: number): Finding {
  const bound = below(validate(amount, limit, 'toHaveJoulesPerTokenBelow'))
  return (
    metricShortfall(result, 'joulesPerToken') ??
    against('energy per token', result.totals.joulesPerToken ?? Number.NaN, bound, (value, extra) =>
      formatMetric('joulesPerToken', value, extra),
    )
  )
}

export const budgetMatchers = {
  /** Checks every inclusive limit of `{ [metric]: { [stat]: { min?, max? } } }`, and lists all the broken ones. */
  toMeetBudget: define('toMeetBudget', asResult, (result, budget: Budget) =>
    readBudget(budget, 'toMeetBudget').map((limit) => judgeLimit(result, limit)),
  ),
  /** The median generation speed is above the limit, in tokens per second. */
  toHaveMedianTokPerSecAbove: named('toHaveMedianTokPerSecAbove', 'tokPerSec', 'median', above),
  /** The median speed of prompt evaluation is above the limit, in tokens per second. */
  toHaveMedianPromptTokPerSecAbove: named('toHaveMedianPromptTokPerSecAbove', 'promptTokPerSec', 'median', above),
  /** The median time to the first token is below the limit. */
  toHaveMedianTtftBelow: named<Time>('toHaveMedianTtftBelow', 'ttftMs', 'median', below),
  /** The 95th percentile of the time to the first token is below the limit. */
  toHaveP95TtftBelow: named<Time>('toHaveP95TtftBelow', 'ttftMs', 'p95', below),
  /** The 95th percentile of a whole call's time is below the limit. */
  toHaveP95LatencyBelow: named<Time>('toHaveP95LatencyBelow', 'latencyMs', 'p95', below),
  /** The 99th percentile of the time between tokens is below the limit. */
  toHaveP99ItlBelow: named<Time>('toHaveP99ItlBelow', 'itlMs', 'p99', below),
  /** The mean cost of a call is below the limit, in USD. */
  toHaveCostPerCallBelow: named('toHaveCostPerCallBelow', 'costUsd', 'mean', below),
  /** The 95th percentile of an app's time to the first chunk of its answer is below the limit. */
  toHaveP95FirstByteBelow: named<Time>('toHaveP95FirstByteBelow', 'firstByteMs', 'p95', below),
  /** The 95th percentile of an app's run time, including reading what it returned, is below the limit. */
  toHaveP95RunTimeBelow: named<Time>('toHaveP95RunTimeBelow', 'runMs', 'p95', below),
  /** The mean cost of all the model calls in an app's run is below the limit, in USD. */
  toHaveCostPerRunBelow: named('toHaveCostPerRunBelow', 'runCostUsd', 'mean', below),
  /** The standard deviation divided by the mean is below the limit, for `tokPerSec` or the given metric. */
  toHaveSpreadBelow: define('toHaveSpreadBelow', asResult, (result, limit: Fraction, metric?: MetricName) => {
    const given = validate(
      v.object({ share: fraction, metric: v.optional(choice(METRIC_NAMES), 'tokPerSec') }),
      { share: limit, metric },
      'toHaveSpreadBelow',
    )
    return [judgeLimit(result, { metric: given.metric, stat: 'spread', ...below(given.share) })]
  }),
  /** The fraction of calls that failed is below the limit. */
  toHaveErrorRateBelow: define('toHaveErrorRateBelow', asResult, (result, limit: Fraction) => {
    const most = validate(fraction, limit, 'toHaveErrorRateBelow')
    if (most === 0)
      fail('toHaveErrorRateBelow: nothing is below 0. To allow no error, use toMeetBudget({ errorRate: { max: 0 } }).')
    return [judgeLimit(result, { metric: 'errorRate', ...below(most) })]
  }),
  /** The median load time of the cold runs is below the limit. One cold run is enough. */
  toHaveColdLoadBelow: define('toHaveColdLoadBelow', asResult, (result, limit: Time) => [coldLoad(result, limit)]),
  /** Total energy divided by total output tokens is below the limit, in joules. */
  toHaveJoulesPerTokenBelow: define('toHaveJoulesPerTokenBelow', asResult, (result, limit: number) => [
    joulesPerToken(result, limit),
  ]),
  /** The fraction of calls, or of an app's runs, that succeed and meet all of `limits` is above `least`. */
  toHaveGoodputAbove: define('toHaveGoodputAbove', asResult, (result, least: Fraction, limits: CallLimits) => [
    judgeGoodput(
      result,
      above(validate(fraction, least, 'toHaveGoodputAbove')),
      readCallLimits(limits, 'toHaveGoodputAbove'),
    ),
  ]),
}
