import * as v from 'valibot'
import { seconds, type Time, time } from '../support/quantities.ts'
import { choice, optionalEntries, strict, text, wholeNumber } from '../support/validate.ts'

/** Selects the calls that a fault applies to. With none of these fields, it applies to every call. */
interface FaultTrigger {
  /** The numbers of the calls to affect, counted from 1. The package's own warm-up calls are not counted. */
  calls?: readonly number[]
  /** Affect only the calls that come after this many. */
  after?: number
  /** Affect every nth call. */
  every?: number
}

interface MidStream {
  /** How many chunks are sent before the fault. @default 1 */
  afterChunks?: number
}

/** `T` is the type of a duration: `Time` as the user gives it, or a number after validation. */
type FaultWith<T> = FaultTrigger &
  (
    | {
        /** Refuses the call with HTTP 429. */
        type: 'rate-limit'
        /** The 429's Retry-After header. A bare number is seconds. @default 1 */
        retryAfterSec?: T
      }
    | {
        /** Delays the first token. */
        type: 'throttle'
        /** The length of the delay. */
        delayMs: T
      }
    | (MidStream & {
        /** Pauses in the middle of the stream. */
        type: 'stall'
        /** How long the stream pauses. @default for ever */
        ms?: T
      })
    | (MidStream & {
        /** Ends the stream with an error. */
        type: 'error'
        /** The error's message. */
        message?: string
      })
    | (MidStream & {
        /** Closes the connection in the middle of the stream. */
        type: 'drop'
      })
  )

/** A failure or delay that the fake daemon injects into its responses. */
export type Fault = FaultWith<Time>

export type CheckedFault = FaultWith<number>

const occasion = optionalEntries({
  calls: v.array(wholeNumber(1), 'must be a list of call numbers'),
  after: wholeNumber(0),
  every: wholeNumber(1),
})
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
