import type { Meter } from '../meters/meter.ts'
import type { Dialect } from '../protocol/dialect.ts'
import type { RouteName } from '../protocol/provider-names.ts'
import type { WireCall } from '../protocol/wire-call.ts'
import type { Readings } from '../result/metrics/call-facts.ts'
import type { JsonObject } from '../support/json.ts'

/** An unmeasured request beside the calls. It never rejects once the server has been reached. */
export type Probe = (path: string, body?: JsonObject) => Promise<ProbeAnswer>

export interface ProbeAnswer {
  status: number | null
  /** The body when it is a JSON object, whatever the status; else empty. */
  json: JsonObject
  ok: boolean
  /** The answer's Server header. */
  software: string
}

/** Who is answering. What a probe could not find out stays `null`. */
export interface Identity {
  server: string | null
  serverVersion: string | null
  digest: string | null
  quantization: string | null
  contextLength: number | null
  gpuShare: number | null
}

export interface Residency {
  /** `null` when the server did not say. */
  isLoaded(): Promise<boolean | null>
  /** Asks for the unload, which may finish later. Absent where the server alone decides. */
  unload?(): Promise<void>
}

export interface Preamble {
  /** The template has enough text of its own to distort a prompt rate. */
  isLong: boolean
  /** What goes before `prefix` in this call, or `null` where the server will not say. */
  render(call: WireCall, prefix: string): Promise<string | null>
  /** Puts that text in the cache, and gives its tokens. */
  prime(call: WireCall, text: string): Promise<number | null>
}

/** A server that has been reached, and what it can do for one model. */
export interface Server {
  dialect: Dialect
  /** Sent with every call, under the user's `body`. */
  extraBody?: JsonObject
  /** The body that turns the prompt cache on or off, where there is such a switch. */
  cacheSwitch?(on: boolean): JsonObject
  /** The body that makes it generate up to the token cap, where it can. */
  fillsCap?: JsonObject
  builtInSystem?: string | null
  /** The server is known not to have the model. */
  lacksModel?: boolean
  /** The model's other names. */
  aliases?: string[]
  /** The server passes the calls on, to a model that runs elsewhere. */
  isRelay?: boolean
  /** Where the server caches the text that its template opens with, and does not count that. */
  preamble?: Preamble
  /** The server closes its socket after each stream, without saying so. */
  closesSockets?: boolean
  models(): Promise<string[]>
  /** Asked while the model is loaded. */
  identity(): Promise<Partial<Identity>>
  /** Absent where the server does not say what is loaded. */
  residency?: Residency
  /** The server's own readings, in place of this machine's. */
  meter?: Meter
}

export interface Target {
  model: string
  /** The path from the server's root to its versioned API, such as `/v1`. */
  apiPath: string
  /** It is worth asking whether a local daemon is behind a compatible route. */
  selfHosted: boolean
}

export interface Provider {
  label: string
  /** The address when neither `url` nor the variable gives one. */
  defaultUrl: string
  urlFromEnv?(): string | undefined
  /** Turns an address as the provider's own SDK takes it into a URL. */
  normalizeUrl?(address: string): string
  /** The SDK takes the versioned API's own address, which need not end in /v1. */
  urlIsApi?: boolean
  /** @default '/v1' */
  apiPath?: string
  keyVariable?: string
  /** @default the value of `keyVariable` */
  keyFromEnv?(): string | undefined
  /** Further headers from the environment. Like the key, they go only to the provider's own address. */
  headersFromEnv?(): Record<string, string | undefined>
  /** The only origin, beside the one in the base-URL variable, that gets the key from the environment. */
  keyOrigin?: string
  /** @default a bearer token */
  authHeaders?(key: string | undefined, host: string): Record<string, string>
  /** How to get a server running. */
  startHint: string
  /** How to get a missing model. */
  modelHint?(model: string): string
  defaults: { temperature: number | null; seed: number | null }
  /** Options that this API has no field for. */
  lacks: readonly ('contextLength' | 'seed')[]
  /** Its routes beside the chat. */
  routes?: Partial<Record<RouteName, Dialect>>
  connect(probe: Probe, target: Target): Promise<Server>
}

export const REPEATABLE = { temperature: 0, seed: 42 }

/** Where it cannot be counted, a long preamble leaves the prompt rate unknown. */
export const guessPreamble = (preamble: Preamble | undefined): Readings =>
  preamble?.isLong ? { preambleTokens: null } : {}
