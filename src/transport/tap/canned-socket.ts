import { Buffer } from 'node:buffer'
import type { Socket } from 'node:net'
import { setImmediate } from 'node:timers'
import { onDemand } from '../../support/on-demand.ts'
import { plain } from '../../support/text.ts'
import { type Canned, cannedError, cannedHeaders } from './watcher.ts'

function serialise(canned: Canned): string {
  const { status, reads, failure } = canned
  const headers = Object.entries({ ...cannedHeaders(canned), 'transfer-encoding': 'chunked', connection: 'close' })
  const statusLine = `HTTP/1.1 ${status} ${onDemand('node:http').STATUS_CODES[status ?? 0] ?? ''}`
  const head = [statusLine, ...headers.map(([name, value]) => `${name}: ${plain(value)}`), '', ''].join('\r\n')
  const chunks = reads
    .filter(([, text]) => text)
    .map(([, text]) => `${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`)
  return head + chunks.join('') + (failure ? '' : '0\r\n\r\n')
}

/** A socket that goes nowhere, and gives this answer to the request that is written to it. */
export function cannedSocket(canned: Canned): Socket {
  const socket = new (onDemand('node:net').Socket)()
  let answered = false
  const answer = () => {
    if (canned.status === null) return void socket.destroy(cannedError(canned))
    socket.push(serialise(canned))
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
