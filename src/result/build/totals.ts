import { coveredMs } from '../../stats/spans.ts'
import { median, sum } from '../../stats/summary.ts'
import { roundMs } from '../../support/round-ms.ts'
import { type Call, listSpans } from '../call.ts'
import { rate } from '../metrics/rate.ts'
import { countedSamples, summariseMetrics } from '../metrics/values.ts'
import type { BenchmarkResult, Conditions, Sample, Totals } from '../types.ts'

/** Old results have `rate` but no `arrivals`. */
export const isOpenLoop = ({ rate, arrivals }: Pick<Conditions, 'rate' | 'arrivals'>): boolean =>
  Boolean(rate ?? arrivals)

/** The measured phase, on the calls' clock. */
interface Phase {
  firstMs: number
  lastSentMs: number
  durationMs: number
}

/**
 * For open-loop load, idle time is part of the duration. Otherwise time with no call in flight is our own overhead
 * (probes, unloads, the other side of a comparison), and is left out.
 */
export function findPhase(calls: readonly Call[], openLoop: boolean): Phase | undefined {
  const spans = listSpans(calls)
  const firstMs = spans[0]?.[0]
  if (firstMs === undefined || spans.length < calls.length) return undefined
  const lastSentMs = calls.reduce((last, { span, lateMs = 0 }) => Math.max(last, (span?.[0] ?? 0) + lateMs), firstMs)
  const lastMs = spans.reduce((last, [, endMs]) => Math.max(last, endMs), firstMs)
  return { firstMs, lastSentMs, durationMs: openLoop ? lastMs - firstMs : coveredMs(spans) }
}

/** `n` calls are separated by `n - 1` intervals. */
export const sentRate = (calls: number, ms: number): number | null => (calls > 1 ? rate(calls - 1, ms) : null)

export function sumSamples(samples: readonly Sample[], ms: number | null, sentPerSec: number | null = null): Totals {
  // A partial sum would be mistaken for the total.
  const ofAll = (some: readonly Sample[], metric: 'outputTokens' | 'costUsd' | 'energyJ') => {
    const values = some.flatMap((sample) => sample[metric] ?? [])
    return values.length > 0 && values.length === some.length ? sum(values) : null
  }
  const metered = samples.filter(({ energyJ }) => energyJ !== null)
  const perToken = metered.filter(({ joulesPerToken }) => joulesPerToken !== null)
  const [joules, tokens] = [ofAll(perToken, 'energyJ'), ofAll(perToken, 'outputTokens')]
  return {
    tokPerSec: rate(ofAll(samples, 'outputTokens'), ms),
    callsPerSec: rate(samples.length, ms),
    sentPerSec,
    durationMs: ms && roundMs(ms),
    costUsd: ofAll(samples, 'costUsd'),
    energyJ: ofAll(metered, 'energyJ'),
    joulesPerToken: joules !== null && tokens ? joules / tokens : null,
  }
}

export function computeTotals(calls: readonly Call[], samples: readonly Sample[], openLoop: boolean): Totals {
  const phase = findPhase(calls, openLoop)
  const sentPerSec = openLoop && phase ? sentRate(calls.length, phase.lastSentMs - phase.firstMs) : null
  return sumSamples(samples, phase?.durationMs ?? null, sentPerSec)
}

/** Output tokens per second over a batch of concurrent calls; `null` if any of them failed. */
export function batchRate(calls: readonly Call[]): number | null {
  const tokens = calls.flatMap(({ metrics }) => metrics?.outputTokens ?? [])
  return tokens.length < calls.length ? null : rate(sum(tokens), findPhase(calls, false)?.durationMs ?? null)
}

/** Recomputes a benchmark's statistics after its samples and errors were replaced. The caller updates `totals`. */
export function recount(result: BenchmarkResult): BenchmarkResult {
  const { conditions, samples, errors } = result
  const counted = { samples: countedSamples(result), runs: [] }
  const calls = samples.length + errors.length
  return {
    ...result,
    conditions: {
      ...conditions,
      runs: new Set([...samples, ...errors].map(({ run }) => run)).size,
      promptTokens: median(samples.map(({ promptTokens }) => promptTokens)),
    },
    errorRate: calls > 0 ? errors.length / calls : null,
    stats: summariseMetrics(counted),
  }
}
