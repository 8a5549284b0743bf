import type { ProviderName } from '../protocol/provider-names.ts'
import type { CallShape } from './shape.ts'
import type { Conditions, Step, StepConditions } from './types.ts'
import type { Notice } from './warnings/codes.ts'

type DerivedCondition = 'servedModel' | 'runs' | 'callsPerRun' | 'promptTokens' | 'timedBy' | 'twin' | 'priceList'
type LabelCondition = 'task' | 'maxErrorRate' | 'source' | 'pace' | 'partial'

/**
 * What is known of a measurement apart from its calls. A recording stores it, so a replay need not query the server.
 */
export interface Setup extends Omit<Conditions, DerivedCondition | LabelCondition> {
  askedContextLength: number | null
  /** The load time of an unmeasured warm call. */
  warmLoadMs: number | null
  loopback: boolean
  /** The calls were made by an app, so a run can have any number of them. */
  observed: boolean
  /** What differed among an app's calls, such as the model. */
  mixed: string[]
  /** The other names by which the server lists the model. */
  aliases?: string[]
  /** Why the server's CPU time is missing, where it was asked for. */
  cpuLack?: string
  /** Why the warm-up failed, for a step of a sweep. */
  failedWarmUp?: string
  /** Each run is one call on every stream. */
  batches?: boolean
  /** For a shard: a hash of the whole measurement, and the Unix time (ms) of zero on the calls' clock. */
  share?: { of: string; clockZeroAt: number }
  /** How an app's calls were assigned to its runs. Absent in a recording made before background calls counted. */
  capture?: {
    settleMs: number
    /** The routes of the calls that started too late to count. */
    lateRoutes: string[]
    /** The app's own routes that look like a model's. */
    ownRoutes: string[]
  }
  /** Only an app has steps. */
  steps?: Step[]
  notices?: Notice[]
  /** Never recorded: a replay builds it from the requests that the current code makes. */
  shape?: CallShape | null
}

export const unknownSetup = (provider: ProviderName): Setup => ({
  provider,
  url: null,
  proxy: null,
  endpoint: null,
  model: null,
  digest: null,
  quantization: null,
  contextLength: null,
  gpuShare: null,
  memoryBytes: null,
  slots: null,
  server: null,
  serverVersion: null,
  hardware: null,
  machineWait: null,
  otherLoad: null,
  mode: null,
  concurrency: null,
  rate: null,
  arrivals: null,
  durationMs: null,
  shard: null,
  workload: null,
  sharedPrefix: false,
  temperature: null,
  seed: null,
  maxTokens: null,
  promptHash: null,
  promptCache: null,
  cachePrefix: false,
  adjusted: [],
  measuredAt: null,
  askedContextLength: null,
  warmLoadMs: null,
  loopback: false,
  observed: false,
  mixed: [],
})

/** The conditions that are named in `mixed` when an app's calls differ in them. */
const NOTABLE = ['provider', 'url', 'model', 'maxTokens', 'temperature']

/** The conditions that all of an app's calls share. A condition in which they differ is `null`. */
export function mergeConditions(all: readonly StepConditions[]): Setup {
  const [first] = all
  if (!first) return { ...unknownSetup('ollama'), observed: true }
  const keys = Object.keys(first) as (keyof StepConditions)[]
  const differing = keys.filter((key) => all.some((conditions) => conditions[key] !== first[key]))
  return {
    ...unknownSetup(first.provider),
    ...first,
    ...Object.fromEntries(differing.map((key) => [key, null])),
    provider: first.provider,
    model: [...new Set(all.flatMap(({ model }) => model ?? []))].join(' + ') || null,
    loopback: all.every(({ loopback }) => loopback),
    mixed: differing.filter((key) => NOTABLE.includes(key)),
    observed: true,
  }
}
