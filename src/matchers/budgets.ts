import * as v from 'valibot'
import { countedSamples } from '../result/build.ts'
import { formatMetric, formatMs, formatShare } from '../result/format.ts'
import { byMetric, METRIC_NAMES, METRICS, type MetricName, readValues } from '../result/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { median, type StatName } from '../stats/summary.ts'
import { asResult } from '../store/given.ts'
import { fail } from '../support/errors.ts'
import { type Share, share, type Time, time } from '../support/quantities.ts'
import { count } from '../support/text.ts'
import { amount, choice, strict, validate } from '../support/validate.ts'
import {
  type Bound,
  type Budget,
  isWithin,
  listBounds,
  quantitySchema,
  type Range,
  rangeSchema,
  readBudget,
} from '../verdict/budget.ts'
import {
  against,
  callsWith,
  FEWEST_CALLS,
  type Finding,
  firstError,
  judgeLimit,
  shortfall,
  tooFewCalls,
  unusable,
} from '../verdict/judge.ts'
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
    shortfall(result, 'loadMs', mode === 'cold' ? result.samples : cold, loads.length, 1) ??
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

/** Limits that each single call must keep. For `itlMs`, every gap of the call must. */
type CallLimits = { [M in MetricName]?: Range }

function goodput(result: BenchmarkResult, least: Share, perCall: CallLimits): Finding[] {
  const name = 'toHaveGoodputAbove'
  const bound = above(validate(share, least, name))
  const ranges = validate(
    strict(byMetric(METRIC_NAMES, (metric) => rangeSchema(metric))),
    perCall,
    `${name}: the limits`,
  )
  const limits = METRIC_NAMES.flatMap((metric) => listBounds(ranges[metric]).map((limit) => ({ metric, ...limit })))
  if (limits.length === 0) fail(`${name}: give at least one limit, as in ('95%', { ttftMs: { max: 400 } }).`)

  const samples = countedSamples(result)
  const calls = samples.length + result.errors.length
  const unmeasured = limits.find(({ metric }) => callsWith(samples, metric) < Math.min(FEWEST_CALLS, samples.length))
  const lacking =
    tooFewCalls(result, 'goodput', calls) ??
    (unmeasured && shortfall(result, unmeasured.metric, samples, callsWith(samples, unmeasured.metric)))
  if (lacking) return [lacking]

  const keeps = (limit: (typeof limits)[number]) => (sample: (typeof samples)[number]) => {
    const values = readValues(sample, limit.metric)
    return values.length > 0 && values.every((value) => isWithin(value, limit))
  }
  const good = samples.filter((sample) => limits.every((limit) => keeps(limit)(sample))).length
  const worded = limits.map(
    ({ metric, side, value }) =>
      `${METRICS[metric].label} ${side === 'min' ? '≥' : '≤'} ${formatMetric(metric, value)}`,
  )
  const misses = limits.map(
    (limit, i) => `${count(samples.length - samples.filter(keeps(limit)).length, 'call')} missed ${worded[i]}.`,
  )
  return [
    {
      ...against('goodput', good / calls, bound, formatShare, ` (${good} of ${calls} calls had ${worded.join(', ')})`),
      metric: limits[0]?.metric,
      detail: [misses.join(' '), firstError(result)].filter(Boolean).join('\n'),
    },
  ]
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
  /** The share of all calls, failed ones included, that keep every one of the limits. */
  toHaveGoodputAbove: define('toHaveGoodputAbove', asResult, goodput),
}
