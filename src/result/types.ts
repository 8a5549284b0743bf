import type { CallKind } from '../protocol/dialect.ts'
import type { Failure } from '../protocol/exchange.ts'
import type { ProviderName, RouteName } from '../protocol/provider-names.ts'
import type { Stats } from '../stats/summary.ts'
import type { RowMark } from './call.ts'
import type { MetricName, Metrics, RunMetric } from './metrics/metrics.ts'
import type { Unfinished } from './metrics/unfinished.ts'
import type { CallShape } from './shape.ts'
import type { TimelineCall } from './timeline.ts'
import type { Notice, Warning } from './warnings/codes.ts'

/** The `formatVersion` of results, comparisons and sweeps. */
export const RESULT_VERSION = 1

export const MODES = ['warm', 'cold', 'cold-then-warm'] as const
export type Mode = (typeof MODES)[number]

export interface Sample extends Metrics {
  /** From 1. The calls of one run of an observed function share a number. */
  run: number
  /** The model that was asked for; where the request names none, the one that answered. */
  model: string | null
  /** For an app's call: its step, and how long after the run's start it began. */
  step: string | null
  startMs: number | null
  /** For a request's call: how long after the first it began. */
  atMs: number | null
  /** These five are of a workload's call. `row` counts from 1, as does `turn` in a conversation. */
  row: number | null
  tag: string | null
  turn: number | null
  askedPromptTokens: number | null
  askedOutputTokens: number | null
  /** The call paid for loading the model; `null` where the server does not let us tell. */
  cold: boolean | null
}

export interface CallError extends Failure, Partial<Pick<RowMark, 'row' | 'tag' | 'turn'>> {
  run: number
}

export type TimedBy = 'server' | 'client'

/** What a number depends on. Whatever is not known is `null`. */
export interface Conditions {
  provider: ProviderName
  /** The server's address, without credentials or query. */
  url: string | null
  /** The address of the proxy that the calls went through, without its login. */
  proxy: string | null
  /** The route, where it is not the provider's chat. */
  endpoint: RouteName | null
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
  /** How open-loop calls were spaced. `'recorded'` is at the rows' own times. */
  arrivals: 'poisson' | 'constant' | 'recorded' | null
  durationMs: number | null
  /** Such as `'2/4'`, or `'all/4'` once merged. */
  shard: string | null
  /** What was sent, in words, where that is no plain prompt. */
  workload: string | null
  /** Its prompts share prefixes on purpose, so the cache is on within the measurement. */
  sharedPrefix: boolean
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
  /** For a fake daemon with a fitted profile: the conditions of the fit. */
  twin: string | null
  /** A replay that was served at the recorded pace, so that its runs' times are today's. */
  pace: 'recorded' | null
  /** ISO 8601. For a replay, when it was recorded. */
  measuredAt: string | null
  /** The measurement was interrupted, so no budget passes on it. */
  partial: boolean
}

/** Over the measured phase, all streams together. */
export interface Totals {
  tokPerSec: number | null
  callsPerSec: number | null
  /** Under open-loop load, the rate at which calls really left. */
  sentPerSec: number | null
  durationMs: number | null
  costUsd: number | null
  energyJ: number | null
  joulesPerToken: number | null
}

/** The conditions in which an app's calls can differ from each other. */
export interface StepConditions
  extends Pick<
    Conditions,
    | 'provider'
    | 'url'
    | 'model'
    | 'digest'
    | 'quantization'
    | 'contextLength'
    | 'gpuShare'
    | 'server'
    | 'serverVersion'
    | 'temperature'
    | 'seed'
    | 'maxTokens'
    | 'promptHash'
  > {
  askedContextLength: number | null
  loopback: boolean
}

/** A step of an app. One whose calls differ in their conditions has an entry for each set of them. */
export interface Step {
  step: string
  kind: CallKind
  /** A hash of its kind, model and system prompt, by which it is found again in another result. */
  key: string
  conditions: StepConditions
}

/** One run of an app's function. */
export interface RunResult extends Record<RunMetric, number | null> {
  /** From 1. */
  run: number
  /** The index of its input in `inputs`. */
  input: number | null
  /** What the function returned had a status of 400 or more, broke, or did not end. The run is then in no statistic. */
  error: Failure | null
  /** When that broke or was given up on, if it did. */
  brokeMs: number | null
  /** The routes of the model calls that could not be measured. */
  unseen: string[]
  timeline: TimelineCall[]
}

export interface ShardShare {
  /** A hash of the measurement that it is a part of. */
  of: string
  /** When its first call was due, in ms since 1970. */
  beganAt: number
  /** When its last call left, after that. */
  lastSentMs: number
}

export interface BenchmarkResult {
  formatVersion: number
  name: string | null
  conditions: Conditions
  /** One for each generating call that succeeded. */
  samples: Sample[]
  /** These two are empty unless a function was measured. */
  runs: RunResult[]
  steps: Step[]
  /** What a function's runs asked for, as `toMatchCallSnapshot` judges it. */
  shape: CallShape | null
  errors: CallError[]
  /** How far each generating call got that failed, or that the app hung up on. */
  unfinished: (Unfinished & Pick<Sample, 'run' | 'startMs'>)[]
  /** Failed calls over all calls; `null` when none was made. */
  errorRate: number | null
  /** In `'cold-then-warm'` mode these cover the warm runs alone. */
  stats: Record<MetricName, Stats | null>
  totals: Totals
  /** For a shard: what `merge` needs of it. */
  share?: ShardShare
  warnings: Warning[]
  notices: Notice[]
}
