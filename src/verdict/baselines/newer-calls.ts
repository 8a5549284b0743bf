// Earlier releases did not see calls that start after a run's end, or calls on the newer routes. Against a baseline that
// they wrote, those calls are left out, so that an unchanged app still passes.

import type { BaselineRun } from '../../result/baseline-run.ts'
import { byMetric } from '../../result/metrics/metrics.ts'
import { RUN_ROWS } from '../../result/metrics/run-metrics.ts'
import { summariseMetrics } from '../../result/metrics/values.ts'
import type { TimelineCall } from '../../result/timeline.ts'
import type { BenchmarkResult, RunResult } from '../../result/types.ts'

const FROM_CALLS = ['appMs', 'calls', 'serialCalls', 'runPromptTokens', 'runOutputTokens', 'runCostUsd'] as const

export const predatesNewerCalls = (result: BenchmarkResult, history: readonly BaselineRun[]): boolean =>
  result.runs.length > 0 && history.length > 0 && !history.at(-1)?.allCalls

function listNewerCalls({ timeline, runMs }: RunResult): TimelineCall[] {
  const awaitedMs = timeline.filter(({ background }) => !background).map(({ endMs }) => endMs)
  // A run on a fake at another speed has no time of its own.
  const endMs = runMs ?? (awaitedMs.length > 0 ? Math.max(...awaitedMs) : Infinity)
  return timeline.filter(({ newerRoute, background, startMs }) => newerRoute || (background && startMs > endMs))
}

/** Returns `result` itself if the history has seen all of its calls. */
export function withoutNewerCalls(result: BenchmarkResult, history: readonly BaselineRun[]): BenchmarkResult {
  const newer = new Set(predatesNewerCalls(result, history) ? result.runs.flatMap(listNewerCalls) : [])
  if (newer.size === 0) return result
  const sampled = result.runs.flatMap(({ timeline }) => timeline.filter(({ sampled, error }) => sampled && !error))
  const samples = result.samples.filter((_sample, i) => !newer.has(sampled[i] as TimelineCall))
  const runs = result.runs.map((run) => {
    const timeline = run.timeline.filter((call) => !newer.has(call))
    const facts = {
      calls: run.unseen.length > 0 ? null : timeline,
      endMs: run.runMs,
      firstByteMs: null,
      serverCpuMs: null,
    }
    return { ...run, ...byMetric(FROM_CALLS, (metric) => RUN_ROWS[metric].formula(facts)), timeline }
  })
  return { ...result, samples, runs, stats: summariseMetrics({ samples, runs }) }
}
