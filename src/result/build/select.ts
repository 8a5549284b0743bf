import type { CallKind } from '../../protocol/dialect.ts'
import { isSameModel } from '../../protocol/model-name.ts'
import type { Span } from '../../stats/spans.ts'
import { fail } from '../../support/errors.ts'
import { roundMs } from '../../support/round-ms.ts'
import { plain, quote } from '../../support/text.ts'
import type { Call } from '../call.ts'
import { byMetric, CALL_METRICS, type Metrics } from '../metrics/metrics.ts'
import type { Run } from '../run.ts'
import { mergeConditions } from '../setup.ts'
import type { TimelineCall } from '../timeline.ts'
import type { BenchmarkResult, Sample } from '../types.ts'
import { buildResult } from './build.ts'
import { recount, sumSamples } from './totals.ts'

/** Which calls to keep. Each field that is given must match. */
export interface Selection {
  /** The name of the model. */
  model?: string
  /** The name of an app's step. */
  step?: string
  /** Generation, embedding or rerank calls. */
  kind?: CallKind
  /** Calls that were streamed, or that were not. */
  streamed?: boolean
  /** The tag of a workload's row. */
  tag?: string
  /** The turn of a workload's conversations, from 1. */
  turn?: number
}

type WorkloadLabels = { tag?: string | null; turn?: number | null }
type Selectable = Pick<TimelineCall, 'model' | 'kind' | 'streamed' | 'edited'> &
  WorkloadLabels & { step: string | null }

function matches(call: Selectable, { model, ...exact }: Selection): boolean {
  const isOfModel = model === undefined || (call.model !== null && isSameModel(model, call.model))
  return isOfModel && Object.entries(exact).every(([field, value]) => call[field as keyof Selectable] === value)
}

/** The metrics that the timeline gives for a call that has no sample, such as an embedding. */
export function readMetrics(call: TimelineCall): Metrics {
  const { startMs, promptTokens, cachedTokens, outputTokens, costUsd } = call
  const since = (atMs: number | null) =>
    atMs === null || call.fake === 'scaled' || call.edited ? null : roundMs(atMs - startMs)
  return {
    ...byMetric(CALL_METRICS, () => null),
    clientTtftMs: since(call.firstOutputMs),
    latencyMs: since(call.lastOutputMs),
    wallMs: since(call.endMs),
    promptTokens,
    cachedTokens,
    outputTokens,
    costUsd,
    gapsMs: [],
    finishReason: null,
    cut: false,
  }
}

function restoreCall(call: TimelineCall, sample: Sample | undefined, runStartMs: number): Call {
  const { step, kind, model, streamed, lagMs, chunks, error, fake, superseded, background, edited } = call
  const span: Span = [runStartMs + call.startMs, runStartMs + call.endMs]
  return {
    listed: null,
    streamed,
    lagMs,
    chunks,
    fake: fake ?? undefined,
    span: fake === 'scaled' || edited ? null : span,
    place: { step, kind, model, span, superseded, background, edited },
    metrics: error ? undefined : (sample ?? readMetrics(call)),
    cold: sample?.cold ?? null,
    failure: error ?? undefined,
    servedModel: null,
    digest: null,
  }
}

/** Rebuilds the runs, end to end, with only the selected calls. Run times cover all calls, so they are dropped. */
function restoreRuns({ runs, samples, unfinished }: BenchmarkResult, selection: Selection): Run[] {
  const progress = new Map(unfinished.map((one) => [`${one.run} ${one.startMs}`, one]))
  let nextSample = 0
  let nextStartMs = 0
  return runs.map(({ run, input, error, unseen, cached, timeline }) => {
    const startMs = nextStartMs
    nextStartMs += Math.ceil(timeline.reduce((lastMs, { endMs }) => Math.max(lastMs, endMs), 0))
    const calls = timeline.flatMap((call) => {
      const sample = call.sampled && !call.error ? samples[nextSample++] : undefined
      if (!matches(call, selection)) return []
      return { ...restoreCall(call, sample, startMs), unfinished: progress.get(`${run} ${call.startMs}`) }
    })
    return {
      number: run,
      calls,
      app: {
        startMs,
        endMs: null,
        firstByteMs: null,
        input: input ?? undefined,
        error: error ?? undefined,
        unseen,
        cached,
      },
    }
  })
}

