import type { Failure } from '../../protocol/exchange.ts'
import { roundMs } from '../../support/round-ms.ts'
import type { Call } from '../call.ts'
import { byMetric, RUN_METRICS, type RunMetric } from '../metrics/metrics.ts'
import { RUN_ROWS } from '../metrics/run-metrics.ts'
import type { AppRun, Run } from '../run.ts'
import { listUnrecovered, type TimelineCall } from '../timeline.ts'
import type { BenchmarkResult, RunResult } from '../types.ts'

/** Whether the server did no work for the call: it returned an error status, or was never reached. */
const wasRefused = ({ kind, message }: Failure) =>
  kind === 'http' || (kind === 'network' && /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)\b/.test(message))

export function buildTimeline(calls: readonly Call[], runStartMs: number): TimelineCall[] {
  return calls.flatMap(({ place, metrics, listCostUsd, failure, streamed, ignored, chunks, lagMs, fake }) => {
    if (!place) return []
    const startMs = roundMs(place.span[0] - runStartMs)
    const at = (afterMs?: number | null) => (typeof afterMs === 'number' ? roundMs(startMs + afterMs) : null)
    const nothing = failure && wasRefused(failure) ? 0 : null
    return {
      step: place.step,
      kind: place.kind,
      model: place.model,
      startMs,
      endMs: roundMs(place.span[1] - runStartMs),
      streamed,
      firstOutputMs: at(metrics?.clientTtftMs),
      lastOutputMs: at(metrics?.latencyMs),
      promptTokens: metrics?.promptTokens ?? nothing,
      cachedTokens: metrics?.cachedTokens ?? nothing,
      outputTokens: metrics?.outputTokens ?? nothing,
      costUsd: listCostUsd ?? metrics?.costUsd ?? nothing,
      error: failure ?? null,
      ...(place.superseded && { superseded: true }),
      ...(place.background && { background: true }),
      ...(place.newerRoute && { newerRoute: true }),
      ...(place.edited && { edited: true }),
      sampled: !ignored,
      chunks,
      lagMs,
      fake: fake ?? null,
    }
  })
}

export function buildRunResult({ number, calls }: Run, app: AppRun): RunResult {
  const timeline = buildTimeline(calls, app.startMs)
  const { unseen = [], input = null, error = null } = app
  const isTimed = timeline.every(({ fake }) => fake !== 'scaled')
  const facts = {
    calls: unseen.length === 0 && !timeline.some(({ edited }) => edited) ? timeline : null,
    endMs: isTimed ? app.endMs : null,
    firstByteMs: isTimed ? app.firstByteMs : null,
    serverCpuMs: app.serverCpuMs ?? null,
  }
  return {
    run: number,
    input,
    ...byMetric(RUN_METRICS, (metric) => RUN_ROWS[metric].formula(facts)),
    error,
    brokeMs: (isTimed ? app.brokeMs : null) ?? null,
    unseen,
    ...(app.cached && { cached: true }),
    timeline,
  }
}

/** Whether a run succeeded: its returned value did not fail, and every failed call was retried. */
export const didRunSucceed = (calls: readonly Call[], app: AppRun | undefined): boolean =>
  !app?.error && listUnrecovered(buildTimeline(calls, 0)).length === 0

/** The runs that the statistics cover. */
export const runsInStats = ({ runs }: Pick<BenchmarkResult, 'runs'>): RunResult[] =>
  runs.filter(({ error, cached }) => !error && !cached)

/**
 * Why a run failed, if it did. A failed call that was not retried counts, even if the app fell back on something else.
 */
export function describeRunFailure({ error, timeline }: RunResult): string | undefined {
  const [call] = listUnrecovered(timeline)
  const ofCall = call && `Its step ${call.step} failed (${call.error?.kind}): ${call.error?.message}`
  return error && ofCall ? `${error.message} ${ofCall}` : (error?.message ?? ofCall)
}

/** The run whose value of a metric is nearest to `value`. */
export function findRunAt(result: BenchmarkResult, metric: RunMetric, value: number): RunResult | undefined {
  const distance = (run: RunResult) => Math.abs((run[metric] ?? Infinity) - value)
  const having = runsInStats(result).filter((run) => run[metric] !== null)
  return having.sort((a, b) => distance(a) - distance(b))[0]
}

/** The run that took the median time. */
export const findTypicalRun = (result: BenchmarkResult): RunResult | undefined =>
  findRunAt(result, 'runMs', result.stats.runMs?.median ?? 0)

/** Whether the samples come from several steps, so that one median over them describes none. */
export const hasSeveralSteps = ({ samples }: Pick<BenchmarkResult, 'samples'>): boolean =>
  samples.some(({ step }) => step !== samples[0]?.step)
