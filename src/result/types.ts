import type { CallKind } from '../protocol/dialect.ts'
import type { Failure } from '../protocol/exchange.ts'
import type { ProviderName, RouteName } from '../protocol/provider-names.ts'
import type { Stats } from '../stats/summary.ts'
import type { RowInfo } from './call.ts'
import type { MachineLoad } from './machine-load.ts'
import type { MetricName, Metrics, RunMetricValues } from './metrics/metrics.ts'
import type { Unfinished } from './metrics/unfinished.ts'
import type { CallShape } from './shape.ts'
import type { TimelineCall } from './timeline.ts'
import type { Notice, Warning } from './warnings/codes.ts'

/** The `formatVersion` of results, comparisons and sweeps. */
export const RESULT_VERSION = 1

export const MODES = ['warm', 'cold', 'cold-then-warm'] as const
export type Mode = (typeof MODES)[number]

/** The measurements of one successful call. */
export interface Sample extends Metrics {
  /** The number of its run, from 1. All the calls of one run of an app share it. */
  run: number
  /** The model that the request named, or else the one that answered. */
  model: string | null
  /** For an app's call: the name of its step. */
  step: string | null
  /** For an app's call: when it started, from the start of its run. */
  startMs: number | null
  /** For a benchmark's call: when it started, from the start of the first call. */
  atMs: number | null
  /** For a workload's call: the number of its row, from 1. */
  row: number | null
  /** For a workload's call: the tag of its row. */
  tag: string | null
  /** For a workload's conversation: the turn, from 1. */
  turn: number | null
  /** The prompt length that the workload asked for. */
  askedPromptTokens: number | null
  /** The output length that the workload asked for. */
  askedOutputTokens: number | null
  /** Whether the call had to load the model; `null` if the server does not reveal that. */
  cold: boolean | null
  /** True for the loser of a hedged request, which the app closed because another attempt had answered. */
  superseded?: boolean
}

/** A call that failed. */
export interface CallError extends Failure, Partial<Pick<RowInfo, 'row' | 'tag' | 'turn'>> {
  /** The number of its run, from 1. */
  run: number
}

export type TimedBy = 'server' | 'client'

/** The conditions under which the numbers were measured. Whatever is unknown is `null`. */
export interface Conditions extends MachineLoad {
  /** The API that was called. */
  provider: ProviderName
  /** The server's address, without credentials or query. */
  url: string | null
  /** The address of the proxy that the calls went through, without its login. */
  proxy: string | null
  /** The route, if it is not the provider's chat route. */
  endpoint: RouteName | null
  /** The model that the requests named. */
  model: string | null
  /** The model that the responses named, if that is a different one. */
  servedModel: string | null
  /** The server's hash of the model. */
  digest: string | null
  /** The model's quantization, such as `'Q4_K_M'`. */
  quantization: string | null
  /** The context length in effect, which may be less than was requested. */
  contextLength: number | null
  /** How much of the model is on the GPU, from 0 to 1. */
  gpuShare: number | null
  /** The memory that the loaded model takes, including its context, as Ollama reports it. */
  memoryBytes: number | null
  /** How many calls llama-server can process at once. */
  slots: number | null
  /** The software that answered, such as `'Ollama'`. */
  server: string | null
  /** The version of the server's software. */
  serverVersion: string | null
  /** The `hardware` option, or else a description of this machine if the server runs on it. */
  hardware: string | null
  /** Whether the model was meant to be loaded already (`'warm'`) or not. */
  mode: Mode | null
  /** The number of runs, failed ones included. */
  runs: number
  /** For an app: the mean number of generation calls in a run, retries included. */
  callsPerRun: number | null
  /** The number of concurrent streams. With `rate`, it is the limit on calls in flight. */
  concurrency: number | null
  /** For open-loop load: the calls started each second. */
  rate: number | null
  /** How open-loop calls were spaced. `'recorded'` follows the workload's own timestamps. */
  arrivals: 'poisson' | 'constant' | 'recorded' | null
  /** The `durationMs` option. */
  durationMs: number | null
  /** The shard, such as `'2/4'`, or `'all/4'` after `merge()`. */
  shard: string | null
  /** A description of the workload; `null` for a single prompt. */
  workload: string | null
  /** The workload's prompts share prefixes on purpose, so cache hits are expected. */
  sharedPrefix: boolean
  /** The sampling temperature that was sent. */
  temperature: number | null
  /** The sampling seed that was sent. */
  seed: number | null
  /** The limit on output tokens that was sent. */
  maxTokens: number | null
  /** The median prompt length over the calls. */
  promptTokens: number | null
  /** A hash of the prompt, which shows whether two results used the same one. */
  promptHash: string | null
  /** Whether the server's prompt cache was bypassed (`'miss'`) or allowed. */
  promptCache: 'miss' | 'allow' | null
  /** Random digits were put before the prompt to bypass the cache, which can change the answer. */
  cachePrefix: boolean
  /** Parameters that the server refused, and what was sent instead. */
  adjusted: string[]
  /** The `task` option: a label for what the prompt asks. */
  task: string | null
  /** The fraction of calls that may fail or lack a metric before a budget refuses to judge it. */
  maxErrorRate: number
  /** Whose clock gave `tokPerSec` and `ttftMs`. */
  timedBy: { tokPerSec: TimedBy | null; ttftMs: TimedBy | null }
  /** Where the responses came from. */
  source: 'live' | 'replay' | 'fake' | 'import'
  /** For a fake daemon with a fitted profile: the conditions of the fit. */
  twin: string | null
  /** `'recorded'` if a replay kept the recorded timing, so that run times measure the current code. */
  pace: 'recorded' | null
  /** When the measurement was made, or for a replay recorded, in ISO 8601. */
  measuredAt: string | null
  /** The measurement was interrupted, so no budget passes on it. */
  partial: boolean
  /** The date of the bundled price list, if any cost was taken from it. */
  priceList?: string
}

