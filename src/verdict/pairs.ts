import { type CallMetric, METRICS } from '../result/metrics.ts'
import type { BenchmarkResult, Sample } from '../result/types.ts'
import { sum } from '../stats/summary.ts'
import type { Pair } from './decide.ts'

/** Tokens over the time that they took, for calls that each ran at a rate. */
function overallRate(rates: number[], tokens: number[]): number {
  return sum(tokens) / sum(rates.map((rate, i) => (tokens[i] ?? 1) / rate))
}

/** A run's value. A function's run may hold several calls, which combine as the metric's row says. */
function combineCalls(calls: Sample[], metric: CallMetric): number | null {
  const { combine } = METRICS[metric]
  if (calls.length === 1 || combine === 'first') return calls[0]?.[metric] ?? null
  const values = calls.flatMap((call) => call[metric] ?? [])
  if (values.length < calls.length) return null
  if (combine === 'sum') return sum(values)
  const tokens = calls.map((call) => (combine === 'prompt-rate' ? call.promptTokens : call.outputTokens) ?? 1)
  if (combine === 'per-output-token') return sum(values.map((value, i) => value * (tokens[i] ?? 1))) / sum(tokens)
  return overallRate(values, tokens)
}

function groupByRun({ samples, errors }: BenchmarkResult): Map<number, Sample[]> {
  const runs = new Map<number, Sample[]>()
  for (const sample of samples) runs.set(sample.run, [...(runs.get(sample.run) ?? []), sample])
  for (const { run } of errors) runs.delete(run)
  return runs
}

/** The server's clock and the client's do not compare, so sides that differ in this fall back on one that both have. */
function onOneClock(metric: CallMetric, base: BenchmarkResult, head: BenchmarkResult): CallMetric {
  if (metric !== 'tokPerSec' && metric !== 'ttftMs') return metric
  if (base.conditions.timedBy[metric] === head.conditions.timedBy[metric]) return metric
  return metric === 'tokPerSec' ? 'clientTokPerSec' : 'serverTtftMs'
}

/** Run i of the base and run i of the head are pair i. */
export function pairRuns(base: BenchmarkResult, head: BenchmarkResult, asked: CallMetric): Pair[] {
  const metric = onOneClock(asked, base, head)
  const sides = [groupByRun(base), groupByRun(head)]
  return Array.from({ length: Math.min(base.conditions.runs, head.conditions.runs) }, (_, i) => {
    const [before = null, after = null] = sides
      .map((runs) => runs.get(i + 1))
      .map((calls) => calls && combineCalls(calls, metric))
    return before === null || after === null ? null : [before, after]
  })
}
