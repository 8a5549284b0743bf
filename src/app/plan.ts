import { isRegExp } from 'node:util/types'
import * as v from 'valibot'
import { type CommonOptions, commonEntries, DEFAULTS, priceEntries, runs, streams } from '../engine/options.ts'
import type { Prices } from '../result/metrics/cost.ts'
import { fail } from '../support/errors.ts'
import { isObject, type JsonObject, withoutUndefined } from '../support/json.ts'
import { amount, callback, choice, flag, matching, strict, text } from '../support/validate.ts'
import { WATCH_SCOPES, type WatchScope } from '../transport/tap/context.ts'

/** A request's JSON body, with the fields that most APIs share. */
export interface RequestBody {
  model?: string
  stream?: boolean
  messages?: { role: string; content?: unknown }[]
  tools?: unknown[]
  [field: string]: unknown
}

/** The options of a function, in `observe` and as a side of `compare`. */
export interface FunctionOptions<Input = unknown, Chunk = Buffer> {
  /** Given to the function in turn, each at least once by default. */
  inputs?: readonly Input[]
  /** USD per million tokens, for each model by its name. A generating model that is not here has `price`. */
  prices?: Prices
  /** `'process'` sees every call that this process makes during a run, as by a server that was already listening. @default 'function' */
  scope?: WatchScope
  /** Names steps by their request. The first that matches names the call. @default the model's name */
  steps?: Record<string, (body: RequestBody) => unknown>
  /** Read a stream or async iterable that the function returns. A `Response` is always read, through a clone. @default false */
  consume?: boolean
  /** Other HTTP calls to record and replay, by a part of their address or a pattern. Their answers are kept whole. */
  alsoRecord?: readonly (string | RegExp)[]
  /** A replay serves each answer at its recorded times, and measures today's runs. @default a replay does not wait */
  pace?: 'recorded'
  /** Says which chunk of what the function returned is the first byte. Bytes come as a `Buffer`. */
  firstByte?(chunk: Chunk): unknown
}

export interface ObserveOptions<Input = unknown, Chunk = Buffer> extends CommonOptions, FunctionOptions<Input, Chunk> {
  /** How many times the function is called and measured. @default 5, or one for each input or stream where that is more */
  runs?: number
  /** Only this model's calls are samples, where the app uses several. The runs still hold every call. */
  model?: string
  /** That many runs at once. @default 1 */
  concurrency?: number
}

const byName = <Schema extends v.GenericSchema>(example: string, value: Schema) =>
  v.pipe(
    matching<Record<string, unknown>>(
      `a plain object such as ${example}`,
      (given) => isObject(given) && Object.keys(given).length > 0,
    ),
    v.record(text, value),
  )

export const functionEntries = v.partial(
  v.object({
    inputs: matching<readonly unknown[]>('a non-empty list', (value) => Array.isArray(value) && value.length > 0),
    prices: byName("{ 'gpt-4o': { input: 2.5, output: 10 } }", strict({ ...priceEntries, output: v.optional(amount) })),
    scope: choice(WATCH_SCOPES),
    steps: byName(
      '{ answer: (body) => body.stream }',
      callback as v.GenericSchema<unknown, (body: JsonObject) => unknown>,
    ),
    consume: flag,
    alsoRecord: v.array(
      matching<string | RegExp>('a part of an address, or a RegExp', (value) => isRegExp(value) || v.is(text, value)),
      'must be a list',
    ),
    pace: choice(['recorded']),
    firstByte: callback as v.GenericSchema<unknown, (chunk: unknown) => unknown>,
  }),
).entries

export const observeSchema = strict({
  ...commonEntries,
  ...functionEntries,
  ...v.partial(v.object({ runs, model: text, concurrency: streams })).entries,
})

type Checked = v.InferOutput<typeof observeSchema>

export type ObservePlan = Checked & {
  runs: number
  warmup: number
  timeoutMs: number
  /** `model` was given for the request on the other side of a comparison, so the function need not call it. */
  sharesModel?: boolean
}

export function makeObservePlan(given: Checked & Pick<ObservePlan, 'sharesModel'>): ObservePlan {
  const { concurrency = 1, inputs = [], scope } = given
  const plan: ObservePlan = {
    runs: Math.max(DEFAULTS.runs, concurrency, inputs.length),
    warmup: concurrency,
    timeoutMs: DEFAULTS.timeoutMs,
    promptCache: 'allow',
    ...withoutUndefined(given),
  }
  if (concurrency > 1 && scope === 'process')
    fail(`observe(): with scope 'process', runs that overlap could not tell whose a call is. Leave out "concurrency".`)
  if (concurrency > 1 && plan.serverCpu)
    fail(
      `observe(): "serverCpu" is for one run at a time, since runs that overlap share the server's CPU time. Leave out "concurrency".`,
    )
  if (plan.runs < concurrency)
    fail(
      `observe(): ${plan.runs} runs cannot fill ${concurrency} streams. Raise "runs", which counts those of all streams together.`,
    )
  return plan
}
