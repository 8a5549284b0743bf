import { QUEUED } from '../../protocol/answer.ts'
import { splitChoices } from '../../protocol/finish-answer.ts'
import type { CallFacts } from './call-facts.ts'
import { CALL_ROWS } from './call-metrics.ts'
import { clientRate, type RateDoubt, unsizedRate } from './client-rate.ts'
import type { Metric } from './metric.ts'
import { countGaps, readGaps } from './packed-gaps.ts'
import { RUN_ROWS } from './run-metrics.ts'

/** A metric with one value for each call. `itlMs` has many: they are the sample's `gapsMs`. */
export type CallMetric = Exclude<SampleMetric, 'itlMs'>
export type SampleMetric = keyof typeof CALL_ROWS
export type RunMetric = keyof typeof RUN_ROWS
export type MetricName = SampleMetric | RunMetric
/** A metric that has one value for each run, or can be combined into one. */
export type ComparedMetric = CallMetric | RunMetric

export const METRICS: Record<MetricName, Metric> = { ...CALL_ROWS, ...RUN_ROWS }

export const METRIC_NAMES = Object.keys(METRICS) as MetricName[]
const SAMPLE_METRICS = Object.keys(CALL_ROWS) as SampleMetric[]
export const RUN_METRICS = Object.keys(RUN_ROWS) as RunMetric[]
export const CALL_METRICS = SAMPLE_METRICS.filter((name) => name !== 'itlMs')

export const isRunMetric = (metric: MetricName): metric is RunMetric => Object.hasOwn(RUN_ROWS, metric)

export const isMetric = (name: string): name is MetricName => Object.hasOwn(METRICS, name)

export const moreIsBetter = (metric: MetricName): boolean => METRICS[metric].better === 'higher'

export const byMetric = <M extends MetricName, T>(metrics: readonly M[], make: (metric: M) => T): Record<M, T> =>
  Object.fromEntries(metrics.map((metric) => [metric, make(metric)])) as Record<M, T>

// Unlike `Record`, a mapped type keeps each row's doc comment for tooltips.
type MetricValues<Rows> = { [M in keyof Rows]: number | null }
export type RunMetricValues = MetricValues<typeof RUN_ROWS>

/** What one call measured. Whatever was not measured is `null`. */
export interface Metrics extends Omit<MetricValues<typeof CALL_ROWS>, 'itlMs'> {
  /** The times between consecutive chunks of output. */
  gapsMs: number[]
  /** The finish reason that the server sent, or `'abandoned'` if an observed app cancelled the call. */
  finishReason: string | null
  /** Whether the token limit ended the answer. */
  cut: boolean
  /** Why the call has no client rate, although it was streamed and has token counts. */
  rateDoubt?: RateDoubt
}

export function readValues(sample: Metrics, metric: SampleMetric): number[] {
  if (metric === 'itlMs') return readGaps(sample)
  const value = sample[metric] ?? null
  return value === null ? [] : [value]
}

export const countValues = (sample: Metrics, metric: SampleMetric): number =>
  metric === 'itlMs' ? countGaps(sample) : readValues(sample, metric).length

const WAS_CUT =
  /^(length|model_length|max_(output_)?tokens|model_context_window_exceeded|(requires_)?continuation|incomplete|budget_exceeded)$/i

/** The metrics of one call. `buildResult` later puts `tokPerSec` and `ttftMs` on one clock for all calls. */
export function measureCall(facts: CallFacts): Metrics {
  const { answer, clock, maxTokens, unsized } = facts
  const { done, finishReason, outputTokens, outputs } = answer
  const call = { ...facts, clientRate: clock?.streamed ? (unsized ? unsizedRate : clientRate)(answer) : null }
  const cap = (maxTokens || Infinity) * Math.max(1, splitChoices(outputs).length)
  const values = byMetric(CALL_METRICS, (metric) => CALL_ROWS[metric].formula(call))
  // With a spread, V8 would give each call's object its own hidden class, which costs 800 bytes.
  return Object.assign(values, {
    gapsMs: CALL_ROWS.itlMs.formula(call),
    finishReason: done || finishReason === QUEUED ? finishReason : 'abandoned',
    cut: WAS_CUT.test(finishReason ?? '') || (outputTokens ?? 0) >= cap,
    ...(typeof call.clientRate === 'string' && { rateDoubt: call.clientRate }),
  })
}
