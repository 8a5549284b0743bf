import type { CallMetric } from '../metrics/table.ts'
import type { BenchmarkResult, Sample } from '../result/types.ts'
import { sum } from '../stats/summary.ts'
import type { Pair } from './decide.ts'

const OF_FIRST_CALL = new Set<CallMetric>(['ttftMs', 'clientTtftMs', 'serverTtftMs', 'overheadMs', 'firstAnswerMs'])

/** A run's value. A function's run may hold several calls: times and counts add up, and rates are total over total. */
function valueOfRun(calls: Sample[], metric: CallMetric): number | null {
  if (calls.length === 1 || OF_FIRST_CALL.has(metric)) return calls[0]?.[metric] ?? null
  const values = calls.flatMap((call) => call[metric] ?? [])
  if (values.length < calls.length) return null
  const tokens = calls.map((call) => (metric === 'promptTokPerSec' ? call.promptTokens : call.outputTokens) ?? 1)
  if (metric === 'joulesPerToken') return sum(values.map((value, i) => value * (tokens[i] ?? 1))) / sum(tokens)
  return /okPerSec$/.test(metric) ? sum(tokens) / sum(values.map((value, i) => (tokens[i] ?? 1) / value)) : sum(values)
}

function runsOf({ samples, errors }: BenchmarkResult): Map<number, Sample[]> {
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
export function pairsOf(base: BenchmarkResult, head: BenchmarkResult, asked: CallMetric): Pair[] {
  const metric = onOneClock(asked, base, head)
  const sides = [runsOf(base), runsOf(head)]
  return Array.from({ length: Math.min(base.conditions.runs, head.conditions.runs) }, (_, i) => {
    const [before = null, after = null] = sides
      .map((runs) => runs.get(i + 1))
      .map((calls) => calls && valueOfRun(calls, metric))
    return before === null || after === null ? null : [before, after]
  })
}
