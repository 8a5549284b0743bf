import { isRegExp } from 'node:util/types'
import * as v from 'valibot'
import type { ServerCpu } from '../meters/local.ts'
import type { Price } from '../result/metrics/cost.ts'
import type { Progress } from '../result/progress.ts'
import { isObject } from '../support/json.ts'
import { type Fraction, fraction, type Time, time } from '../support/quantities.ts'
import {
  amount,
  callback,
  choice,
  flag,
  matching,
  optionalEntries,
  strict,
  text,
  wholeNumber,
} from '../support/validate.ts'
import { SOURCES, type Source } from './source.ts'

/** The options that `benchmark`, `observe`, `compare`, `sweep` and `capacity` share. */
export interface CommonOptions {
  /** The number of unmeasured runs to make first. @default 1 for each stream, or 0 in the cold modes */
  warmup?: number
  /**
   * `'miss'` defeats the server's prompt cache, so that every call evaluates its whole prompt. `'allow'` does not.
   * @default 'miss', or 'allow' for an app's function
   */
  promptCache?: 'miss' | 'allow'
  /** Time limit for each call, including reading the response body. @default 120_000 */
  timeoutMs?: Time
  /** The fraction of calls that may fail or lack a budgeted metric, such as `0.01` or `'1%'`. @default 0 */
  maxErrorRate?: Fraction
  /**
   * The model's prices in USD per million tokens, or `'list'` to take them from the bundled list of hosted models.
   * @default none, so costs are `null` unless the server states them
   */
  price?: Price | 'list'
  /** A name for the measurement in reports and file names. */
  name?: string
  /** A label for the kind of work, such as `'text'`, `'code'` or `'chat'`. It is stored in the result's conditions. */
  task?: string
  /** A description of the server's hardware. @default detected for a server on this machine, otherwise unknown */
  hardware?: string
  /**
   * `'live'` calls the server, `'record'` also saves its responses, and `'replay'` uses those instead of a server.
   * `'auto'` replays a recording that still matches, and otherwise records it. In CI, `'auto'` only replays.
   * @default INFERENCE_BUDGET_SOURCE, or 'live'
   */
  source?: Source
  /** The path of the recording. @default under Vitest or Jest, a file in `__recordings__` named after the test */
  recording?: string
  /** Store the text of the model's answers in the recording, instead of placeholder text. @default false */
  keepText?: boolean
  /** Text to ignore when matching a request to its recording, such as dates and ids. Pass it when recording too. */
  normalize?: readonly RegExp[]
  /** Measure `serverCpuMs` for a server on this Linux machine. Give `{ pid }` for a container. @default false */
  serverCpu?: ServerCpu
  /** Wait until no other measurement on this machine is using the same server. @default true */
  lock?: boolean
  /** Stops the measurement, which then rejects with an `AbortError` that has the partial result. */
  signal?: AbortSignal
  /** Called during warm-up and after each run, with the number done and the estimated time left. */
  onProgress?: (progress: Progress) => void
}

export const MAX_RUNS = 1_000_000
const MAX_STREAMS = 4096
const MAX_TIMER_MS = 2 ** 31 - 1

export const runs = wholeNumber(1, MAX_RUNS)

export const streams = wholeNumber(1, MAX_STREAMS)

const rateEntries = {
  input: amount,
  output: amount,
  cachedInput: v.optional(amount),
  cacheWrite: v.optional(amount),
  cacheWrite1h: v.optional(amount),
  cacheWrite12h: v.optional(amount),
}

export const priceEntries = { ...rateEntries, tiers: v.optional(v.record(v.string(), strict(rateEntries))) }

export const commonEntries = optionalEntries({
  warmup: wholeNumber(0, MAX_RUNS),
  promptCache: choice(['miss', 'allow']),
  timeoutMs: v.pipe(
    time,
    v.check((ms) => ms >= 1 && ms <= MAX_TIMER_MS, `must be from 1 to ${MAX_TIMER_MS} milliseconds`),
  ),
  maxErrorRate: v.pipe(fraction, v.maxValue(1, 'must be at most 100%.')),
  price: v.lazy((value) =>
    isObject(value)
      ? strict(priceEntries)
      : v.literal('list', "must be an object such as { input: 3, output: 15 }, or 'list'"),
  ),
  name: text,
  task: text,
  hardware: text,
  source: choice(SOURCES),
  recording: text,
  keepText: flag,
  serverCpu: v.lazy((value) =>
    isObject(value) ? strict({ pid: wholeNumber(1) }) : v.boolean('must be true, false or { pid }'),
  ),
  normalize: v.array(matching<RegExp>('a RegExp', isRegExp), 'must be a list of RegExps'),
  lock: flag,
  signal: matching<AbortSignal>('an AbortSignal', (value) => isObject(value) && 'aborted' in value),
  onProgress: callback as v.GenericSchema<unknown, (progress: Progress) => void>,
})

export type CheckedCommon = v.InferOutput<v.ObjectSchema<typeof commonEntries, undefined>>

export const DEFAULTS = { runs: 5, maxTokens: 128, timeoutMs: 120_000, maxInFlight: 256 }
