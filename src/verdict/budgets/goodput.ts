import { describeRunFailure } from '../../result/build/run-result.ts'
import { formatMetric, formatShare } from '../../result/format.ts'
import { isRunMetric, METRICS, type MetricName, readValues } from '../../result/metrics/metrics.ts'
import { countedSamples } from '../../result/metrics/values.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import { count } from '../../support/text.ts'
import { type Bound, isWithin, type MetricBound } from './budget.ts'
import { against, type Finding } from './finding.ts'
import {
  FEWEST_CALLS,
  firstError,
  firstRunFailure,
  metricShortfall,
  tooFewCalls,
  unjudgeableRuns,
} from './shortfall.ts'

/** The calls or the runs to judge. Each successful one is a function that returns its values for a metric. */
interface Population {
  noun: 'call' | 'run'
  members: ((metric: MetricName) => number[])[]
  total: number
  firstFailure: string | undefined
}

function ofCalls(result: BenchmarkResult): Population {
  const members = countedSamples(result)
    .filter(({ superseded }) => !superseded)
    .map((sample) => (metric: MetricName) => (isRunMetric(metric) ? [] : readValues(sample, metric)))
  return { noun: 'call', members, total: members.length + result.errors.length, firstFailure: firstError(result) }
}

function ofRuns(result: BenchmarkResult): Population {
  const runs = result.runs.filter(({ cached }) => !cached)
  const members = runs
    .filter((run) => !describeRunFailure(run))
    .map((run) => (metric: MetricName) => (isRunMetric(metric) ? [run[metric] ?? []].flat() : []))
  return { noun: 'run', members, total: runs.length, firstFailure: firstRunFailure(result) }
}

export function judgeGoodput(result: BenchmarkResult, bound: Bound, limits: MetricBound[]): Finding {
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
  if (lacking) return lacking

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
  // Good calls do not make up for a run that failed, as by returning an error page.
  const runs = ofRuns(result)
  if (runs.members.length / runs.total < good / total) {
    const note = ` (${runs.members.length} of ${count(runs.total, 'run')} succeeded)`
    const finding = against('goodput', runs.members.length / runs.total, bound, formatShare, note)
    return { ...finding, detail: runs.firstFailure }
  }
  const note = ` (${good} of ${total} ${noun}s had ${limits.map(worded).join(', ')})`
  return {
    ...against('goodput', good / total, bound, formatShare, note),
    metric: metrics[0],
    detail: [misses.join(' '), firstFailure].filter(Boolean).join('\n'),
  }
}
