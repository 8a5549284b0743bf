import { fallbackClock, hasTwoClocks, onClock } from '../../result/metrics/clocks.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { answerClocks, valuesPerRun } from '../../result/metrics/per-run.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import type { Pair } from './worsening.ts'

/**
 * Server and client timings are not comparable. If `metric` was timed by the server on one side and by the client on
 * another, returns its version on `fallbackClock`, for all sides to use.
 */
export function onOneClock(metric: ComparedMetric, sides: BenchmarkResult[]): ComparedMetric {
  if (!hasTwoClocks(metric)) return metric
  const clocks = new Set(sides.flatMap((side) => answerClocks(side)[metric] ?? []))
  return clocks.size > 1 ? onClock(metric, fallbackClock(metric)) : metric
}

/** Run i of the base and run i of the head are pair i. */
export function pairRuns(base: BenchmarkResult, head: BenchmarkResult, asked: ComparedMetric): Pair[] {
  const metric = onOneClock(asked, [base, head])
  const afters = valuesPerRun(head, metric)
  return valuesPerRun(base, metric)
    .slice(0, afters.length)
    .map((before, i) => {
      const after = afters[i] ?? null
      return before === null || after === null ? null : [before, after]
    })
}

/** For each pair: 1 where the head alone had a timeout, -1 where the base alone had, and else 0. */
export function pairTimeouts(base: BenchmarkResult, head: BenchmarkResult): number[] {
  const listRuns = ({ errors, runs }: BenchmarkResult) => {
    const ofRuns = runs.filter(({ error, timeline }) =>
      [error, ...timeline.map((call) => call.error)].some((one) => one?.kind === 'timeout'),
    )
    return new Set([...errors.filter(({ kind }) => kind === 'timeout'), ...ofRuns].map(({ run }) => run))
  }
  const [before, after] = [listRuns(base), listRuns(head)]
  const pairs = Math.min(base.conditions.runs, head.conditions.runs)
  return Array.from({ length: pairs }, (_, i) => Number(after.has(i + 1)) - Number(before.has(i + 1)))
}
