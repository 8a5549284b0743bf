// Extracts from a result the figures that a baseline stores.

import { isSameModel } from '../../protocol/model-name.ts'
import type { BaselineRun, Figures } from '../../result/baseline-run.ts'
import { describeRunFailure } from '../../result/build/run-result.ts'
import { type ComparedMetric, METRICS, type MetricName, type RunMetric } from '../../result/metrics/metrics.ts'
import { valuesPerRun } from '../../result/metrics/per-run.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import { summarise } from '../../stats/summary.ts'
import { profileRuns } from '../../steps/run-profile.ts'
import type { Finding } from '../budgets/finding.ts'
import { metricShortfall, runShortfall } from '../budgets/shortfall.ts'
import { DEFAULT_METRICS, DEFAULT_RUN_METRICS } from '../comparisons/rule.ts'
import { trackedConditions } from '../comparisons/watched.ts'
import { findLeastWork } from '../comparisons/work.ts'
import { HISTORY_LENGTH, START_LENGTH } from './history.ts'

const USUAL_METRICS: ComparedMetric[] = [...DEFAULT_METRICS, 'promptTokens', 'outputTokens', 'costUsd', 'serverCpuMs']
const USUAL_RUN_METRICS: RunMetric[] = [...DEFAULT_RUN_METRICS, 'calls', 'runPromptTokens']

export const isAmount = (metric: MetricName): boolean => METRICS[metric].nature === 'amount'

/** Whether the history has per-call entries, which can only be compared with per-call figures. */
export const poolsCalls = (history: readonly BaselineRun[]): boolean => history.some(({ unit }) => unit === 'call')

const isPerRun = (result: BenchmarkResult, history: readonly BaselineRun[]) =>
  result.runs.length > 0 && !poolsCalls(history)

const statsPerRun = (result: BenchmarkResult, metric: ComparedMetric) =>
  summarise(valuesPerRun(result, metric).filter((value) => value !== null))

export const baselineShortfall = (
  result: BenchmarkResult,
  metric: ComparedMetric,
  history: readonly BaselineRun[],
): Finding | undefined => (isPerRun(result, history) ? runShortfall(result, metric) : metricShortfall(result, metric))

/** Includes every metric that the baseline has, even if it is now missing, so that missing data cannot pass. */
export function chooseUsualMetrics(result: BenchmarkResult, history: readonly BaselineRun[]): ComparedMetric[] {
  const isStored = (metric: MetricName) => history.at(-1)?.values[metric] !== undefined
  const isMeasured = (metric: ComparedMetric) =>
    isPerRun(result, history) ? statsPerRun(result, metric) : result.stats[metric]
  // A metric that is missing only from failed runs is kept, so that the failures are reported.
  const isWhole = (metric: RunMetric) =>
    result.runs.length > 0 && result.runs.every((run) => run[metric] !== null || describeRunFailure(run))
  const usual = [
    ...USUAL_METRICS.filter((metric) => isMeasured(metric) || isStored(metric)),
    ...USUAL_RUN_METRICS.filter((metric) => isWhole(metric) || isStored(metric)),
  ]
  return usual.length > 0 ? usual : DEFAULT_METRICS
}

function takeWork(result: BenchmarkResult, metric: ComparedMetric): number | null {
  const isApp = result.runs.length > 0
  const prompts = valuesPerRun(result, isApp ? 'runPromptTokens' : 'promptTokens')
  const outputs = valuesPerRun(result, isApp ? 'runOutputTokens' : 'outputTokens')
  return findLeastWork(
    valuesPerRun(result, metric).flatMap((cpuMs, i) =>
      cpuMs === null ? [] : { cpuMs, promptTokens: prompts[i] ?? null, outputTokens: outputs[i] ?? null },
    ),
  )
}

/** For an app, `pooled` summarises single calls instead of whole runs. */
function takeFigures(result: BenchmarkResult, metrics: readonly ComparedMetric[], pooled = false): Figures {
  const figures: Figures = { values: {}, highest: {} }
  for (const metric of metrics) {
    const stats = pooled || result.runs.length === 0 ? result.stats[metric] : statsPerRun(result, metric)
    if (!stats) continue
    const { isWork, exact, typical = 'median' } = METRICS[metric]
    const work = isWork && !pooled ? takeWork(result, metric) : null
    figures.values[metric] = Number((work ?? stats[typical]).toPrecision(6))
    if (isAmount(metric) && !exact) figures.highest[metric] = Number(stats.max.toPrecision(6))
  }
  return figures
}

export function summariseRun(
  result: BenchmarkResult,
  metrics: readonly ComparedMetric[],
  history: readonly BaselineRun[],
): BaselineRun {
  const { measuredAt, machineWait, otherLoad } = result.conditions
  const load = machineWait === null ? {} : { machineWait, otherLoad }
  const known = { measuredAt, ...load, conditions: trackedConditions(result.conditions) }
  const figures = takeFigures(result, metrics)
  if (result.runs.length === 0) return { ...known, ...figures, unit: 'call' }
  return {
    ...known,
    ...figures,
    unit: 'run',
    perCall: poolsCalls(history) ? takeFigures(result, metrics, true) : undefined,
    profile: profileRuns(result),
  }
}

export function extendHistory(history: readonly BaselineRun[], run: BaselineRun): BaselineRun[] {
  const all = [...history.map(({ profile, ...old }) => old), run]
  // A history keeps its first entries as well as its latest, but not an app's old per-call entries: while one of those
  // remains, `poolsCalls` is true and the app cannot be judged by whole runs.
  const start = all.slice(0, -HISTORY_LENGTH).filter(({ unit }) => unit === run.unit)
  return [...start.slice(0, START_LENGTH), ...all.slice(-HISTORY_LENGTH)]
}

const isFake = ({ conditions }: BaselineRun) => conditions.server === 'fake daemon'

/** Whether a metric depends only on the request and the model, and so is valid on any machine and in a replay. */
export const isPortable = (metric: MetricName): boolean => METRICS[metric].exact === true || metric === 'calls'

/**
 * Finds the newest run in `latest` with the same model and server software as `result`, so that their token counts are
 * comparable. `latest` has the last run of each history from another machine or source (live, replay or fake).
 */
export function findLikeRun(result: BenchmarkResult, latest: readonly BaselineRun[]): BaselineRun | undefined {
  const { model, server } = result.conditions
  const isLike = (run: BaselineRun) => {
    const stored = run.conditions
    // Two servers can use different chat templates for the same model.
    const isSameServer = stored.server && server ? stored.server === server : !isFake(run) && server !== 'fake daemon'
    return isSameServer && model !== null && isSameModel(String(stored.model), model)
  }
  return latest
    .filter(isLike)
    .toSorted((a, b) => ((a.measuredAt ?? '') < (b.measuredAt ?? '') ? -1 : 1))
    .at(-1)
}
