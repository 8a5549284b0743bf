import { isRegExp } from 'node:util/types'
import * as v from 'valibot'
import { type CommonOptions, commonEntries, DEFAULTS, priceEntries, runs, streams } from '../engine/options.ts'
import type { Prices } from '../result/metrics/cost.ts'
import { fail } from '../support/errors.ts'
import { isObject, type JsonObject, withoutUndefined } from '../support/json.ts'
import { amount, callback, choice, flag, matching, optionalEntries, strict, text } from '../support/validate.ts'
import { WATCH_SCOPES, type WatchScope } from '../transport/tap/context.ts'
import { type AppFakeOptions, withFakeSource } from './fake-server.ts'
import { findRelay, type Relay, serverAddress } from './relay.ts'

/** A request's JSON body, with the fields that most APIs share. */
export interface RequestBody {
  /** The name of the model that the request asks for. */
  model?: string
  /** Whether the request asks for a streamed answer. */
  stream?: boolean
  /** The conversation, in a request to a chat API. */
  messages?: { role: string; content?: unknown }[]
  /** The tools that the request offers to the model. */
  tools?: unknown[]
  [field: string]: unknown
}

/** The options of a function, in `observe` and as a side of `compare`. */
export interface FunctionOptions<Input = unknown, Chunk = Buffer> {
  /** The function's argument in each run, in order. Unless you set `runs`, every input is used at least once. */
  inputs?: readonly Input[]
  /** Names an input in a call snapshot, so that it stays the same input when its value changes. @default a hash of its value */
  inputId?(input: Input): string
  /**
   * Prices in USD per million tokens, by model name. `'list'` takes them from the bundled list of hosted models, and
   * `{ list: true, 'my-model': { … } }` overrides some. A generating model that has no price here uses `price`.
   */
  prices?: Prices
  /**
   * `'allow'` keeps the runs that the app answers from its own cache.
   * @default they are left out of the run statistics, with the warning `app-cached`
   */
  appCache?: 'allow'
  /**
   * Which calls belong to a run: those that the function causes, or all that this process makes meanwhile.
   * Use `'process'` if the function calls a server that was already listening in this process.
   * @default 'function'
   */
  scope?: WatchScope
  /**
   * A relay from `startRelay`, for a backend in another process. A run then also has the calls that pass through the
   * relay while it lasts, or within `settleMs` after.
   */
  relay?: Relay
  /** With `relay`, the backend's address. Set it if the function's requests to the backend look like model calls. */
  backend?: string
  /**
   * Answers every model call with a fake, on any client and address, so that no server or key is needed. `true` gives
   * short, quick answers. An object takes the options of `fakeDaemon`, such as `replies`, `profile` and `faults`.
   * @default false
   */
  fake?: boolean | AppFakeOptions
  /**
   * How long after a run, or after its last call, a background call may start and still count for that run.
   * A later call is not counted, and raises the warning `late-calls`.
   * @default 100
   */
  settleMs?: number
  /** Step names, each with a test of the request body. A call gets the first that matches. @default the model's name */
  steps?: Record<string, (body: RequestBody) => unknown>
  /** Read a stream that the function returns to its end. A `Response` is always read, via a clone. @default false */
  consume?: boolean
  /** Other HTTP calls to record and replay, by a part of their URL or a pattern. Their responses are stored in full. */
  alsoRecord?: readonly (string | RegExp)[]
  /** Replay each answer at its recorded speed, and measure the runs again. @default a replay does not wait */
  pace?: 'recorded'
  /** Picks the returned stream's chunk that ends `firstByteMs`: the first that it accepts. Bytes come as a `Buffer`. */
  firstByte?(chunk: Chunk): unknown
}

export interface ObserveOptions<Input = unknown, Chunk = Buffer> extends CommonOptions, FunctionOptions<Input, Chunk> {
  /** The number of measured runs. @default 5, the number of `inputs`, or `concurrency`, whichever is greatest */
  runs?: number
  /** If the app uses several models, only this one's calls are samples. Run totals still count every call. */
  model?: string
  /** The number of runs in progress at the same time. @default 1 */
  concurrency?: number
  /**
   * How a replay finds a call's answer. `'exact'` needs the recorded request. With `'step'`, an edited call gets the
   * answer that was recorded for its input and step, so that a call snapshot can judge the edit with no server. Such a
   * call has no times or token counts.
   * @default 'exact'
   */
  match?: 'exact' | 'step'
}

