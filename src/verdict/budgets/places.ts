// For a broken budget, names the steps of an app's run that used the time, tokens or money.

import { findRunAt, hasSeveralSteps } from '../../result/build/run-result.ts'
import { formatBare, formatMetric, formatMs } from '../../result/format.ts'
import {
  isRunMetric,
  METRICS,
  type MetricName,
  type RunMetric,
  type SampleMetric,
} from '../../result/metrics/metrics.ts'
import { poolValues } from '../../result/metrics/values.ts'
import { answeredMs, criticalPath, describeGap, findAnswer, lengthMs, longestChain } from '../../result/timeline.ts'
import type { BenchmarkResult, RunResult } from '../../result/types.ts'
import { type StatName, sum, summarise } from '../../stats/summary.ts'
import { firstByteDelayMs } from '../../steps/run-profile.ts'
import { clip } from '../../support/text.ts'
import { badness } from '../comparisons/worsening.ts'

const MOST_PARTS = 4
/** A part smaller than this fraction of the whole is not named. */
const NOTABLE_SHARE = 0.05

/** Adds up the parts that share a name, and lists the largest. */
function listLargest(parts: [name: string, amount: number][], format: (amount: number) => string): string {
  const totals = new Map<string, number>()
  for (const [name, amount] of parts) totals.set(name, (totals.get(name) ?? 0) + amount)
  const whole = sum([...totals.values()])
  return [...totals]
    .filter(([, amount]) => amount > NOTABLE_SHARE * whole)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_PARTS)
    .map(([name, amount]) => `${name} ${format(amount)}`)
    .join(', ')
}

function describeFirstByteDelay(run: RunResult): string | undefined {
  const answer = findAnswer(run.timeline)
  if (!answer || (run.firstByteMs ?? 0) < answeredMs(answer)) return undefined
  if (!answer.streamed) return `${answer.step} is not streamed, so the first byte waits for all of it.`
  const heldMs = firstByteDelayMs(run) ?? 0
  if (heldMs <= NOTABLE_SHARE * (run.firstByteMs ?? 0)) return undefined
  return `The first byte came ${formatMs(heldMs)} after the first token of ${answer.step}, so the app holds the stream back.`
}

function describeTime(run: RunResult, metric: RunMetric): string {
  const { madeOf = [] } = METRICS[metric]
  const withSteps = madeOf.includes('durations')
  const path = criticalPath(run.timeline, (withSteps ? run[metric] : run.runMs) ?? 0).filter(
    ({ step }) => withSteps || step === null,
  )
  const parts = listLargest(
    path.map((stretch) => [stretch.step ?? describeGap(stretch.next), lengthMs(stretch)]),
    formatMs,
  )
  return [`it went to ${parts}.`, madeOf.includes('hold') && describeFirstByteDelay(run)].filter(Boolean).join(' ')
}

function describeRun(run: RunResult, metric: RunMetric): string {
  const { madeOf: [part] = [], unit } = METRICS[metric]
  if (unit === 'ms') return describeTime(run, metric)
  if (part === 'promptTokens' || part === 'outputTokens' || part === 'costUsd') {
    const amounts = run.timeline.map((call): [string, number] => [call.step, call[part] ?? 0])
    return `it went to ${listLargest(amounts, (amount) => formatMetric(part, amount))}.`
  }
  const chain = longestChain(run.timeline).map(({ step }) => step)
  if (part === 'order') return `the chain is ${clip(chain.join(' → '), 300)}.`
  return `the calls are ${clip(run.timeline.map(({ step, error }) => (error ? `${step} (failed)` : step)).join(', '), 300)}.`
}

/** If the samples come from several steps, gives the statistic for each step. */
function describeSteps(result: BenchmarkResult, metric: SampleMetric, stat: StatName): string | undefined {
  if (!hasSeveralSteps(result) || stat === 'spread') return undefined
  const steps = [...new Set(result.samples.map(({ step }) => step))].flatMap((step) => {
    const samples = result.samples.filter((sample) => sample.step === step)
    const value = summarise(poolValues({ samples, runs: [] }, metric))?.[stat]
    return value === undefined ? [] : { step, value }
  })
  const worst = steps.sort((a, b) => badness(metric, b.value - a.value)).slice(0, MOST_PARTS)
  return `By step it is: ${worst.map(({ step, value }) => `${step} ${formatBare(metric, value)}`).join(', ')}. Judge one with select().`
}

/** `value` is the value of the statistic. Returns `undefined` for a result that is not an app's. */
export function describePlace(
  result: BenchmarkResult,
  metric: MetricName,
  stat: StatName,
  value: number,
): string | undefined {
  if (!isRunMetric(metric)) return describeSteps(result, metric, stat)
  // A timeline shows waiting, not CPU time.
  if (METRICS[metric].isWork || stat === 'spread' || value === 0) return undefined
  const run = findRunAt(result, metric, value)
  return run && `In run ${run.run}, ${describeRun(run, metric)}`
}
