import { isRegExp } from 'node:util/types'
import * as v from 'valibot'
import type { ServerCpu } from '../meters/local.ts'
import type { Price } from '../result/metrics/cost.ts'
import type { Progress } from '../result/progress.ts'
import { isObject } from '../support/json.ts'
import { type Share, share, type Time, time } from '../support/quantities.ts'
import { amount, callback, choice, flag, matching, strict, text, wholeNumber } from '../support/validate.ts'
import { SOURCES, type Source } from './source.ts'

/** The options of every kind of measurement. */
export interface CommonOptions {
  /** Unmeasured calls first. @default 1 for each stream; 0 in the cold modes */
  warmup?: number
  /** `'miss'` makes the server evaluate the whole prompt on every call. @default 'miss'; 'allow' for observe() */
  promptCache?: 'miss' | 'allow'
  /** For one whole call, body included. @default 120_000 */
  timeoutMs?: Time
  /** The share of calls that may fail, or lack a budgeted metric. @default 0 */
  maxErrorRate?: Share
  /** USD per million tokens. No price table is built in. */
  price?: Price
  name?: string
  /** A label for the kind of work: text, code, pdf, image, chat or any other word. */
  task?: string
  /** Describes the server. @default detected for a loopback server, else unknown */
  hardware?: string
  /** @default INFERENCE_BUDGET_SOURCE, else 'live' */
  source?: Source
  /** The recording's file. @default under a test runner, one named after the test */
  recording?: string
  /** Keep the answers' text in a recording. @default false */
  keepText?: boolean
  /** Their matches are ignored when a request is held against its recording, as for dates and ids. Give them when recording too. */
  normalize?: readonly RegExp[]
  /** Read the CPU time of a server on this machine, on Linux: `serverCpuMs`. `pid` names its process, as for a container. @default false */
  serverCpu?: ServerCpu
  /** Take turns with this machine's other measurements of the same server. @default true */
  lock?: boolean
  signal?: AbortSignal
  onProgress?: (progress: Progress) => void
}

export const MAX_RUNS = 1_000_000
const MAX_STREAMS = 4096
const MAX_TIMER_MS = 2 ** 31 - 1

export const runs = wholeNumber(1, MAX_RUNS)

export const streams = wholeNumber(1, MAX_STREAMS)

export const priceEntries = {
  input: amount,
  output: amount,
  cachedInput: v.optional(amount),
  cacheWrite: v.optional(amount),
  cacheWrite1h: v.optional(amount),
}

export const commonEntries = v.partial(
  v.object({
    warmup: wholeNumber(0, MAX_RUNS),
    promptCache: choice(['miss', 'allow']),
    timeoutMs: v.pipe(
      time,
      v.check((ms) => ms >= 1 && ms <= MAX_TIMER_MS, `must be from 1 to ${MAX_TIMER_MS} milliseconds`),
    ),
    maxErrorRate: v.pipe(share, v.maxValue(1, 'must be at most 100%.')),
    price: strict(priceEntries),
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
  }),
).entries

export type CheckedCommon = v.InferOutput<v.ObjectSchema<typeof commonEntries, undefined>>

export const DEFAULTS = { runs: 5, maxTokens: 128, timeoutMs: 120_000, maxInFlight: 256 }
