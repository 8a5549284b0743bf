import { Buffer } from 'node:buffer'
import type { Exchange } from '../../protocol/exchange.ts'
import type { Stopwatch } from './stopwatch.ts'

/** One of an app's requests, the same whichever client sent it. */
export interface AppRequest {
  client: 'fetch' | 'http' | 'http2' | 'undici'
  method: string
  url: URL
  /** With lower-case names. */
  headers: Record<string, string>
  /** `null` when it cannot be read. */
  body: string | null
  /** Another body can still be sent in its place. */
  rewritable: boolean
}

/** An answer to give, with the ending that it had. */
export interface Canned extends Pick<Exchange, 'status' | 'contentType' | 'reads' | 'failure'> {
  headers?: Record<string, string>
  /** How its reads hold their bytes. @default 'utf8' */
  encoding?: 'base64'
  /** What its head, the read of an index, and its end wait for. Without it, all are given at once. */
  whenDue?(part: 'head' | number | 'end'): Promise<void> | undefined
}

/** The bytes of its reads, each as it is due. */
export async function* cannedReads({ reads, encoding, whenDue }: Canned): AsyncGenerator<Buffer, undefined> {
  for (const [i, [, text]] of reads.entries()) {
    await whenDue?.(i)
    if (text) yield Buffer.from(text, encoding)
  }
  await whenDue?.('end')
}

export const hasNoBody = ({ status }: Canned): boolean => status === 204 || status === 205 || status === 304

export type Handling =
  /** Send it on, with `body` in place of its own where that is given, and time the answer. */
  | { stopwatch: Stopwatch; body?: string; canned?: undefined }
  /** Send nothing. */
  | { canned: Canned; stopwatch?: undefined; body?: undefined }

/** Is shown the requests of the code that it watches. */
export interface Watcher {
  /** What `take` may do beyond timing a request. For either, the request is held back until it has been seen whole. */
  readonly power?: 'rewrite' | 'answer'
  /** Is told of every request, perhaps more than once, and says whether `take` should see it with its body. */
  wants(method: string, url: URL): boolean
  /** `undefined` lets the request go on untouched. */
  take(request: AppRequest): Handling | undefined
  /** A request that this process made meanwhile, and that no watcher has. */
  onStray?(method: string, url: URL): void
  /** A server in this process has received a request. */
  onServed?(port: number): void
}

/** The SDKs take their pause before a retry from the second, and a replay does not wait. */
export const cannedHeaders = ({ contentType, status, headers }: Canned): Record<string, string> => ({
  ...headers,
  'content-type': contentType,
  ...((status ?? 0) >= 400 && { 'retry-after-ms': '1' }),
})

/** The error of a connection that failed, as Node's own clients give it. */
export const cannedError = ({ failure }: Canned): Error =>
  Object.assign(new Error(failure?.message), { code: 'ECONNRESET' })
