import type { ProviderName } from '../protocol/provider-names.ts'
import type { Conditions } from './types.ts'

type Arithmetic = 'servedModel' | 'runs' | 'callsPerRun' | 'promptTokens' | 'timedBy'
type Label = 'task' | 'maxErrorRate' | 'source' | 'partial'

/** What is known of a measurement beside its calls. A recording stores it, so a replay needs no probes. */
export interface Setup extends Omit<Conditions, Arithmetic | Label> {
  askedContextLength: number | null
  /** The load time of an unmeasured warm call. */
  warmLoadMs: number | null
  loopback: boolean
  /** The calls were an app's own, so one run may hold any number of them. */
  observed: boolean
  /** What differed among an app's calls, such as the model. */
  mixed: string[]
}

export const unknownSetup = (provider: ProviderName): Setup => ({
  provider,
  url: null,
  model: null,
  digest: null,
  quantization: null,
  contextLength: null,
  gpuShare: null,
  server: null,
  serverVersion: null,
  hardware: null,
  mode: null,
  concurrency: null,
  rate: null,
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