const KINDS = { completions: 'generation', embeddings: 'embedding', rerank: 'rerank' } as const

/** Without a timeline, calls differ only in their tag and turn. */
function listCalls({ runs, samples, errors, conditions }: BenchmarkResult): Selectable[] {
  if (runs.length > 0) return runs.flatMap(({ timeline }) => timeline)
  const streamed = samples.some(({ clientTtftMs }) => clientTtftMs !== null)
  const alike = { model: conditions.model, step: null, kind: KINDS[conditions.endpoint ?? 'completions'], streamed }
  const calls: WorkloadLabels[] = [...samples, ...errors]
  return calls.length > 0 ? calls.map(({ tag, turn }) => ({ ...alike, tag, turn })) : [alike]
}

function describeCalls(calls: Selectable[]): string {
  const described = calls.map(({ step, model, kind, streamed, tag, turn }) => {
    const row = [tag && `tag ${quote(tag)}`, turn && `turn ${turn}`].filter(Boolean)
    const facts = [`model ${model}`, kind, streamed ? 'streamed' : 'not streamed', ...row].join(', ')
    return step ? `${quote(step)} (${facts})` : facts
  })
  return plain([...new Set(described)].slice(0, 20).join('; '))
}

/** Drops throughput, which describes all rows together. Keeps the warnings, though they may concern other rows. */
function keepRows({ share, ...result }: BenchmarkResult, { tag, turn }: Selection): BenchmarkResult {
  const isKept = (call: WorkloadLabels) =>
    (tag === undefined || call.tag === tag) && (turn === undefined || call.turn === turn)
  const [samples, errors] = [result.samples.filter(isKept), result.errors.filter(isKept)]
  const failed = new Set(errors.map(({ run }) => run))
  const unfinished = result.unfinished.filter(({ run }) => failed.has(run))
  return recount({ ...result, samples, errors, unfinished, totals: sumSamples(samples, null) })
}

export function selectCalls(result: BenchmarkResult, selection: Selection): BenchmarkResult {
  const label = Object.entries(selection)
    .map(([field, value]) => `${field} ${value}`)
    .join(', ')
  const all = listCalls(result)
  const chosen = all.filter((call) => matches(call, selection))
  if (chosen.length === 0) fail(`select(): no call has ${plain(label)}. The result has: ${describeCalls(all)}.`)
  const name = result.name ? `${result.name} > ${label}` : label
  if (result.runs.length === 0) return { ...(chosen.length < all.length ? keepRows(result, selection) : result), name }

  const made = new Set(chosen.map(({ step, model }) => `${step} ${model}`))
  const steps = result.steps.filter(({ step, conditions }) => made.has(`${step} ${conditions.model}`))
  const { mode, concurrency, promptCache, cachePrefix, measuredAt, hardware, task, maxErrorRate, partial, source } =
    result.conditions
  const merged = mergeConditions(steps.map(({ conditions }) => conditions))
  const { machineWait, otherLoad } = result.conditions
  const setup = {
    ...merged,
    machineWait,
    otherLoad,
    mode,
    concurrency,
    promptCache,
    cachePrefix,
    measuredAt,
    hardware,
    steps,
  }
  const selected = buildResult(setup, restoreRuns(result, selection), {
    name,
    task: task ?? undefined,
    maxErrorRate,
    partial,
    source: source === 'replay' ? source : undefined,
  })
  const { twin, pace, priceList } = result.conditions
  Object.assign(selected.conditions, { twin, pace }, priceList && { priceList })
  selected.warnings.push(...result.warnings.filter(({ code }) => code === 'outside-fit'))
  // A run with no selected call may still have made others.
  selected.notices = selected.notices.filter(({ code }) => code !== 'idle-runs')
  if (chosen.some(({ edited }) => edited))
    selected.notices.push(...result.notices.filter(({ code }) => code === 'edited-calls'))
  // The result does not say how concurrent runs overlapped, so their combined duration is unknown.
  if (concurrency !== 1) Object.assign(selected.totals, { tokPerSec: null, callsPerSec: null, durationMs: null })
  return selected
}
