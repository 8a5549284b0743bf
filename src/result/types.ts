import type { Failure } from '../protocol/exchange.ts'
import type { ProviderName } from '../protocol/provider-names.ts'
import type { Stats } from '../stats/summary.ts'
import type { MetricName, Metrics } from './metrics.ts'

/** The `formatVersion` of results, comparisons and sweeps. */
export const RESULT_VERSION = 1

export const MODES = ['warm', 'cold', 'cold-then-warm'] as const
export type Mode = (typeof MODES)[number]

export interface Sample extends Metrics {
  /** From 1. The calls of one run of an observed function share a number. */
  run: number
  /** The call paid for loading the model; `null` where the server does not let us tell. */
  cold: boolean | null
}

export interface CallError extends Failure {
  run: number
}

export const WARNING_CODES = [
  'two-regimes',
  'reloaded',
  'not-cold',
  'queued',
  'client-busy',
  'partial-offload',
  'context-limited',
  'prompt-cached',
  'buffered-stream',
  'no-token-counts',
  'short-output',
  'mixed-calls',
  'few-samples',
] as const

export type WarningCode = (typeof WARNING_CODES)[number]

export interface Warning {
  code: WarningCode
  message: string
}

export type TimedBy = 'server' | 'client'

/** What a number depends on. Whatever is not known is `null`. */
export interface Conditions {
  provider: ProviderName
  /** The server's address, without credentials or query. */
  url: string | null
  /** The name that was asked for. */
  model: string | null
  /** The name in the answers, where it is another. */
  servedModel: string | null
  digest: string | null
  quantization: string | null
  /** The length in force, which may be less than was asked for. */
  contextLength: number | null
  /** How much of the model is on the GPU, from 0 to 1. */
  gpuShare: number | null
  /** The software that answered, such as `'Ollama'`. */
  server: string | null
  serverVersion: string | null
  hardware: string | null
  mode: Mode | null
  runs: number
  /** Model calls for each run of an observed function, its SDK's retries included. */
  callsPerRun: number | null
  /** Streams at once; under `rate`, the cap on calls in flight. */
  concurrency: number | null
  rate: number | null
  temperature: number | null
  seed: number | null
  maxTokens: number | null
  /** The median over the calls. */
  promptTokens: number | null
  promptHash: string | null
  promptCache: 'miss' | 'allow' | null
  /** The cache was defeated by random digits before the prompt, which can change the answer. */
  cachePrefix: boolean
  /** Parameters that the server refused, and what was sent instead. */
  adjusted: string[]
  task: string | null
  maxErrorRate: number
  timedBy: { tokPerSec: TimedBy | null; ttftMs: TimedBy | null }
  source: 'live' | 'replay' | 'fake' | 'import'
  /** ISO 8601. For a replay, when it was recorded. */
  measuredAt: string | null
  /** The measurement was interrupted, so no budget passes on it. */
  partial: boolean
}

/** Over the measured phase, all streams together. */
export interface Totals {
  tokPerSec: number | null
  callsPerSec: number | null
  costUsd: number | null
  energyJ: number | null
  joulesPerToken: number | null
}

export interface BenchmarkResult {
  formatVersion: number
  name: string | null
  conditions: Conditions
  samples: Sample[]
  errors: CallError[]
  /** Failed calls over all calls; `null` when none was made. */
  errorRate: number | null
  /** In `'cold-then-warm'` mode these cover the warm runs alone. */
  stats: Record<MetricName, Stats | null>
  totals: Totals
  warnings: Warning[]
}
