// Finds the likeliest cause of a failure, among those that can affect the failed metric.

import { CALL_ROWS } from '../../result/metrics/call-metrics.ts'
import { countValues, isRunMetric, METRICS, type MetricName, type SampleMetric } from '../../result/metrics/metrics.ts'
import { countedSamples, lacksGaps } from '../../result/metrics/values.ts'
import type { BenchmarkResult, Sample } from '../../result/types.ts'
import type { WarningCode } from '../../result/warnings/codes.ts'
import { describeRegimes } from '../../result/warnings/regimes.ts'
import { includesWaiting } from '../baselines/busier.ts'
import type { Finding } from './finding.ts'

interface Cause {
  code: string
  message: string
}

const needsCounts = (metric: SampleMetric) => METRICS[metric].unit !== 'ms' && METRICS[metric].unit !== 'J'

const needsGaps = (metric: SampleMetric) => metric === 'itlMs' || metric === 'tokPerSec' || metric === 'clientTokPerSec'

const needsStream = (metric: SampleMetric) =>
  needsGaps(metric) || (CALL_ROWS[metric].combine === 'answer' && !METRICS[metric].serverAccount)

/** Looks only at the calls that lack the metric. */
function explainMissing(result: BenchmarkResult, metric: SampleMetric): Cause | undefined {
  const lacking = result.samples.filter((sample) => countValues(sample, metric) === 0)
  const unstreamed = lacking.filter(({ clientTtftMs, latencyMs }) => clientTtftMs === null && latencyMs !== null)
  if (needsStream(metric) && unstreamed.length > 0) {
    const steps = [...new Set(unstreamed.flatMap(({ step }) => step ?? []))]
    const remedy =
      unstreamed.length < result.samples.length ? ' Judge the others with select(result, { streamed: true }).' : ''
    return {
      code: 'not-streamed',
      message: `The answer ${steps.length > 0 ? `of ${steps.join(', ')} ` : ''}was not streamed.${remedy}`,
    }
  }
  const isEmpty = ({ outputTokens, latencyMs }: Sample) =>
    latencyMs === null && outputTokens !== null && outputTokens <= 1
  const explains: Partial<Record<WarningCode, boolean>> = {
    'buffered-stream':
      needsGaps(metric) && lacking.some((sample) => sample.rateDoubt === 'buffered' || lacksGaps(sample)),
    'unstreamed-tokens': needsGaps(metric) && lacking.some(({ rateDoubt }) => rateDoubt === 'unstreamed-tokens'),
    'no-token-counts': needsCounts(metric) && lacking.some(({ outputTokens }) => outputTokens === null),
    'short-output':
      needsStream(metric) &&
      lacking.some((sample) => (needsGaps(metric) && sample.outputTokens === 1) || isEmpty(sample)),
    'not-cold': metric === 'loadMs',
  }
  return result.warnings.find(({ code }) => explains[code])
}

function explainValue(result: BenchmarkResult, metric: MetricName): Cause | undefined {
  const { causes } = METRICS[metric]
  // The result's own warning may be about another metric, so check this one.
  const regimes =
    !isRunMetric(metric) &&
    metric !== 'itlMs' &&
    causes.includes('two-regimes') &&
    describeRegimes(countedSamples(result), metric, result.conditions)
  if (regimes) return { code: 'two-regimes', message: regimes }
  const own = [...result.notices, ...result.warnings].find(
    ({ code }) => code !== 'two-regimes' && causes.includes(code),
  )
  return own ?? result.notices.find(({ code }) => code === 'busy-machine' && includesWaiting(metric))
}

/** The cause of the first failed finding that has one. */
export function findCause(result: BenchmarkResult, failed: readonly Finding[]): Cause | undefined {
  for (const { metric, unusable } of failed) {
    const unread =
      metric && unusable && METRICS[metric].isWork && result.warnings.find(({ code }) => code === 'no-server-cpu')
    if (unread) return unread
    if (!metric || (unusable && isRunMetric(metric))) continue
    const cause = unusable && !isRunMetric(metric) ? explainMissing(result, metric) : explainValue(result, metric)
    if (cause) return cause
  }
  return undefined
}