const byName = <Schema extends v.GenericSchema>(example: string, value: Schema) =>
  v.pipe(
    matching<Record<string, unknown>>(
      `a plain object such as ${example}`,
      (given) => isObject(given) && Object.keys(given).length > 0,
    ),
    v.record(text, value),
  )

const modelPrice = strict({ ...priceEntries, output: v.optional(amount) })

const pricesSchema: v.GenericSchema<unknown, Prices> = v.lazy((value) => {
  if (value === 'list') return v.literal('list')
  if (isObject(value) && typeof value.list === 'boolean') return v.objectWithRest({ list: flag }, modelPrice)
  return byName("{ 'gpt-4o': { input: 2.5, output: 10 } }, or 'list'", modelPrice)
})

export const functionEntries = optionalEntries({
  inputs: matching<readonly unknown[]>('a non-empty list', (value) => Array.isArray(value) && value.length > 0),
  inputId: callback as v.GenericSchema<unknown, (input: unknown) => unknown>,
  prices: pricesSchema,
  appCache: choice(['allow']),
  scope: choice(WATCH_SCOPES),
  relay: matching<Relay>('the result of `await startRelay()`, and still be open.', (value) => !!findRelay(value)),
  backend: serverAddress,
  steps: byName(
    '{ answer: (body) => body.stream }',
    callback as v.GenericSchema<unknown, (body: JsonObject) => unknown>,
  ),
  fake: matching<boolean | AppFakeOptions>(
    'true, or an object such as { replies: [...] }',
    (value) => typeof value === 'boolean' || isObject(value),
  ),
  settleMs: amount,
  consume: flag,
  alsoRecord: v.array(
    matching<string | RegExp>('a part of an address, or a RegExp', (value) => isRegExp(value) || v.is(text, value)),
    'must be a list',
  ),
  pace: choice(['recorded']),
  firstByte: callback as v.GenericSchema<unknown, (chunk: unknown) => unknown>,
})

export const observeSchema = strict({
  ...commonEntries,
  ...functionEntries,
  ...optionalEntries({ runs, model: text, concurrency: streams, match: choice(['exact', 'step']) }),
})

type CheckedObserveOptions = v.InferOutput<typeof observeSchema>

export type ObservePlan = CheckedObserveOptions & {
  runs: number
  warmup: number
  timeoutMs: number
  settleMs: number
  /** `model` was given for the request on the other side of a comparison, so the function need not call it. */
  sharesModel?: boolean
}

/** Whether a run gets calls by when they are made, instead of only by their async context. Such runs take turns. */
export const attributesByTime = ({ scope, relay }: ObservePlan): boolean => scope === 'process' || relay !== undefined

export function makeObservePlan(given: CheckedObserveOptions & Pick<ObservePlan, 'sharesModel'>): ObservePlan {
  const { concurrency = 1, inputs = [], relay } = given
  const plan: ObservePlan = {
    runs: Math.max(DEFAULTS.runs, concurrency, inputs.length),
    warmup: concurrency,
    timeoutMs: DEFAULTS.timeoutMs,
    settleMs: 100,
    promptCache: 'allow',
    ...withFakeSource(withoutUndefined(given)),
  }
  if (concurrency > 1 && attributesByTime(plan))
    fail(
      `observe(): with ${relay ? 'a relay' : "scope 'process'"}, runs that overlap could not tell whose a call is. Leave out "concurrency".`,
    )
  if (plan.backend && !relay) fail('"backend" is the address of a backend that uses a relay. Pass "relay" too.')
  if (concurrency > 1 && plan.serverCpu)
    fail(
      `observe(): "serverCpu" is for one run at a time, since runs that overlap share the server's CPU time. Leave out "concurrency".`,
    )
  if (plan.match === 'step' && plan.pace)
    fail(`observe(): with match 'step', an edited call has no recorded times to keep to. Leave out "pace", or "match".`)
  if (plan.runs < concurrency)
    fail(
      `observe(): ${plan.runs} runs cannot fill ${concurrency} streams. Raise "runs", which counts those of all streams together.`,
    )
  return plan
}
