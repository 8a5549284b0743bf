import { isSameModel } from '../../protocol/model-name.ts'
import { median } from '../../stats/summary.ts'
import { withoutUndefined } from '../../support/json.ts'
import { roundMs } from '../../support/round-ms.ts'
import type { Call } from '../call.ts'
import { noticeBusyMachine } from '../machine-load.ts'
import { chooseClocks, onClock } from '../metrics/clocks.ts'
import type { Price } from '../metrics/cost.ts'
import type { Metrics } from '../metrics/metrics.ts'
import { sharePackedGaps } from '../metrics/packed-gaps.ts'
import { PRICE_LIST_DATE } from '../metrics/price-list.ts'
import { isCounted, summariseMetrics } from '../metrics/values.ts'
import type { Run } from '../run.ts'
import { type Setup, unknownSetup } from '../setup.ts'
import { type BenchmarkResult, type CallError, type Conditions, RESULT_VERSION, type Sample } from '../types.ts'
import { noticeLoad } from '../warnings/load-notices.ts'
import { findNotices, noticeOtherModel } from '../warnings/notices.ts'
import { findWarnings } from '../warnings/warnings.ts'
import { findCacheHits } from './app-cache.ts'
import { didLoadModel, findWarmLoadMs } from './cold.ts'
import { withListCosts } from './list-costs.ts'
import { buildRunResult } from './run-result.ts'
import { batchRate, computeTotals, findPhase, isOpenLoop } from './totals.ts'

/** Options that describe a measurement but change no request. A replay takes them from the current options. */
export interface Labels {
  name?: string
  task?: string
  hardware?: string
  maxErrorRate?: number
  source?: 'replay' | 'import'
  pace?: 'recorded'
  partial?: boolean
  /** A shard stores these two, since shards that differ in them cannot be pooled. */
  price?: Price | 'list'
  timeoutMs?: number
  appCache?: 'allow'
}

/** A call that is a sample or an error, with the run that made it. */
interface SampledCall {
  run: Run
  call: Call
}

const isAnswered = (one: SampledCall): one is SampledCall & { call: { metrics: Metrics } } =>
  one.call.metrics !== undefined

const sinceRunStart = ({ run: { app }, call: { place } }: SampledCall) =>
  place && app ? roundMs(place.span[0] - app.startMs) : null

function takeSamples(setup: Setup, sampled: SampledCall[], firstMs: number | undefined) {
  const answered = sampled.filter(isAnswered)
  const timedBy = chooseClocks(answered.map(({ call }) => call.metrics))
  const signs = answered.map(({ call }) => ({ listed: call.listed, loadMs: call.metrics.loadMs }))
  const warmLoadMs = findWarmLoadMs(signs, setup.warmLoadMs)
  const taken = answered.map(({ run, call }) => {
    const {
      metrics,
      place,
      listed,
      mark,
      span,
      cold = didLoadModel({ listed, loadMs: metrics.loadMs }, warmLoadMs, setup.observed),
    } = call
    const sample: Sample = {
      run: run.number,
      ...metrics,
      tokPerSec: metrics[onClock('tokPerSec', timedBy.tokPerSec)],
      ttftMs: metrics[onClock('ttftMs', timedBy.ttftMs)],
      costUsd: call.listCostUsd ?? metrics.costUsd,
      totalTokPerSec: setup.batches ? batchRate(run.calls) : null,
      cold,
      model: place?.model ?? (setup.mixed.includes('model') ? call.servedModel : setup.model),
      step: place?.step ?? null,
      startMs: sinceRunStart({ run, call }),
      atMs: span && firstMs !== undefined ? roundMs(span[0] - firstMs) : null,
      row: mark?.row ?? null,
      tag: mark?.tag ?? null,
      turn: mark?.turn ?? null,
      askedPromptTokens: mark?.askedPromptTokens ?? null,
      askedOutputTokens: mark?.askedOutputTokens ?? null,
      ...(place?.superseded && { superseded: true }),
    }
    sharePackedGaps(metrics, sample)
    return { call, sample }
  })
  return { taken, timedBy }
}

function describeError({ run, call: { failure, mark } }: SampledCall): CallError[] {
  const place = mark && withoutUndefined({ row: mark.row, tag: mark.tag, turn: mark.turn })
  return failure ? [{ run: run.number, ...failure, ...place }] : []
}

function findServedModel({ model, mixed }: Setup, calls: Call[]): string | null {
  const served = calls.find((call) => call.servedModel)?.servedModel
  return served && model && !mixed.includes('model') && !isSameModel(served, model) ? served : null
}

