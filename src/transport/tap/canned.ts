import { Buffer } from 'node:buffer'
import type { Socket } from 'node:net'
import { setImmediate } from 'node:timers'
import type { Exchange } from '../../protocol/exchange.ts'
import { sleep } from '../../support/clock.ts'
import { onDemand } from '../../support/on-demand.ts'
import { plain } from '../../support/text.ts'

/** A response that a tap gives in the server's place. It ends with `failure`, if that is set. */
export interface Canned extends Pick<Exchange, 'status' | 'contentType' | 'reads' | 'failure' | 'clientError'> {
  endMs?: number
  headers?: Record<string, string>
  /** How the text of `reads` encodes the bytes. @default 'utf8' */
  encoding?: 'base64'
  /** Resolves when the headers, the read with that index, or the end may be delivered. By default nothing waits. */
  whenDue?(part: 'head' | number | 'end'): Promise<void> | undefined
}

export const cannedJson = (status: number, body: unknown): Canned => ({
  status,
  contentType: 'application/json',
  reads: [[0, JSON.stringify(body)]],
})

/** An error response with status 400, which no SDK retries. */
export const cannedRefusal = (message: string): Canned => cannedJson(400, { error: { message } })

/** How much longer than in the recording the app may take to abort a call. */
const ABORT_GRACE_MS = 1000

/**
 * If the app aborted the recorded call, stays silent until it does so again. Only the app's own timeout can give it the
 * same error and the same state. `aborted` ends the wait.
 */
async function awaitAbort({ clientError, endMs = 0 }: Canned, aborted: AbortSignal | undefined): Promise<void> {
  if (clientError?.byApp) await sleep(endMs + ABORT_GRACE_MS, aborted)
}

/** Resolves when the headers are due, or the error if there was no response. */
export async function cannedHead(canned: Canned, aborted: AbortSignal | undefined): Promise<void> {
  await canned.whenDue?.('head')
  if (canned.status === null) await awaitAbort(canned, aborted)
}

export async function* cannedReads(
  canned: Canned,
  aborted: AbortSignal | undefined,
): AsyncGenerator<Buffer, undefined> {
  const { reads, encoding, whenDue } = canned
  for (const [i, [, text]] of reads.entries()) {
    await whenDue?.(i)
    if (text) yield Buffer.from(text, encoding)
  }
  await whenDue?.('end')
  await awaitAbort(canned, aborted)
}

export const hasNoBody = ({ status }: Canned): boolean => status === 204 || status === 205 || status === 304

/** `retry-after-ms` keeps the SDKs from pausing before they retry a replayed error. */
export const cannedHeaders = ({ contentType, status, headers }: Canned): Record<string, string> => ({
  ...headers,
  'content-type': contentType,
  ...((status ?? 0) >= 400 && { 'retry-after-ms': '1' }),
})

/** The error that the call ended with. Older recordings have only its kind and message. */
export function cannedError({ failure, clientError }: Canned): Error {
  const usual = failure?.kind === 'timeout' ? { name: 'TimeoutError' } : { name: 'Error', code: 'ECONNRESET' }
  const { name, code } = clientError ?? usual
  if (!code && /^(Abort|Timeout)Error$/.test(name)) return new DOMException(failure?.message, name)
  return Object.assign(new Error(failure?.message), { name }, code && { code })
}

function serialiseHead(canned: Canned): string {
  const { status } = canned
  const headers = Object.entries({ ...cannedHeaders(canned), 'transfer-encoding': 'chunked', connection: 'close' })
  const statusLine = `HTTP/1.1 ${status} ${onDemand('node:http').STATUS_CODES[status ?? 0] ?? ''}`
  return [statusLine, ...headers.map(([name, value]) => `${name}: ${plain(value)}`), '', ''].join('\r\n')
}

/** Returns an unconnected socket that gives `canned` in response to whatever is written to it. */
export function cannedSocket(canned: Canned, method: string): Socket {
  const socket = new (onDemand('node:net').Socket)()
  const closed = new AbortController()
  socket.once('close', () => closed.abort(true))
  let answered = false
  const answer = async () => {
    await cannedHead(canned, closed.signal)
    if (canned.status === null) return void socket.destroy(cannedError(canned))
    socket.push(serialiseHead(canned))
    for await (const bytes of cannedReads(canned, closed.signal))
      socket.push(Buffer.concat([Buffer.from(`${bytes.length.toString(16)}\r\n`), bytes, Buffer.from('\r\n')]))
    if (!canned.failure && !hasNoBody(canned) && method !== 'HEAD') socket.push('0\r\n\r\n')
    setImmediate(() => socket.push(null))
  }
  const swallow = (done: () => void) => {
    if (!answered) setImmediate(answer)
    answered = true
    done()
  }
  socket._read = () => {}
  socket._write = (_chunk, _encoding, done) => swallow(done)
  socket._writev = (_chunks, done) => swallow(done)
  socket._final = (done) => done()
  return socket
}
