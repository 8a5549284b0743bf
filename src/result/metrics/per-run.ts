// An app's run can have several calls, but comparisons and baselines need one value for each run.

import { coveredMs, type Span } from '../../stats/spans.ts'
import { sum } from '../../stats/summary.ts'
import { roundMs } from '../../support/round-ms.ts'
import { describeRunFailure } from '../build/run-result.ts'
import { findAnswer } from '../timeline.ts'
import type { BenchmarkResult, Conditions, Sample } from '../types.ts'
import { CALL_ROWS, type CallRow } from './call-metrics.ts'
import { chooseClocks, hasTwoClocks, onClock } from './clocks.ts'
import { type CallMetric, type ComparedMetric, isRunMetric } from './metrics.ts'
import { samplesFor } from './values.ts'

interface RunSamples {
  samples: Sample[]
  /** Absent if the order of the calls is unknown, as in old recordings. */
  answer?: Sample
}

/** An interrupted result may lack some runs before its last. */
const countRuns = ({ conditions, runs }: BenchmarkResult) => Math.max(conditions.runs, runs.at(-1)?.run ?? 0)

/** One group for each run, in order; `undefined` if the run or one of its calls failed, or it hit the app's cache. */
function groupByRun(result: BenchmarkResult): (RunSamples | undefined)[] {
  const { samples, errors, runs } = result
  const groups: (RunSamples | undefined)[] = Array.from({ length: countRuns(result) }, () => ({ samples: [] }))
  for (const sample of samples) groups[sample.run - 1]?.samples.push(sample)
  for (const { run, timeline } of runs) {
    const group = groups[run - 1]
    const answered = timeline.filter(({ sampled, error }) => sampled && !error)
    const answer = findAnswer(answered)
    if (group && answer) group.answer = group.samples[answered.indexOf(answer)]
  }
  for (const { run } of [...errors, ...runs.filter(({ error, cached }) => error || cached)]) groups[run - 1] = undefined
  return groups
}

/** Total tokens over total time. */
const overallRate = (rates: number[], tokens: number[]) =>
  sum(tokens) / sum(rates.map((rate, i) => (tokens[i] ?? 1) / rate))

/** If the order of the calls is unknown, they are assumed to be sequential. */
function combineCalls({ samples: all, answer }: RunSamples, metric: CallMetric): number | null {
  const samples = samplesFor(all, metric)
  const { combine, unit } = CALL_ROWS[metric]
  if (samples.length <= 1) return samples[0]?.[metric] ?? null
  if (combine === 'answer' && (answer || unit === 'ms')) return (answer ?? samples[0])?.[metric] ?? null
  // A secondary call with an empty answer has no latency, but it was still in flight.
  const whileInFlight = (sample: Sample) =>
    combine === 'in-flight' && answer && sample !== answer ? sample.wallMs : null
  const values = samples.flatMap((sample) => sample[metric] ?? whileInFlight(sample) ?? [])
  if (values.length < samples.length) return null
  if (combine === 'in-flight' && answer)
    return roundMs(coveredMs(samples.map(({ startMs }, i): Span => [startMs ?? 0, (startMs ?? 0) + (values[i] ?? 0)])))
  if (combine === 'sum' || combine === 'in-flight') return sum(values)
  const tokens = samples.map((sample) => (combine === 'prompt-rate' ? sample.promptTokens : sample.outputTokens) ?? 1)
  if (combine === 'per-output-token') return sum(values.map((value, i) => value * (tokens[i] ?? 1))) / sum(tokens)
  return overallRate(values, tokens)
}

/** Under load, a call can arrive in one burst by chance, so a minority of calls may lack the metric. */
function averageCalls({ samples }: RunSamples, metric: CallMetric): number | null {
  const values = samples.flatMap((sample) => sample[metric] ?? [])
  return values.length > samples.length / 2 ? sum(values) / values.length : null
}

/** Chooses the clocks from the answer calls alone, ignoring other steps such as a classifier. */
export function answerClocks(result: BenchmarkResult): Conditions['timedBy'] {
  if (result.runs.length === 0) return result.conditions.timedBy
  return chooseClocks(groupByRun(result).flatMap((group) => group?.answer ?? []))
}

/** One value for each run, in order; `null` where the run failed or lacks it. */
export function valuesPerRun(result: BenchmarkResult, metric: ComparedMetric): (number | null)[] {
  if (isRunMetric(metric)) {
    const values = Array<number | null>(countRuns(result)).fill(null)
    for (const run of result.runs) if (!run.cached && !describeRunFailure(run)) values[run.run - 1] = run[metric]
    return values
  }
  const { ofRun }: CallRow = CALL_ROWS[metric]
  if (ofRun && result.runs.some((run) => run[ofRun] !== null)) return valuesPerRun(result, ofRun)
  const source = hasTwoClocks(metric) ? onClock(metric, answerClocks(result)[metric]) : metric
  // A benchmark's run has several calls only if it is a concurrent batch.
  const { callsPerRun, concurrency } = result.conditions
  const combine = callsPerRun === null && (concurrency ?? 1) > 1 ? averageCalls : combineCalls
  return groupByRun(result).map((group) => (group ? combine(group, source) : null))
}
