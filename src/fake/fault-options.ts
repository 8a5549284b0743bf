import * as v from 'valibot'
import { seconds, type Time, time } from '../support/quantities.ts'
import { choice, strict, text, wholeNumber } from '../support/validate.ts'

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

export const fault = v.pipe(
  v.looseObject({ type: choice(FAULT_TYPES) }, `must be an object whose type is one of ${FAULT_TYPES.join(', ')}.`),
  v.lazy((value) => FAULTS[(value as Fault).type] ?? v.never()) as v.GenericSchema<
    { type: Fault['type'] },
    CheckedFault
  >,
)
