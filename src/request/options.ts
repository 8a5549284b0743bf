import * as v from 'valibot'
import { type CommonOptions, commonEntries, runs, streams } from '../engine/options.ts'
import type { Message } from '../protocol/dialect.ts'
import { PROVIDER_NAMES, type ProviderName, ROUTE_NAMES, type RouteName } from '../protocol/provider-names.ts'
import { MODES, type Mode } from '../result/types.ts'
import { isJson, isObject, type JsonObject } from '../support/json.ts'
import { type Time, time } from '../support/quantities.ts'
import { amount, choice, matching, numberWhere, positive, strict, text, wholeNumber } from '../support/validate.ts'
import { ARRIVALS, type Arrivals } from '../workload/arrivals.ts'
import { shardOption, startAtOption } from './shard-options.ts'
import { type TlsOptions, tlsOption } from './tls-option.ts'
import { messagesOption, type WorkloadRow, type WorkloadSource, workloadOption } from './workloads.ts'

export interface BenchmarkOptions extends CommonOptions {
  /** @default 'ollama' */
  provider?: ProviderName
  /** As the provider's own SDK takes it. @default its usual variable, else its usual address */
  url?: string
  /** @default the provider's usual variable, which goes only to that provider's own address */
  apiKey?: string
  headers?: Record<string, string>
  /** A proxy's address, or `true` for the one in HTTPS_PROXY or HTTP_PROXY, less NO_PROXY and loopback. @default none */
  proxy?: string | boolean
  /** A private authority to trust, and a client certificate. */
  tls?: TlsOptions
  model: string
  /** Another route than the provider's chat. */
  endpoint?: RouteName
  /** For `'embeddings'`, what one call embeds; for `'rerank'`, the documents. */
  input?: string | readonly string[]
  /** For `'rerank'`. */
  query?: string
  /** A list is used in turn. Give this or `messages`. */
  prompt?: string | readonly string[]
  messages?: readonly (Message | (Message & JsonObject))[]
  system?: string
  /** In place of `prompt` and `messages`: a list of rows, or `dataset()`, `trace()` or `synthetic()`. */
  workload?: WorkloadSource | readonly WorkloadRow[]
  /** Measured calls. @default 5, or one for each stream where that is more; every row of a list, dataset or trace */
  runs?: number
  /** No call starts after this long. */
  durationMs?: Time
  /** `'cold'` unloads before every run, `'cold-then-warm'` before the first. @default 'warm' */
  mode?: Mode
  /** @default 128 */
  maxTokens?: number
  /** An error where the provider cannot set it. @default the server's */
  contextLength?: number
  /** `null` leaves it out. @default 0; unset for Anthropic */
  temperature?: number | null
  /** `null` leaves it out. @default 42, where the API has a seed */
  seed?: number | null
  /** Merged deeply into the request. */
  body?: JsonObject
  /** That many streams at once. @default 1 */
  concurrency?: number
  /** Open-loop load: arrivals per second, timed from when each call was due. */
  rate?: number
  /** Under `rate`, the cap on calls in flight. A call that waits for a place is still timed from when it was due. @default 256 */
  maxInFlight?: number
  /** How the calls of `rate` are spaced. @default 'poisson' */
  arrivals?: Arrivals
  /** Such as `'2/4'`: this machine's share of the rows and their arrivals, for `merge`. */
  shard?: string
  /** When the measured calls begin, so that shards run together. A number is in ms since 1970. */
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

/** The options that make up what the model is asked. */
const requestEntries = {
  provider: v.optional(choice(PROVIDER_NAMES)),
  model: text,
  ...v.partial(
    v.object({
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
  ).entries,
}

export const benchmarkEntries = {
  ...requestEntries,
  ...commonEntries,
  ...v.partial(
    v.object({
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
  ).entries,
}

export const benchmarkSchema = strict(benchmarkEntries)