/** Figures for the whole measurement, over all streams together. */
export interface Totals {
  /** Output tokens per second. */
  tokPerSec: number | null
  /** Successful calls per second. */
  callsPerSec: number | null
  /** For open-loop load: the rate at which calls were actually sent. */
  sentPerSec: number | null
  /** The time with a call in flight. For open-loop load it runs from the first call's start to the last one's end. */
  durationMs: number | null
  /** The cost of all samples in US dollars; `null` if any sample's is unknown. */
  costUsd: number | null
  /** The energy of the calls that were metered, in joules. */
  energyJ: number | null
  /** That energy for each output token. */
  joulesPerToken: number | null
}

type ServerCondition = 'provider' | 'url' | 'server' | 'serverVersion'
type ModelCondition = 'model' | 'digest' | 'quantization' | 'contextLength' | 'gpuShare' | 'memoryBytes' | 'slots'
type RequestCondition = 'temperature' | 'seed' | 'maxTokens' | 'promptHash'

/** The conditions in which an app's calls can differ from each other. */
export interface StepConditions extends Pick<Conditions, ServerCondition | ModelCondition | RequestCondition> {
  askedContextLength: number | null
  loopback: boolean
}

/** A step of an app. If its calls differ in their conditions, it has one entry for each set of conditions. */
export interface Step {
  step: string
  kind: CallKind
  /** A hash of the step's kind, model and system prompt, which identifies it in another result. */
  key: string
  conditions: StepConditions
}

/** One run of an app's function. */
export interface RunResult extends RunMetricValues {
  /** The number of the run, from 1. */
  run: number
  /** The index of its input in `inputs`. */
  input: number | null
  /** Set if the returned value had a status of 400 or more, broke or never ended. Statistics then omit the run. */
  error: Failure | null
  /** When the returned stream broke or timed out, if it did. */
  brokeMs: number | null
  /** The routes of the model calls that could not be measured. */
  unseen: string[]
  /** True if the app answered from its own cache. Statistics and comparisons then omit the run. */
  cached?: boolean
  /** The run's model calls, in the order in which they started. */
  timeline: TimelineCall[]
}

export interface ShardShare {
  /** A hash of the measurement that the shard is part of. */
  of: string
  /** When its first call was due, in ms since 1970. */
  beganAt: number
  /** When its last call was sent, from `beganAt`. */
  lastSentMs: number
  /** The `price` and `timeoutMs` options, as text. Shards that earlier releases saved lack them. */
  options?: Record<string, string>
}

/** The result of `benchmark()` or `observe()`. It is plain data, and can be saved as JSON. */
export interface BenchmarkResult {
  /** The version of this object's format. */
  formatVersion: number
  /** The `name` option. */
  name: string | null
  /** What was measured, where and how. */
  conditions: Conditions
  /** One sample for each successful generation call. */
  samples: Sample[]
  /** The runs of an app's function; empty for a benchmark. */
  runs: RunResult[]
  /** The app's steps; empty for a benchmark. */
  steps: Step[]
  /** What the app's runs requested, which `toMatchCallSnapshot` judges; `null` for a benchmark. */
  shape: CallShape | null
  /** The generation calls that failed. */
  errors: CallError[]
  /** How far each generation call got that failed or that the app cancelled. */
  unfinished: (Unfinished & Pick<Sample, 'run' | 'startMs'>)[]
  /** Failed calls over all calls; `null` when none was made. */
  errorRate: number | null
  /** Each metric's statistics; `null` if it was not measured. In `'cold-then-warm'` mode they omit the cold run. */
  stats: Record<MetricName, Stats | null>
  /** Throughput, cost and energy over all calls together. */
  totals: Totals
  /** Present on a shard, for `merge()`. */
  share?: ShardShare
  /** Numbers that are wrong or missing, and why. */
  warnings: Warning[]
  /** Advice. It never fails a test unless the test names it. */
  notices: Notice[]
}
