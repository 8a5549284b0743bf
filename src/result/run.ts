import type { Exchange, Failure } from '../protocol/exchange.ts'
import type { Fingerprint } from '../protocol/prompt/fingerprint.ts'
import type { Call } from './call.ts'

/** An HTTP call to something other than a model, with its whole response. */
export interface OtherCall
  extends Pick<Exchange, 'status' | 'contentType' | 'reads' | 'endMs' | 'failure' | 'clientError'> {
  request: Fingerprint
  headers: Record<string, string>
  /** For an answer that is not text. */
  encoding?: 'base64'
}

/** What is known of one run of an app's function, apart from its model calls. */
export interface AppRun {
  /** On the same clock as the run's calls. */
  startMs: number
  /** `endMs` and `firstByteMs` count from `startMs`, and are `null` if the returned stream was not read to its end. */
  endMs: number | null
  firstByteMs: number | null
  /** Whether the app sent its first byte before the model's answer ended. Absent if that is unknown. */
  streamsThrough?: boolean
  input?: number
  /** In a recording: a hash of the input's id. Old recordings lack it. */
  inputHash?: string
  /** The total over the run's calls, if `serverCpu` is on and every server's CPU time could be read. */
  serverCpuMs?: number
  error?: Failure
  /** When the returned stream broke or timed out, from `startMs`. */
  brokeMs?: number
  /** The function returned a stream that was not read. */
  unread?: boolean
  /** The app answered from its own cache. This is worked out from all the runs, and is never recorded. */
  cached?: boolean
  /** The routes of this run's model calls that could not be measured. */
  unseen?: string[]
  /** The routes of model calls that the process made during the run, but that could not be attributed to it. */
  outside?: string[]
  /** In a recording: the calls that `alsoRecord` names. */
  others?: OtherCall[]
  /** The run overlapped another measurement of the same server, so it must be repeated. */
  discarded?: boolean
}

/** One execution of a request or of an app's function. `C` is the type of its calls: decoded or raw. */
export interface Run<C = Call> {
  /** From 1; 0 for a run that is in no result, such as a warm-up. */
  number: number
  /** In the order in which they were made. A request's run has one. */
  calls: C[]
  /** Absent for a request, and in old recordings of a function. */
  app?: AppRun
}
