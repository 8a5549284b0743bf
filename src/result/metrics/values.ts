import { sum, summarise, summariseRepeats } from '../../stats/summary.ts'
import { runsInStats } from '../build/run-result.ts'
import type { BenchmarkResult, Mode, Sample } from '../types.ts'
import { byMetric, countValues, isRunMetric, METRIC_NAMES, METRICS, type MetricName, readValues } from './metrics.ts'
import { countGaps, MANY_GAPS, readGaps } from './packed-gaps.ts'

/** Whether a run is in the statistics. The cold run of `'cold-then-warm'` is reported separately. */
export const isCounted = (mode: Mode | null, run: number): boolean => mode !== 'cold-then-warm' || run > 1

export const countedSamples = ({ conditions, samples }: BenchmarkResult): Sample[] =>
  samples.filter(({ run }) => isCounted(conditions.mode, run))

/** The samples that should have a metric. The loser of a hedged request need have no speed, but it is still billed. */
export const samplesFor = (samples: Sample[], metric: MetricName): Sample[] =>
  METRICS[metric].nature === 'speed' ? samples.filter(({ superseded }) => !superseded) : samples

/** Every value of a metric. It uses a typed array, since a long measurement has tens of millions of gaps. */
export function poolValues(
  { samples, runs }: Pick<BenchmarkResult, 'samples' | 'runs'>,
  metric: MetricName,
): Float64Array {
  if (isRunMetric(metric)) return Float64Array.from(runsInStats({ runs }).flatMap((run) => run[metric] ?? []))
  const values = new Float64Array(samples.reduce((n, sample) => n + countValues(sample, metric), 0))
  let filled = 0
  for (const sample of samples) for (const value of readValues(sample, metric)) values[filled++] = value
  return values
}

function* eachGaps(samples: readonly Sample[]) {
  for (const sample of samples) yield readGaps(sample)
}

export function summariseMetrics(measured: Pick<BenchmarkResult, 'samples' | 'runs'>): BenchmarkResult['stats'] {
  const { samples } = measured
  const areMany = sum(samples.map(countGaps)) > MANY_GAPS
  return byMetric(METRIC_NAMES, (metric) =>
    metric === 'itlMs' && areMany ? summariseRepeats(eachGaps(samples)) : summarise(poolValues(measured, metric)),
  )
}

/** What one value of the metric describes: a run, a call or a gap. */
export function nounFor(metric: MetricName): string {
  if (isRunMetric(metric)) return 'run'
  return metric === 'itlMs' ? 'gap' : 'call'
}

/** Whether a streamed call has no gaps between chunks. */
export const lacksGaps = (sample: Sample): boolean => sample.clientTtftMs !== null && countGaps(sample) === 0

/** Whether so much output arrived at once that the client rate or the gaps are missing. */
export const cameInBurst = (sample: Sample): boolean =>
  sample.rateDoubt === 'buffered' ||
  (lacksGaps(sample) && (sample.outputTokens ?? 0) - (sample.reasoningTokens ?? 0) > 2)
