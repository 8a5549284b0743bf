import type { Meter } from '../meters/meter.ts'
import type { Dialect } from '../protocol/dialect.ts'
import type { RouteName } from '../protocol/provider-names.ts'
import type { WireCall } from '../protocol/wire-call.ts'
import type { Readings } from '../result/metrics/call-facts.ts'
import type { Conditions } from '../result/types.ts'
import type { JsonObject } from '../support/json.ts'

/** An unmeasured request for information. It never rejects once the server has been reached. */
export type Probe = (path: string, body?: JsonObject) => Promise<ProbeAnswer>

export interface ProbeAnswer {
  status: number | null
  /** The body if it is a JSON object, whatever the status. Otherwise it is empty. */
  json: JsonObject
  ok: boolean
  /** The response's Server header. */
  software: string
}

/** What a server reports about itself and the model. Unknown values are `null`. */
export type ServerIdentity = Pick<
  Conditions,
  'server' | 'serverVersion' | 'digest' | 'quantization' | 'contextLength' | 'gpuShare' | 'memoryBytes' | 'slots'
>

export interface Residency {
  /** `null` when the server did not say. */
  isLoaded(): Promise<boolean | null>
  /** Requests an unload, which may finish later. Absent if the server cannot be told to unload. */
  unload?(): Promise<void>
}

/** The text that a chat template puts before the prompt. */
export interface Preamble {
  /** True if that text is long enough to distort the prompt rate. */
  isLong: boolean
  /** Returns the text that precedes `prefix` in this call, or `null` if the server does not show it. */
  render(call: WireCall, prefix: string): Promise<string | null>
  /** Puts that text in the server's cache, and returns its token count. */
  prime(call: WireCall, text: string): Promise<number | null>
}

/** A connected server, and what it supports for one model. */
export interface Server {
  dialect: Dialect
  /** Fields to send with every call. The user's `body` overrides them. */
  extraBody?: JsonObject
  /** The fields that turn the prompt cache on or off, if the server has such a switch. */
  cacheSwitch?(on: boolean): JsonObject
  /** The fields that make the server generate up to the token limit, if it can. */
  fillsCap?: JsonObject
  builtInSystem?: string | null
  /** True if the server is known not to have the model. */
  lacksModel?: boolean
  /** The model's other names. */
  aliases?: string[]
  /** True if the server forwards calls to a model that runs elsewhere. */
  isRelay?: boolean
  /** Present if the server caches the start of its chat template without reporting those tokens as cached. */
  preamble?: Preamble
  /** True if the server closes its socket after each stream, although it offers keep-alive. */
  closesSockets?: boolean
  models(): Promise<string[]>
  /** Call this while the model is loaded. */
  identity(): Promise<Partial<ServerIdentity>>
  /** Absent if the server does not report which models are loaded. */
  residency?: Residency
  /** The server's own energy and CPU readings, used instead of this machine's. */
  meter?: Meter
}

export interface ConnectOptions {
  model: string
  /** The path from the server's root to its versioned API, such as `/v1`. */
  apiPath: string
  /** Whether to check for Ollama behind a compatible API. */
  selfHosted: boolean
}

export type Provider = ProviderSpec & { label: string }

export interface ProviderSpec {
  /** The address to use when neither `url` nor the environment gives one. */
  defaultUrl: string
  urlFromEnv?(): string | undefined
  /** Converts an address in the form that the provider's SDK accepts into a URL. */
  normalizeUrl?(address: string): string
  /** True if the SDK takes the address of the versioned API itself, which need not end in /v1. */
  urlIsApi?: boolean
  /** @default '/v1' */
  apiPath?: string
  keyVariable?: string
  /** @default the value of `keyVariable` */
  keyFromEnv?(): string | undefined
  /** Extra headers from the environment. Like the key, they are sent only to the provider's own address. */
  headersFromEnv?(): Record<string, string | undefined>
  /** The only origin, apart from the one in the base-URL variable, that is sent the key from the environment. */
  keyOrigin?: string
  /** @default a bearer token */
  authHeaders?(key: string | undefined, host: string): Record<string, string>
  /** Advice for the error when no server answers. */
  startHint: string
  /** Advice for the error when the model is missing. */
  modelHint?(model: string): string
  defaults: { temperature: number | null; seed: number | null }
  /** Options that this API has no field for. */
  lacks: readonly ('contextLength' | 'seed')[]
  /** The routes that it has in addition to chat. */
  routes?: Partial<Record<RouteName, Dialect>>
  connect(probe: Probe, target: ConnectOptions): Promise<Server>
}

export const FIXED_SAMPLING = { temperature: 0, seed: 42 }

/** The readings for a preamble that cannot be counted. A long one makes the prompt rate unknown. */
export const guessPreamble = (preamble: Preamble | undefined): Readings =>
  preamble?.isLong ? { preambleTokens: null } : {}