function describeShardOptions({ price, timeoutMs }: Labels): Record<string, string> {
  const own = typeof price === 'object' && Object.entries(withoutUndefined(price)).map((entry) => entry.join(' '))
  const listed = price ? `the list of ${PRICE_LIST_DATE}` : 'none'
  return { price: own ? `{ ${own.sort().join(', ')} }` : listed, timeoutMs: String(timeoutMs) }
}

/** The measured runs in order, with what only the whole measurement shows: list prices, and the app's cache hits. */
function prepareRuns(setup: Setup, all: readonly Run[], { appCache }: Labels): Run[] {
  const hits = findCacheHits(appCache === 'allow' ? [] : all)
  return all
    .filter(({ number }) => number > 0)
    .sort((a, b) => a.number - b.number)
    .map((run) => withListCosts(setup, run.app && hits.has(run) ? { ...run, app: { ...run.app, cached: true } } : run))
}

/** `unordered` may include an app's unmeasured runs, which have the number 0. */
export function buildResult(setup: Setup, unordered: readonly Run[], labels: Labels): BenchmarkResult {
  const ordered = prepareRuns(setup, unordered, labels)
  const sampled = ordered.flatMap((run) => run.calls.filter(({ ignored }) => !ignored).map((call) => ({ run, call })))
  const calls = sampled.map(({ call }) => call)
  const phase = setup.observed ? undefined : findPhase(calls, true)
  const { taken, timedBy } = takeSamples(setup, sampled, phase?.firstMs)
  const samples = taken.map(({ sample }) => sample)
  const counted = samples.filter(({ run }) => isCounted(setup.mode, run))
  const countedCalls = sampled.filter(({ run }) => isCounted(setup.mode, run.number)).map(({ call }) => call)
  const errors = sampled.flatMap(describeError)
  const runs = ordered.flatMap((run) => (run.app ? buildRunResult(run, run.app) : []))

  // Fix the order of the fields. A recording's order differs, which would show in a diff of saved results.
  const inOrder = { ...unknownSetup(setup.provider), ...setup }
  const { askedContextLength, warmLoadMs, loopback, aliases, cpuLack, failedWarmUp, batches, ...reported } = inOrder
  const { observed, mixed, share, capture, steps = [], notices = [], shape = null, ...known } = reported
  // An app that only embeds has no samples, so look at its other calls.
  const fake = (calls.length > 0 ? calls : ordered.flatMap((run) => run.calls)).some((call) => call.fake)
  const isListPriced = ordered.some((run) => run.calls.some(({ listCostUsd }) => listCostUsd !== undefined))
  const conditions: Conditions = {
    ...known,
    adjusted: [...known.adjusted],
    servedModel: findServedModel(setup, calls),
    digest: known.digest ?? (mixed.includes('model') ? null : calls.find((call) => call.digest)?.digest) ?? null,
    server: fake ? 'fake daemon' : known.server,
    memoryBytes: fake ? null : known.memoryBytes,
    hardware: labels.hardware ?? (fake ? null : known.hardware),
    ...(fake && { machineWait: null, otherLoad: null }),
    runs: ordered.length,
    callsPerRun: observed && ordered.length > 0 ? calls.length / ordered.length : null,
    promptTokens: median(samples.map(({ promptTokens }) => promptTokens)),
    task: labels.task ?? null,
    maxErrorRate: labels.maxErrorRate ?? 0,
    timedBy,
    source: labels.source ?? (fake ? 'fake' : 'live'),
    twin: calls.find((call) => call.twin)?.twin?.fit ?? null,
    pace: labels.pace ?? null,
    partial: labels.partial ?? false,
    ...(isListPriced && { priceList: PRICE_LIST_DATE }),
  }
  const { firstMs = 0, lastSentMs = 0 } = phase ?? {}
  const hasCalls = calls.length > 0 || runs.length > 0
  return {
    formatVersion: RESULT_VERSION,
    name: labels.name ?? null,
    conditions,
    samples,
    runs,
    steps,
    shape,
    errors,
    unfinished: sampled.flatMap((one) =>
      one.call.unfinished ? { ...one.call.unfinished, run: one.run.number, startMs: sinceRunStart(one) } : [],
    ),
    errorRate: calls.length > 0 ? errors.length / calls.length : null,
    stats: summariseMetrics({ samples: counted, runs }),
    totals: computeTotals(countedCalls, counted, isOpenLoop(setup)),
    ...(share && {
      share: {
        of: share.of,
        beganAt: share.clockZeroAt + firstMs,
        lastSentMs: lastSentMs - firstMs,
        options: describeShardOptions(labels),
      },
    }),
    warnings: hasCalls ? findWarnings({ setup, conditions, calls, taken, counted, runs }) : [],
    notices: [
      ...findNotices(ordered, runs),
      ...noticeOtherModel(setup, calls),
      ...noticeLoad({ conditions, samples, errors }),
      ...noticeBusyMachine(conditions),
      ...notices,
    ],
  }
}
