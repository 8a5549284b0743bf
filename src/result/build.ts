import { isSameModel } from '../protocol/model-name.ts'
import { median, summarise } from '../stats/summary.ts'
import { paidLoad, warmLevel } from './cold.ts'
import { byMetric, METRIC_NAMES, type MetricName, type Metrics, readValues } from './metrics.ts'
import type { Run } from './run.ts'
import type { Setup } from './setup.ts'
import { computeTotals } from './totals.ts'
import { type BenchmarkResult, type Conditions, type Mode, RESULT_VERSION, type Sample } from './types.ts'
import { findWarnings } from './warnings.ts'

/** What the caller says about a measurement. None of it changes a request, so a replay takes it from today's options. */
export interface Labels {
  name?: string
  task?: string
  hardware?: string
  maxErrorRate?: number
  source?: 'replay' | 'import'
  partial?: boolean
}

/** Whether a run enters the statistics: the cold one of `'cold-then-warm'` is reported beside them. */
const isCounted = (mode: Mode | null, run: number) => mode !== 'cold-then-warm' || run > 1

export const countedSamples = ({ conditions, samples }: BenchmarkResult): Sample[] =>
  samples.filter(({ run }) => isCounted(conditions.mode, run))

/** Every value of a metric, in one typed array: a long run has tens of millions of gaps. */
export function pooled(samples: readonly Metrics[], metric: MetricName): Float64Array {
  const values = new Float64Array(samples.reduce((n, sample) => n + readValues(sample, metric).length, 0))
  let filled = 0
  for (const sample of samples) for (const value of readValues(sample, metric)) values[filled++] = value
  return values
}

function chooseClocks(all: Metrics[]): Conditions['timedBy'] {
  const has = (metric: keyof Metrics) => all.some((metrics) => metrics[metric] !== null)
  return {
    tokPerSec: has('serverTokPerSec') ? 'server' : has('clientTokPerSec') ? 'client' : null,
    ttftMs: has('clientTtftMs') ? 'client' : has('serverTtftMs') ? 'server' : null,
  }
}

export function buildResult(setup: Setup, runs: readonly Run[], labels: Labels): BenchmarkResult {
  const numbered = runs
    .toSorted((a, b) => a.number - b.number)
    .flatMap(({ number, calls }) => calls.filter(({ ignored }) => !ignored).map((call) => ({ run: number, call })))
  const calls = numbered.map(({ call }) => call)
  const answered = numbered.flatMap(({ run, call }) => (call.metrics ? [{ run, call, metrics: call.metrics }] : []))
  const timedBy = chooseClocks(answered.map(({ metrics }) => metrics))
  const signs = answered.map(({ call, metrics }) => ({ listed: call.listed, loadMs: metrics.loadMs }))
  const warmLoadMs = warmLevel(signs, setup.warmLoadMs)

  const taken = answered.map(({ run, call, metrics }) => ({
    call,
    sample: {
      run,
      ...metrics,
      tokPerSec: timedBy.tokPerSec === 'server' ? metrics.serverTokPerSec : metrics.clientTokPerSec,
      ttftMs: timedBy.ttftMs === 'server' ? metrics.serverTtftMs : metrics.clientTtftMs,
      cold: paidLoad({ listed: call.listed, loadMs: metrics.loadMs }, warmLoadMs),
    },
  }))
  const samples = taken.map(({ sample }) => sample)
  const counted = samples.filter(({ run }) => isCounted(setup.mode, run))
  const errors = numbered.flatMap(({ run, call: { failure } }) => (failure ? [{ run, ...failure }] : []))

  const { askedContextLength, warmLoadMs: _level, loopback, observed, mixed, ...known } = setup
  const fake = calls.some((call) => call.fake)
  const served = calls.find((call) => call.servedModel)?.servedModel ?? null
  const conditions: Conditions = {
    ...known,
    adjusted: [...known.adjusted],
    servedModel: served && known.model && !mixed.includes('model') && !isSameModel(served, known.model) ? served : null,
    digest: known.digest ?? calls.find((call) => call.digest)?.digest ?? null,
    server: fake ? 'fake daemon' : known.server,
    hardware: labels.hardware ?? (fake ? null : known.hardware),
    runs: runs.length,
    callsPerRun: observed && runs.length > 0 ? calls.length / runs.length : null,
    promptTokens: median(samples.map(({ promptTokens }) => promptTokens)),
    task: labels.task ?? null,
    maxErrorRate: labels.maxErrorRate ?? 0,
    timedBy,
    source: labels.source ?? (fake ? 'fake' : 'live'),
    partial: labels.partial ?? false,
  }
  const countedCalls = numbered.filter(({ run }) => isCounted(setup.mode, run)).map(({ call }) => call)
  return {
    formatVersion: RESULT_VERSION,
    name: labels.name ?? null,
    conditions,
    samples,
    errors,
    errorRate: calls.length > 0 ? errors.length / calls.length : null,
    stats: byMetric(METRIC_NAMES, (metric) => summarise(pooled(counted, metric))),
    totals: computeTotals(countedCalls, counted, setup.rate !== null),
    warnings: calls.length > 0 ? findWarnings({ setup, conditions, calls, taken, counted }) : [],
  }
}
