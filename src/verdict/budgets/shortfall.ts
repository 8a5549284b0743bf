// Checks that there is enough data to judge. Each function returns a failed finding, or `undefined` if there is enough.

import { describeRunFailure } from '../../result/build/run-result.ts'
import { formatShare } from '../../result/format.ts'
import {
  type ComparedMetric,
  countValues,
  isRunMetric,
  METRICS,
  type MetricName,
  type SampleMetric,
} from '../../result/metrics/metrics.ts'
import { valuesPerRun } from '../../result/metrics/per-run.ts'
import { countedSamples, nounFor, samplesFor } from '../../result/metrics/values.ts'
import type { BenchmarkResult, RunResult } from '../../result/types.ts'
import { count, plain } from '../../support/text.ts'
import { type Finding, unusable } from './finding.ts'

export const FEWEST_CALLS = 3

export function firstError({ errors: [first] }: BenchmarkResult): string | undefined {
  return first && `The first failure was in run ${first.run} (${first.kind}): ${plain(first.message)}`
}

export const describeCacheHits = ({ warnings }: Pick<BenchmarkResult, 'warnings'>): string | undefined =>
  warnings.find(({ code }) => code === 'app-cached')?.message

const describeEdits = ({ notices }: BenchmarkResult) => notices.find(({ code }) => code === 'edited-calls')?.message

export const INTERRUPTED = 'the measurement was interrupted, so it is only a part'

interface Tally {
  noun: 'call' | 'run'
  total: number
  failed: number
  lacking: number
  /** How many have the metric. @default total - failed - lacking */
  having?: number
  why: (string | false | undefined)[]
  fewest?: number
}

function tally(
  { conditions }: BenchmarkResult,
  metric: MetricName,
  { noun, total, failed, lacking, having = total - failed - lacking, why, fewest = FEWEST_CALLS }: Tally,
) {
  const refused = `${METRICS[metric].label} cannot be judged`
  const reasons = why.filter(Boolean).join('\n')
  if (conditions.partial) return unusable(`${refused}: ${INTERRUPTED}`)
  if (having < fewest) {
    const remedy = `Use at least ${fewest} runs${conditions.mode === 'cold-then-warm' ? ' after the cold one' : ''}.`
    return unusable(
      `${refused}: ${having} of ${count(total, noun)} measured it, and a budget needs ${fewest}`,
      reasons || remedy,
      metric,
    )
  }
  if ((failed + lacking) / total <= conditions.maxErrorRate) return undefined
  const what = [failed > 0 && `${failed} failed`, lacking > 0 && `${lacking} did not measure it`].filter(Boolean)
  return unusable(
    `${refused}: of ${count(total, noun)}, ${what.join(' and ')}`,
    `${reasons}\nmaxErrorRate allows ${formatShare(conditions.maxErrorRate)}; raise it to tolerate some.`,
    metric,
  )
}

function callShortfall(result: BenchmarkResult, metric: SampleMetric): Finding | undefined {
  const expected = samplesFor(countedSamples(result), metric)
  const { label, needs } = METRICS[metric]
  const failed = result.errors.length
  const lacking = expected.filter((sample) => countValues(sample, metric) === 0).length
  const why = [firstError(result), lacking > 0 && (describeEdits(result) ?? `To have ${label}, a call needs ${needs}.`)]
  return tally(result, metric, { noun: 'call', total: expected.length + failed, failed, lacking, why })
}

/** `having` of the `expected` cold calls have a load time. One is enough. The error rate is taken over all calls. */
export function coldShortfall(result: BenchmarkResult, expected: number, having: number): Finding | undefined {
  const { samples, errors } = result
  const lacking = expected - having
  const why = [firstError(result), lacking > 0 && `To have a load time, a call needs ${METRICS.loadMs.needs}.`]
  const total = samples.length + errors.length
  return tally(result, 'loadMs', { noun: 'call', total, failed: errors.length, lacking, having, why, fewest: 1 })
}

/** For the matchers that count failed calls themselves. */
export function tooFewCalls(result: BenchmarkResult, label: string, calls: number): Finding | undefined {
  if (result.conditions.partial) return unusable(`${label} cannot be judged: ${INTERRUPTED}`)
  if (result.runs.some(({ timeline }) => timeline.some(({ edited }) => edited)))
    return unusable(`${label} cannot be judged: some calls were never sent to a server`, describeEdits(result))
  return calls < FEWEST_CALLS
    ? unusable(`${label} cannot be judged on ${count(calls, 'call')}`, `Use at least ${FEWEST_CALLS} runs.`)
    : undefined
}

