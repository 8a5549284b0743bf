// On a busy machine a server's CPU time is steadier than elapsed time, but it does not show waiting.

import type { Verdict } from '../../result/comparison.ts'
import { METRICS, type MetricName } from '../../result/metrics/metrics.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import type { Notice } from '../../result/warnings/codes.ts'
import { median } from '../../stats/summary.ts'

interface Work {
  cpuMs: number
  promptTokens: number | null
  outputTokens: number | null
}

/** A cache prefix changes the prompt's length by a token or two, so allow that much less than the median. */
const MIN_TOKEN_FRACTION = 0.95

/**
 * The CPU time that a baseline stores. Contention only adds CPU time, so the minimum is the best estimate. Runs with
 * fewer tokens than usual are skipped, since a short answer would look fast.
 */
export function findLeastWork(runs: readonly Work[]): number | null {
  const [typical, prompt, output] = (['cpuMs', 'promptTokens', 'outputTokens'] as const).map((field) =>
    median(runs.map((run) => run[field])),
  )
  if (!typical || !prompt) return typical ?? null
  const full = runs.filter(
    ({ promptTokens, outputTokens }) =>
      (promptTokens ?? 0) >= MIN_TOKEN_FRACTION * prompt && (outputTokens ?? 0) >= MIN_TOKEN_FRACTION * (output ?? 0),
  )
  return full.reduce((least, { cpuMs }) => Math.min(least, cpuMs), typical)
}

export function noticeWorkOnly(metrics: readonly MetricName[] = []): Notice[] {
  const speeds = metrics.map((metric) => METRICS[metric]).filter(({ nature }) => nature === 'speed')
  if (speeds.length === 0 || !speeds.every(({ isWork }) => isWork)) return []
  const message =
    'Only CPU time is judged, which is work and not latency: a queue, a sleep or a slow disk is not in it. Keep a budget or a metric on a time too.'
  return [{ code: 'work-only', message }]
}

const couldHaveCpu = ({
  conditions: { source, url, server, gpuShare, concurrency },
  stats,
  warnings,
}: BenchmarkResult) =>
  source === 'live' &&
  /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/.test(url ?? '') &&
  server !== null &&
  !gpuShare &&
  concurrency === 1 &&
  !(stats.serverCpuMs ?? stats.runServerCpuMs) &&
  !warnings.some(({ code }) => code === 'no-server-cpu')

export function suggestCpu(verdict: Verdict, results: readonly BenchmarkResult[]): Notice[] {
  if (verdict !== 'inconclusive' || !results.every(couldHaveCpu)) return []
  const message =
    "On a busy Linux machine, a local server's CPU time is far steadier than a clock. Add serverCpu: true; `inference-budget calibrate` shows what it gains here."
  return [{ code: 'try-server-cpu', message }]
}
