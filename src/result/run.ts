import type { Exchange, Failure } from '../protocol/exchange.ts'
import type { Fingerprint } from '../protocol/prompt/fingerprint.ts'
import type { Call } from './call.ts'

/** An HTTP call that is no model's, with its whole answer. */
export interface OtherCall extends Pick<Exchange, 'status' | 'contentType' | 'reads' | 'endMs' | 'failure'> {
  request: Fingerprint
  headers: Record<string, string>
  /** For an answer that is not text. */
  encoding?: 'base64'
}

/** What is known of one call of an app's function, beside its model calls. */
export interface AppRun {
  /** On the clock of its calls. */
  startMs: number
  /** These two count from `startMs`. They are `null` when what the function returned was not read to its end. */
  endMs: number | null
  firstByteMs: number | null
  /** The first byte left before the answer had ended. Absent where that could not be told. */
  streamsThrough?: boolean
  input?: number
  /** Over all its calls, where that was asked for and every server's could be read. */
  serverCpuMs?: number
  error?: Failure
  /** When what it returned broke or was given up on, from `startMs`. */
  brokeMs?: number
  /** It returned a stream, which was left unread. */
  unread?: boolean
  /** The routes of the model calls that it caused and that could not be measured. */
  unseen?: string[]
  /** The routes of the model calls that this process made meanwhile, and that may or may not be its own. */
  outside?: string[]
  /** In a recording: the calls that `alsoRecord` names. */
  others?: OtherCall[]
  /** It shared a server with another measurement, and is to be repeated. */
  discarded?: boolean
}

/** One execution of a request or of an app's function, as plain data. `C` is how its calls are held. */
export interface Run<C = Call> {
  /** From 1; 0 for a run that is in no result, such as a warm-up. */
  number: number
  /** In the order in which they were made. A request's run has one. */
  calls: C[]
  /** Absent for a request, and for a function that was recorded in format 1. */
  app?: AppRun
}
