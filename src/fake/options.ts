import * as v from 'valibot'
import type { Identity } from '../providers/provider.ts'
import { fail } from '../support/errors.ts'
import { type Share, seconds, share, type Time, time } from '../support/quantities.ts'
import { choice, numberWhere, positive, strict, text, validate, wholeNumber } from '../support/validate.ts'

export interface Profile {
  tokPerSec: number
  /** Once the model is loaded and a slot is free. */
  ttftMs: Time
  /** Paid when the model is not resident. @default 0 */
  loadMs?: Time
  /** How much each call's speed and TTFT vary, as a standard deviation. @default 0 */
  jitter?: Share
  /** @default 1 */
  seed?: number
  /** How many calls it serves at once, each at full speed. @default 1 */
  slots?: number
}

/** Which calls a fault hits, counted from 1. Our own warm-ups are not counted. With none of these, it hits them all. */
interface Occasion {
  calls?: readonly number[]
  /** Only the calls after this many. */
  after?: number
  /** Every nth call. */
  every?: number
}

/** `T` is how a time is given. */
type FaultWith<T> = Occasion &
  (
    | { type: 'rate-limit' /** Sent as Retry-After. A bare number is seconds. @default 1 */; retryAfterSec?: T }
    | { type: 'throttle' /** Added before the first token. */; delayMs: T }
    | { type: 'stall' /** @default 1 */; afterChunks?: number /** @default for ever */; ms?: T }
    | { type: 'error' /** @default 1 */; afterChunks?: number; message?: string }
    | { type: 'drop' /** @default 1 */; afterChunks?: number }
  )

export type Fault = FaultWith<Time>

export type CheckedFault = FaultWith<number>

/** Give exactly one of `finals`, `recording` and `profile`. */
export interface FakeOptions {
  /** Ollama's final objects, or a file of them. They are served verbatim, in order, cycling. */
  finals?: string | object
  /** The path of a recording, whose calls are served at their own chunk times, in order, cycling. */
  recording?: string | URL
  profile?: Profile
  /** The one model that exists. @default those in the finals or the recording; with a profile, any */
  model?: string
  /** 1 is the true pace, and `Infinity` is instant. At any speed but 1, the client-timed metrics are `null`. @default 1 */
  speed?: number
  faults?: readonly Fault[]
  /** What the identity routes say. @default the recording's, else unknown */
  conditions?: Partial<Omit<Identity, 'server'>>
}

const occasion = v.partial(
  v.object({
    calls: v.array(wholeNumber(1), 'must be a list of call numbers'),
    after: wholeNumber(0),
    every: wholeNumber(1),
  }),
).entries
const afterChunks = v.optional(wholeNumber(0))

const FAULTS = {
  'rate-limit': strict({ type: v.literal('rate-limit'), ...occasion, retryAfterSec: v.optional(seconds) }),
  throttle: strict({ type: v.literal('throttle'), ...occasion, delayMs: time }),
  stall: strict({ type: v.literal('stall'), ...occasion, afterChunks, ms: v.optional(time) }),
  error: strict({ type: v.literal('error'), ...occasion, afterChunks, message: v.optional(text) }),
  drop: strict({ type: v.literal('drop'), ...occasion, afterChunks }),
}

const FAULT_TYPES = Object.keys(FAULTS) as Fault['type'][]

const fault = v.pipe(
  v.looseObject({ type: choice(FAULT_TYPES) }, `must be an object whose type is one of ${FAULT_TYPES.join(', ')}.`),
  v.lazy((value) => FAULTS[(value as Fault).type] ?? v.never()) as v.GenericSchema<
    { type: Fault['type'] },
    CheckedFault
  >,
)

const fakeEntries = v.partial(
  v.object({
    finals: v.unknown(),
    recording: v.unknown(),
    profile: strict({
      tokPerSec: positive,
      ttftMs: time,
      loadMs: v.optional(time),
      jitter: v.optional(share),
      slots: v.optional(wholeNumber(1)),
      seed: v.optional(wholeNumber(0)),
    }),
    model: text,
    speed: numberWhere('a number above 0, or Infinity', (speed) => speed > 0),
    faults: v.array(fault, 'must be a list'),
    conditions: strict(
      v.partial(
        v.object({
          digest: v.nullable(text),
          quantization: v.nullable(text),
          serverVersion: v.nullable(text),
          contextLength: v.nullable(wholeNumber(1)),
          gpuShare: v.nullable(numberWhere('a number from 0 to 1', (n) => n >= 0 && n <= 1)),
        }),
      ).entries,
    ),
  }),
).entries

export interface CheckedFake extends Omit<FakeOptions, 'finals' | 'recording' | 'profile' | 'faults'> {
  finals?: unknown
  recording?: unknown
  profile?: Profile & { ttftMs: number; loadMs?: number; jitter?: number }
  faults?: readonly CheckedFault[]
}

/** `more` are the caller's own options. */
export function checkFake<More>(
  options: More,
  more: v.ObjectEntries,
  caller: string,
): CheckedFake & Omit<More, keyof FakeOptions> {
  const checked = validate(strict({ ...fakeEntries, ...more }), options, caller) as CheckedFake &
    Omit<More, keyof FakeOptions>
  const { finals, recording, profile } = checked
  if ([finals, recording, profile].filter((source) => source !== undefined).length !== 1) {
    fail(
      `${caller}: give exactly one of "finals", "recording" and "profile", as in { profile: { tokPerSec: 50, ttftMs: 200 } }.`,
    )
  }
  return checked
}
