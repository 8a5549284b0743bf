import { asObject } from '../../support/json.ts'
import type { Canned } from './canned.ts'
import type { Stopwatch } from './stopwatch.ts'

/** A request that a server in this process received. */
export interface ServedRequest {
  port: number
  path: string
  response: { statusCode: number }
}

/** An app's request, in the same form whichever client sent it. */
export interface AppRequest {
  client: 'fetch' | 'http' | 'http2' | 'undici' | 'relay'
  method: string
  url: URL
  /** Names are in lower case. */
  headers: Record<string, string>
  /** `null` if the body cannot be read. */
  body: string | null
  /** Whether the body can still be replaced. */
  rewritable: boolean
  /** The incoming request whose handler made this one. */
  served?: ServedRequest
  /** It was made in the async context of the first run, which has ended: by a worker started then, or very late. */
  fromFirstRun?: boolean
}

/** `fetch` labels a string body as plain text unless it is told otherwise. */
export const isTextType = (contentType: unknown): boolean => /json|^text\/plain/i.test(String(contentType))

/** Copies headers from any form in which Node or undici stores them: lines, a flat list, or an object. */
export function parseHeaders(raw: unknown): Record<string, string> {
  let pairs: unknown[][] = Object.entries(asObject(raw))
  if (typeof raw === 'string') pairs = raw.split('\r\n').map((line) => line.split(/: (.*)/))
  if (Array.isArray(raw)) pairs = raw.flatMap((name, i) => (i % 2 === 0 ? [[name, raw[i + 1]]] : []))
  return Object.fromEntries(
    pairs.filter(([name]) => name).map(([name, value]) => [String(name).toLowerCase(), String(value)]),
  )
}

export type Handling =
  /** Send the request, with `body` instead of its own if that is given, and time the response. */
  | { stopwatch: Stopwatch; body?: string; canned?: undefined }
  /** Send nothing, and give this response. It is timed if there is a stopwatch. */
  | { canned: Canned; stopwatch?: Stopwatch; body?: undefined }

/** Is shown an app's requests by the taps, and decides how each is handled. */
export interface Watcher {
  /** What `take` may do besides timing. If this is set, a request is not sent until its whole body has been seen. */
  readonly power?: 'rewrite' | 'answer'
  /** Called for every request, perhaps more than once. Returns whether to call `take` with the request's body. */
  wants(method: string, url: URL, hasTextBody?: boolean): boolean
  /** `undefined` lets the request go on untouched. */
  take(request: AppRequest): Handling | undefined
  /** Called for a request of this process that belongs to no watcher. */
  onStray?(method: string, url: URL, served?: ServedRequest): void
  /** Called when a server in this process receives a request. */
  onServed?(port: number): void
}
