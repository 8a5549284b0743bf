import { Buffer } from 'node:buffer'
import type { Socket } from 'node:net'
import { setImmediate } from 'node:timers'
import type { Exchange } from '../../protocol/exchange.ts'
import { onDemand } from '../../support/on-demand.ts'
import { plain } from '../../support/text.ts'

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

/** `retry-after-ms` keeps the SDKs from pausing before they retry a replayed error. */
export const cannedHeaders = ({ contentType, status, headers }: Canned): Record<string, string> => ({
  ...headers,
  'content-type': contentType,
  ...((status ?? 0) >= 400 && { 'retry-after-ms': '1' }),
})

/** The error of a connection that failed, as Node's own clients give it. */
export const cannedError = ({ failure }: Canned): Error =>
  Object.assign(new Error(failure?.message), { code: 'ECONNRESET' })

function serialiseHead(canned: Canned): string {
  const { status } = canned
  const headers = Object.entries({ ...cannedHeaders(canned), 'transfer-encoding': 'chunked', connection: 'close' })
  const statusLine = `HTTP/1.1 ${status} ${onDemand('node:http').STATUS_CODES[status ?? 0] ?? ''}`
  return [statusLine, ...headers.map(([name, value]) => `${name}: ${plain(value)}`), '', ''].join('\r\n')
}

/** Returns an unconnected socket that gives `canned` in response to whatever is written to it. */
export function cannedSocket(canned: Canned, method: string): Socket {
  const socket = new (onDemand('node:net').Socket)()
  let answered = false
  const answer = async () => {
    await canned.whenDue?.('head')
    if (canned.status === null) return void socket.destroy(cannedError(canned))
    socket.push(serialiseHead(canned))
    for await (const bytes of cannedReads(canned))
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