/** The reason why some runs lack a metric, where the result shows it. */
function explainLacking(result: BenchmarkResult, metric: MetricName): string {
  const { label, needs, madeOf = [], unit } = METRICS[metric]
  const unread = unit === 'ms' && isRunMetric(metric) && result.notices.find(({ code }) => code === 'unread-stream')
  if (unread) return unread.message
  const part = madeOf.find(
    (ingredient) => ingredient === 'costUsd' || ingredient === 'promptTokens' || ingredient === 'outputTokens',
  )
  const calls = result.runs.flatMap(({ timeline }) => timeline).filter((call) => part && call[part] === null)
  const without = [...new Set(calls.map(({ step, model }) => (step === model ? step : `${step} (${model})`)))]
  const rule = `To have ${label}, a ${nounFor(metric)} needs ${needs}.`
  return plain(without.length > 0 ? `${rule} It is missing for ${without.slice(0, 5).join(', ')}.` : rule)
}

export function firstRunFailure({ runs }: BenchmarkResult): string | undefined {
  const run = runs.find(describeRunFailure)
  return run && plain(`The first failure was in run ${run.run}. ${describeRunFailure(run)}`)
}

/** `maxErrorRate` does not apply to unseen calls, since any of them could be the most expensive of its run. */
export function unjudgeableRuns(result: BenchmarkResult, metric: MetricName): Finding | undefined {
  const { label } = METRICS[metric]
  if (result.conditions.partial) return unusable(`${label} cannot be judged: ${INTERRUPTED}`)
  if (result.runs.length === 0) {
    const remedy =
      result.conditions.callsPerRun === null
        ? 'Measure a function, with observe() or compare().'
        : 'Measure or record it again.'
    return unusable(`${label} cannot be judged: the result has no runs of an app's function`, remedy, metric)
  }
  const unseen = result.warnings.find(({ code }) => code === 'unseen-calls')
  if (unseen && isRunMetric(metric) && result.runs.some((run) => run.unseen.length > 0 && run[metric] === null))
    return unusable(`${label} cannot be judged: it has the warning unseen-calls`, plain(unseen.message), metric)
  return undefined
}

/** Like `callShortfall`, for an app's runs. For a call metric, it skips runs that made no generation call. */
export function runShortfall(result: BenchmarkResult, metric: ComparedMetric): Finding | undefined {
  const refusal = unjudgeableRuns(result, metric)
  if (refusal) return refusal
  const values = valuesPerRun(result, metric)
  const expected = result.runs.filter(
    ({ timeline, cached }) => !cached && (isRunMetric(metric) || timeline.some(({ sampled }) => sampled)),
  )
  const without = expected.filter(({ run }) => values[run - 1] === null)
  const hasFailed = (run: RunResult) =>
    describeRunFailure(run) || (!isRunMetric(metric) && run.timeline.some(({ error }) => error))
  const failed = without.filter(hasFailed).length
  const lacking = without.length - failed
  const why = [
    failed > 0 && (firstRunFailure(result) ?? firstError(result)),
    lacking > 0 && (describeEdits(result) ?? explainLacking(result, metric)),
    describeCacheHits(result),
  ]
  return tally(result, metric, { noun: 'run', total: expected.length, failed, lacking, why })
}

/** Counts runs for a run metric, and calls for a call metric. */
export const metricShortfall = (result: BenchmarkResult, metric: MetricName): Finding | undefined =>
  isRunMetric(metric) ? runShortfall(result, metric) : callShortfall(result, metric)

/** An app's requests are exact, so one successful run is enough. */
export function shapeShortfall(result: BenchmarkResult): Finding | undefined {
  const { runs, shape } = result
  const failed = runs.filter(describeRunFailure).length
  const why = [firstRunFailure(result)]
  const refusal =
    unjudgeableRuns(result, 'calls') ??
    tally(result, 'calls', { noun: 'run', total: runs.length, failed, lacking: 0, why, fewest: 1 })
  if (refusal || shape) return refusal
  return unusable(
    'the calls cannot be judged: the result does not say what they asked for',
    'Pass the result of observe(), and not a selection from it.',
  )
}
