import * as v from 'valibot'
import { type CommonOptions, commonEntries, runs, streams } from '../engine/options.ts'
import type { Message } from '../protocol/dialect.ts'
import { PROVIDER_NAMES, type ProviderName, ROUTE_NAMES, type RouteName } from '../protocol/provider-names.ts'
import { MODES, type Mode } from '../result/types.ts'
import { isJson, isObject, type JsonObject } from '../support/json.ts'
import { type Time, time } from '../support/quantities.ts'
import {
  amount,
  choice,
  matching,
  numberWhere,
  optionalEntries,
  positive,
  strict,
  text,
  wholeNumber,
} from '../support/validate.ts'
import { ARRIVALS, type Arrivals } from '../workload/arrivals.ts'
import { shardOption, startAtOption } from './shard-options.ts'
import { type TlsOptions, tlsOption } from './tls-option.ts'
import { messagesOption, type WorkloadRow, type WorkloadSource, workloadOption } from './workloads.ts'

/** The options of `benchmark`: which model to call, what to send, and under what load. */
export interface BenchmarkOptions extends CommonOptions {
  /** The kind of server, which decides the API format and the default address. @default 'ollama' */
  provider?: ProviderName
  /** The server's address, as the provider's SDK takes it. @default the provider's environment variable or default */
  url?: string
  /** The API key. @default the provider's environment variable, which is sent only to the provider's own address */
  apiKey?: string
  /** Extra HTTP headers for every request. */
  headers?: Record<string, string>
  /** A proxy's URL, or `true` to use HTTPS_PROXY or HTTP_PROXY, except for NO_PROXY and loopback. @default none */
  proxy?: string | boolean
  /** A private certificate authority to trust, or a client certificate to present. */
  tls?: TlsOptions
  /** The model's name on the server, such as `'llama3.2:1b'`. */
  model: string
  /** Call `'completions'`, `'embeddings'` or `'rerank'` instead of the chat route. @default the chat route */
  endpoint?: RouteName
  /** The texts that each call embeds (`endpoint: 'embeddings'`) or ranks (`endpoint: 'rerank'`). */
  input?: string | readonly string[]
  /** The query to rank the texts in `input` against, for `endpoint: 'rerank'`. */
  query?: string
  /** The user's prompt. With a list, the runs cycle through it. Give one of `prompt`, `messages` and `workload`. */
  prompt?: string | readonly string[]
  /** A whole conversation to send in each call, instead of `prompt`. */
  messages?: readonly (Message | (Message & JsonObject))[]
  /** The system prompt. */
  system?: string
  /** Varied requests to send instead of `prompt`: a list of rows, `dataset()`, `trace()` or `synthetic()`. */
  workload?: WorkloadSource | readonly WorkloadRow[]
  /** The number of measured calls. @default 5, at least one per stream; every row of a list, dataset or trace */
  runs?: number
  /** Stop starting new calls after this long. */
  durationMs?: Time
  /** `'cold'` unloads the model before every run, and `'cold-then-warm'` before the first only. @default 'warm' */
  mode?: Mode
  /** The maximum number of tokens to generate in each call. @default 128 */
  maxTokens?: number
  /** The context window in tokens. It is an error if the provider cannot set it. @default the server's setting */
  contextLength?: number
  /** The sampling temperature. `null` omits it from the request. @default 0, or omitted for Anthropic */
  temperature?: number | null
  /** The sampling seed. `null` omits it from the request. @default 42, if the API has a seed */
  seed?: number | null
  /** Extra fields to deep-merge into the request body, such as `{ options: { num_thread: 4 } }`. */
  body?: JsonObject
  /** The number of parallel streams. Each sends its next call when the previous one ends. @default 1 */
  concurrency?: number
  /** Calls per second, sent whether or not earlier calls have ended. Each is timed from when it was due. */
  rate?: number
  /** The maximum number of open calls under `rate`. Time spent waiting for a place counts as latency. @default 256 */
  maxInFlight?: number
  /** How calls are spaced under `rate`: at random (`'poisson'`) or evenly (`'constant'`). @default 'poisson' */
  arrivals?: Arrivals
  /** Send only this machine's part of the load, such as `'2/4'`. Combine the parts' results with `merge`. */
  shard?: string
  /** When to start the measured calls, so that shards overlap: a Date, an ISO time, or milliseconds since 1970. */
  startAt?: Date | string | number
}

const isText = (value: unknown) => typeof value === 'string' && value.trim() !== ''

const texts = matching<string | readonly string[]>(
  'a non-empty string, or a list of them',
  (value) => isText(value) || (Array.isArray(value) && value.length > 0 && value.every(isText)),
)

export const proxyOption = matching<string | boolean>(
  "a proxy's address, or true for the usual variables",
  (value) => typeof value === 'boolean' || isText(value),
)

/** The options that determine the request to the model. */
const requestEntries = {
  provider: v.optional(choice(PROVIDER_NAMES)),
  model: text,
  ...optionalEntries({
    system: v.string('must be a string'),
    endpoint: v.pipe(
      v.unknown(),
      v.check(
        (value) => !/[/:.]/.test(String(value)),
        `names a route: ${ROUTE_NAMES.join(', ')}. An address goes in "url".`,
      ),
      choice(ROUTE_NAMES),
    ),
    prompt: texts,
    input: texts,
    query: text,
    messages: messagesOption,
    workload: workloadOption,
    maxTokens: wholeNumber(1),
    contextLength: wholeNumber(1),
    temperature: v.nullable(amount),
    seed: v.nullable(numberWhere('a whole number or null', Number.isSafeInteger)),
    body: matching<JsonObject>('an object that JSON can hold', (value) => isObject(value) && isJson(value)),
  }),
}

export const benchmarkEntries = {
  ...requestEntries,
  ...commonEntries,
  ...optionalEntries({
    url: text,
    proxy: proxyOption,
    tls: tlsOption,
    apiKey: v.string('must be a string'),
    headers: matching<Record<string, string>>(
      'a plain object of strings',
      (value) =>
        isObject(value) &&
        typeof value.get !== 'function' &&
        Object.values(value).every((item) => typeof item === 'string'),
    ),
    runs,
    mode: choice(MODES),
    concurrency: streams,
    rate: positive,
    maxInFlight: streams,
    durationMs: v.pipe(time, v.minValue(1, 'must be at least 1 ms')),
    arrivals: choice(ARRIVALS),
    shard: shardOption,
    startAt: startAtOption,
  }),
}

export const benchmarkSchema = strict(benchmarkEntries)
