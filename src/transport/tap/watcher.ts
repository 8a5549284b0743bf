import { Buffer } from 'node:buffer'
import type { Exchange } from '../../protocol/exchange.ts'
import type { Stopwatch } from './stopwatch.ts'

/** An app's request, in the same form whichever client sent it. */
export interface AppRequest {
  client: 'fetch' | 'http' | 'http2' | 'undici'
  method: string
  url: URL
  /** Names are in lower case. */
  headers: Record<string, string>
  /** `null` if the body cannot be read. */
  body: string | null
  /** Whether the body can still be replaced. */
  rewritable: boolean
}

/** A response that a tap gives in the server's place. It ends with `failure`, if that is set. */
export interface Canned extends Pick<Exchange, 'status' | 'contentType' | 'reads' | 'failure'> {
  headers?: Record<string, string>
  /** How the text of `reads` encodes the bytes. @default 'utf8' */
  encoding?: 'base64'
  /** Resolves when the headers, the read with that index, or the end may be delivered. By default nothing waits. */
  whenDue?(part: 'head' | number | 'end'): Promise<void> | undefined
}

export async function* cannedReads({ reads, encoding, whenDue }: Canned): AsyncGenerator<Buffer, undefined> {
  for (const [i, [, text]] of reads.entries()) {
    await whenDue?.(i)
    if (text) yield Buffer.from(text, encoding)
  }
  await whenDue?.('end')
}

export const hasNoBody = ({ status }: Canned): boolean => status === 204 || status === 205 || status === 304

export type Handling =
  /** Send the request, with `body` instead of its own if that is given, and time the response. */
  | { stopwatch: Stopwatch; body?: string; canned?: undefined }
  /** Send nothing, and give this response. */
  | { canned: Canned; stopwatch?: undefined; body?: undefined }

/** Is shown an app's requests by the taps, and decides how each is handled. */
export interface Watcher {
  /** What `take` may do besides timing. If this is set, a request is not sent until its whole body has been seen. */
  readonly power?: 'rewrite' | 'answer'
  /** Called for every request, perhaps more than once. Returns whether to call `take` with the request's body. */
  wants(method: string, url: URL): boolean
  /** `undefined` lets the request go on untouched. */
  take(request: AppRequest): Handling | undefined
  /** Called for a request of this process that belongs to no watcher. */
  onStray?(method: string, url: URL): void
  /** Called when a server in this process receives a request. */
  onServed?(port: number): void
}

/** `retry-after-ms` keeps the SDKs from pausing before they retry a replayed error. */
export const cannedHeaders = ({ contentType, status, headers }: Canned): Record<string, string> => ({
  ...headers,
  'content-type': contentType,
  ...((status ?? 0) >= 400 && { 'retry-after-ms': '1' }),
})

/** The error of a connection that failed, as Node's own clients give it. */
export const cannedError = ({ failure }: Canned): Error =>
  Object.assign(new Error(failure?.message), { code: 'ECONNRESET' })
