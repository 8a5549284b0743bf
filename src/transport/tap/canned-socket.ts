import { Buffer } from 'node:buffer'
import type { Socket } from 'node:net'
import { setImmediate } from 'node:timers'
import { onDemand } from '../../support/on-demand.ts'
import { plain } from '../../support/text.ts'
import { type Canned, cannedError, cannedHeaders, cannedReads, hasNoBody } from './watcher.ts'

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
