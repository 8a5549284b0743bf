export type ErrorKind = 'http' | 'stream' | 'timeout' | 'network' | 'protocol' | 'limit'

export interface Failure {
  /** The category of the failure. */
  kind: ErrorKind
  /** What went wrong, with keys and prompt text removed. */
  message: string
  /** The HTTP status, if the server answered with an error status. */
  status?: number
}

export interface ClientError {
  name: string
  code?: string
  /** The app aborted the call itself, and this was its reason. */
  byApp?: boolean
}

/** Milliseconds after the request, and the text that arrived then. */
export type Read = [atMs: number, text: string]

/** One request and the timestamped reads of its answer. All of a call's metrics are computed from this. */
export interface Exchange {
  path: string
  /** The request asked for a stream. */
  streamed: boolean
  /** `null` when no answer began. */
  status: number | null
  contentType: string
  /** When the call began, on a clock shared by the calls of one measurement. */
  startMs: number
  reads: Read[]
  /** When the body ended or the call failed, after `startMs`. */
  endMs: number
  /** The longest delay of this process's event loop during the call. */
  lagMs: number
  /** How long after its scheduled time the call was sent. `startMs` is then the scheduled time. */
  lateMs?: number
  failure?: Failure
  /** What an observed app's HTTP client threw, so that a replay can throw the same. */
  clientError?: ClientError
  /** The observed app closed the connection before the answer ended. */
  abandoned?: boolean
  /** When the response headers arrived. Set only for an abandoned call. */
  headMs?: number
  /** Set when the fake daemon answered: `paced` at real speed, or `scaled`, which makes client timings meaningless. */
  fake?: 'paced' | 'scaled'
  twin?: TwinInfo
}

/** What a twin (a fake daemon with a fitted profile) reports about an answer, in `TWIN_HEADER`. */
export interface TwinInfo {
  /** The conditions under which the profile was fitted. */
  fit: string
  /** Set when the request is outside the fitted range, and says how. */
  outside?: string
}

export const TWIN_HEADER = 'x-inference-budget-twin'

export const writeTwinHeader = ({ fit, outside }: TwinInfo): string =>
  String(new URLSearchParams({ fit, ...(outside && { outside }) }))

export function readTwinHeader(header: string | undefined): TwinInfo | undefined {
  const { fit, outside } = header ? Object.fromEntries(new URLSearchParams(header)) : {}
  return fit ? { fit, ...(outside && { outside }) } : undefined
}

/** The fake daemon sets this header on every answer, with its speed factor as the value. */
export const FAKE_HEADER = 'x-inference-budget-fake'

/** Tells the fake daemon that a call is a warm-up. */
export const WARMUP_HEADER = 'x-inference-budget-warmup'

export const readFakeHeader = (header: string | null | undefined): Exchange['fake'] =>
  header ? (header === '1' ? 'paced' : 'scaled') : undefined

/** An answer of 128k tokens, each in its own event, is about 40 MB. */
export const MAX_ANSWER_BYTES = 64 * 2 ** 20

export const TOO_LARGE: Failure = { kind: 'limit', message: 'The answer passed the limit of 64 MiB and was cut off.' }

export const bodyText = ({ reads }: Exchange): string => reads.map(([, text]) => text).join('')
