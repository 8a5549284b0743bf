import * as v from 'valibot'
import { formatMetric, formatMs } from '../result/format.ts'
import { METRIC_NAMES, type MetricName } from '../result/metrics/metrics.ts'
import { countedSamples } from '../result/metrics/values.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { median, type StatName } from '../stats/summary.ts'
import { asResult } from '../store/given.ts'
import { fail } from '../support/errors.ts'
import { type Share, share, type Time, time } from '../support/quantities.ts'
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
import { callsWith, coldShortfall, shortfall } from '../verdict/budgets/shortfall.ts'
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
  const samples = countedSamples(result)
  return (
    shortfall(result, 'joulesPerToken', samples, callsWith(samples, 'joulesPerToken')) ??
    against('energy per token', result.totals.joulesPerToken ?? Number.NaN, bound, (value, extra) =>
      formatMetric('joulesPerToken', value, extra),
    )
  )
}

export const budgetMatchers = {
  /** Every limit of `{ [metric]: { [stat]: { min?, max? } } }`, inclusive. A failure lists all that are broken. */
  toMeetBudget: define('toMeetBudget', asResult, (result, budget: Budget) =>
    readBudget(budget, 'toMeetBudget').map((limit) => judgeLimit(result, limit)),
  ),
  toHaveMedianTokPerSecAbove: named('toHaveMedianTokPerSecAbove', 'tokPerSec', 'median', above),
  toHaveMedianPromptTokPerSecAbove: named('toHaveMedianPromptTokPerSecAbove', 'promptTokPerSec', 'median', above),
  toHaveMedianTtftBelow: named<Time>('toHaveMedianTtftBelow', 'ttftMs', 'median', below),
  toHaveP95TtftBelow: named<Time>('toHaveP95TtftBelow', 'ttftMs', 'p95', below),
  toHaveP95LatencyBelow: named<Time>('toHaveP95LatencyBelow', 'latencyMs', 'p95', below),
  toHaveP99ItlBelow: named<Time>('toHaveP99ItlBelow', 'itlMs', 'p99', below),
  /** The mean cost of a call, in USD. */
  toHaveCostPerCallBelow: named('toHaveCostPerCallBelow', 'costUsd', 'mean', below),
  /** For an app: to the first chunk that can hold the answer. */
  toHaveP95FirstByteBelow: named<Time>('toHaveP95FirstByteBelow', 'firstByteMs', 'p95', below),
  /** For an app: from the function's start to the end of what it returned. */
  toHaveP95RunTimeBelow: named<Time>('toHaveP95RunTimeBelow', 'runMs', 'p95', below),
  /** For an app: the mean cost of all the model calls of a run, in USD. */
  toHaveCostPerRunBelow: named('toHaveCostPerRunBelow', 'runCostUsd', 'mean', below),
  /** The standard deviation over the mean, of `tokPerSec` unless another metric is named. */
  toHaveSpreadBelow: define('toHaveSpreadBelow', asResult, (result, limit: Share, metric?: MetricName) => {
    const given = validate(
      v.object({ share, metric: v.optional(choice(METRIC_NAMES), 'tokPerSec') }),
      { share: limit, metric },
      'toHaveSpreadBelow',
    )
    return [judgeLimit(result, { metric: given.metric, stat: 'spread', ...below(given.share) })]
  }),
  toHaveErrorRateBelow: define('toHaveErrorRateBelow', asResult, (result, limit: Share) => {
    const most = validate(share, limit, 'toHaveErrorRateBelow')
    if (most === 0)
      fail('toHaveErrorRateBelow: nothing is below 0. To allow no error, use toMeetBudget({ errorRate: { max: 0 } }).')
    return [judgeLimit(result, { metric: 'errorRate', ...below(most) })]
  }),
  /** The median load time of the cold runs. One is enough. */
  toHaveColdLoadBelow: define('toHaveColdLoadBelow', asResult, (result, limit: Time) => [coldLoad(result, limit)]),
  /** Total energy over total output tokens. */
  toHaveJoulesPerTokenBelow: define('toHaveJoulesPerTokenBelow', asResult, (result, limit: number) => [
    joulesPerToken(result, limit),
  ]),
  /** The share of all calls, or of an app's runs, failed ones included, that keep every one of the limits. */
  toHaveGoodputAbove: define('toHaveGoodputAbove', asResult, (result, least: Share, limits: CallLimits) => [
    judgeGoodput(
      result,
      above(validate(share, least, 'toHaveGoodputAbove')),
      readCallLimits(limits, 'toHaveGoodputAbove'),
    ),
  ]),
}
