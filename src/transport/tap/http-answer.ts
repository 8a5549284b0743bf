import type { ClientRequest, IncomingMessage } from 'node:http'
import { isReused } from './connection-reuse.ts'
import { isMockedBelow } from './mocked.ts'
import type { Stopwatch } from './stopwatch.ts'
import { parseHeaders } from './watcher.ts'
import { wrap } from './wrap.ts'

function timeBody(response: IncomingMessage, stopwatch: Stopwatch, readsAhead: boolean): void {
  // Copy the headers, because axios deletes `content-encoding` when it decompresses.
  const headers = parseHeaders(response.headers)
  // msw 2 and nock replace the request's socket with one whose class name contains "Mock".
  const mocked = isMockedBelow(headers, /Mock/.test(response.socket?.constructor.name))
  stopwatch.head({ status: response.statusCode ?? 0, headers, mocked, onTheWire: true })
  wrap(response, 'push', (push, args) => {
    const [chunk] = args
    if (chunk === null) stopwatch.end()
    // Returning true keeps the socket flowing, so the response is timed as it arrives, however slowly the app reads.
    const isTimed = ArrayBuffer.isView(chunk) && stopwatch.chunk(chunk as Uint8Array)
    return push(...args) || (isTimed && readsAhead)
  })
  wrap(response, 'destroy', (destroy, args) => {
    // If the socket is already destroyed, Node is reporting a lost connection. Otherwise the app made this call.
    if (response.socket?.destroyed) stopwatch.fail(args[0] ?? 'The connection was closed.')
    else if (args[0]) stopwatch.abort(args[0])
    else stopwatch.cancel()
    return destroy(...args)
  })
}

/** Times a request's response. It adds no event listener, because Node behaves differently when there is one. */
export function timeAnswer(request: ClientRequest, stopwatch: Stopwatch, { readsAhead = true } = {}): void {
  stopwatch.onCutOff((reason) => request.destroy(reason as Error))
  wrap(request, 'destroy', (destroy, args) => {
    if (!request.socket?.destroyed) stopwatch.abort(args[0])
    return destroy(...args)
  })
  wrap(request, 'emit', (emit, args) => {
    const [event, subject] = args
    if (event === 'error') stopwatch.fail(subject)
    if (event !== 'response') return emit(...args)
    const response = subject as IncomingMessage
    const reused = response.socket && isReused(response.socket)
    stopwatch.reusedConnection = () => reused
    timeBody(response, stopwatch, readsAhead)
    // Without a listener, Node would discard the body before we saw it.
    if (!emit(...args)) response.resume()
    return true
  })
}
