export type ErrorKind = 'http' | 'stream' | 'timeout' | 'network' | 'protocol' | 'limit'

export interface Failure {
  kind: ErrorKind
  message: string
  status?: number
}

/** Milliseconds after the request, and the text that arrived then. */
export type Read = [atMs: number, text: string]

/** One request and the timestamped reads of its answer: all that the arithmetic ever sees of a call. */
export interface Exchange {
  path: string
  /** Whether the request asked for a stream. */
  streamed: boolean
  /** `null` when no answer began. */
  status: number | null
  contentType: string
  /** When the call began, on a clock shared by the calls of one measurement. */
  startMs: number
  reads: Read[]
  /** When the body ended or the call failed, after `startMs`. */
  endMs: number
  /** The longest that our own event loop was held up during the call. */
  lagMs: number
  /** It left this long after it was due, and `startMs` is when it was due. */
  lateMs?: number
  failure?: Failure
  /** The observed app hung up before the answer ended. */
  abandoned?: boolean
  /** When the headers of such an answer came. */
  headMs?: number
  /** The answer came from a fake: at its true pace, or at another, which makes the client's times meaningless. */
  fake?: 'paced' | 'scaled'
  twin?: TwinMark
}

/** What the fake daemon says of an answer at a fitted profile's pace. */
export interface TwinMark {
  /** The conditions of the fit. */
  fit: string
  /** How the request lies outside what was fitted. */
  outside?: string
}

export const TWIN_HEADER = 'x-inference-budget-twin'

export const writeTwinMark = ({ fit, outside }: TwinMark): string =>
  String(new URLSearchParams({ fit, ...(outside && { outside }) }))

export function readTwinMark(header: string | undefined): TwinMark | undefined {
  const { fit, outside } = header ? Object.fromEntries(new URLSearchParams(header)) : {}
  return fit ? { fit, ...(outside && { outside }) } : undefined
}

/** On every answer of the fake daemon, with its speed as the value. */
export const FAKE_HEADER = 'x-inference-budget-fake'

/** Tells the fake daemon that a call is one of our warm-ups. */
export const WARMUP_HEADER = 'x-inference-budget-warmup'

export const fakeMark = (header: string | null | undefined): Exchange['fake'] =>
  header ? (header === '1' ? 'paced' : 'scaled') : undefined

/** An answer of 128k tokens, each in its own event, is about 40 MB. */
export const MAX_ANSWER_BYTES = 64 * 2 ** 20

export const TOO_LARGE: Failure = { kind: 'limit', message: 'The answer passed the limit of 64 MiB and was cut off.' }

export const bodyText = ({ reads }: Exchange): string => reads.map(([, text]) => text).join('')
