import { formatMetric, formatShare } from '../result/format.ts'
import { byMetric, isRunMetric, METRIC_NAMES, METRICS, type MetricName, readValues } from '../result/metrics.ts'
import { describeRunFailure } from '../result/run-result.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { countedSamples } from '../result/values.ts'
import { fail } from '../support/errors.ts'
import { type Share, share } from '../support/quantities.ts'
import { count } from '../support/text.ts'
import { refuseUndefined, strict, validate } from '../support/validate.ts'
import { type Bound, isWithin, listBounds, type Range, rangeSchema } from '../verdict/budget.ts'
import { against, type Finding } from '../verdict/finding.ts'
import {
  FEWEST_CALLS,
  firstError,
  firstRunFailure,
  metricShortfall,
  tooFewCalls,
  unjudgeableRuns,
} from '../verdict/shortfall.ts'

/** Limits that each single call must keep, or each run of an app. For `itlMs`, every gap of the call must. */
type CallLimits = { [M in MetricName]?: Range }

type MetricBound = Bound & { metric: MetricName }

/** The calls or runs that succeeded, each as the way to read its values. */
interface Population {
  noun: 'call' | 'run'
  members: ((metric: MetricName) => number[])[]
  total: number
  firstFailure: string | undefined
}

const NAME = 'toHaveGoodputAbove'

function readLimits(given: CallLimits): MetricBound[] {
  const ranges = validate(strict(byMetric(METRIC_NAMES, (metric) => rangeSchema(metric))), given, `${NAME}: the limits`)
  refuseUndefined(given, `${NAME}: the limits`)
  const limits = METRIC_NAMES.flatMap((metric) => listBounds(ranges[metric]).map((bound) => ({ metric, ...bound })))
  if (limits.length === 0) fail(`${NAME}: give at least one limit, as in ('95%', { ttftMs: { max: 400 } }).`)
  if (new Set(limits.map(({ metric }) => isRunMetric(metric))).size > 1)
    fail(`${NAME}: it counts either calls or runs, so give limits on the metrics of one of the two.`)
  return limits
}

function ofCalls(result: BenchmarkResult): Population {
  const members = countedSamples(result).map(
    (sample) => (metric: MetricName) => (isRunMetric(metric) ? [] : readValues(sample, metric)),
  )
  return { noun: 'call', members, total: members.length + result.errors.length, firstFailure: firstError(result) }
}

function ofRuns(result: BenchmarkResult): Population {
  const members = result.runs
    .filter((run) => !describeRunFailure(run))
    .map((run) => (metric: MetricName) => (isRunMetric(metric) ? [run[metric] ?? []].flat() : []))
  return { noun: 'run', members, total: result.runs.length, firstFailure: firstRunFailure(result) }
}

export function goodput(result: BenchmarkResult, least: Share, given: CallLimits): Finding[] {
  const bound: Bound = { side: 'min', value: validate(share, least, NAME), strict: true }
  const limits = readLimits(given)
  const metrics = limits.map(({ metric }) => metric)
  const { noun, members, total, firstFailure } = metrics.some(isRunMetric) ? ofRuns(result) : ofCalls(result)

  const having = (metric: MetricName) => members.filter((read) => read(metric).length > 0).length
  const unmeasured = metrics.find((metric) => having(metric) < Math.min(FEWEST_CALLS, members.length))
  const lacking =
    metrics
      .filter(isRunMetric)
      .map((metric) => unjudgeableRuns(result, metric))
      .find(Boolean) ??
    tooFewCalls(result, 'goodput', total) ??
    (unmeasured && metricShortfall(result, unmeasured))
  if (lacking) return [lacking]

  const keeps = (read: Population['members'][number], limit: MetricBound) => {
    const values = read(limit.metric)
    return values.length > 0 && values.every((value) => isWithin(value, limit))
  }
  const good = members.filter((read) => limits.every((limit) => keeps(read, limit))).length
  const worded = ({ metric, side, value }: MetricBound) =>
    `${METRICS[metric].label} ${side === 'min' ? '≥' : '≤'} ${formatMetric(metric, value)}`
  const misses = limits.map(
    (limit) => `${count(members.filter((read) => !keeps(read, limit)).length, noun)} missed ${worded(limit)}.`,
  )
  const note = ` (${good} of ${total} ${noun}s had ${limits.map(worded).join(', ')})`
  return [
    {
      ...against('goodput', good / total, bound, formatShare, note),
      metric: metrics[0],
      detail: [misses.join(' '), firstFailure].filter(Boolean).join('\n'),
    },
  ]
}
