import { FAKE_HEADER, type Failure, MAX_ANSWER_BYTES, TOO_LARGE, TWIN_HEADER } from '../../protocol/exchange.ts'
import { now } from '../../support/clock.ts'
import { codeOf, messageOf } from '../../support/errors.ts'
import { watchEnding } from '../ending.ts'
import { watchLag } from '../lag.ts'
import type { PackedBytes } from '../timed-bytes.ts'
import { betweenReads } from './between-reads.ts'
import { type Destination, findPool, isClosedByServer } from './connections.ts'

export interface WireRequest extends Destination {
  path: string
  headers: Record<string, string>
  /** The method is POST if there is a body, and GET otherwise. */
  body?: string
  timeoutMs: number
  /** Set only for probes. */
  connectTimeoutMs?: number
  /** True if the response is a single body instead of a stream of frames. */
  isUnstreamed?: boolean
  /** Close the connection after the response. */
  reset?: boolean
  /** Under open-loop load, when to send the call, on this thread's clock. Its times are measured from then. */
  dueMs?: number
}

/** The only response headers that leave the worker. */
const KEPT_HEADERS = [
  'content-type',
  'content-encoding',
  'server',
  'location',
  'retry-after',
  'retry-after-ms',
  FAKE_HEADER,
  TWIN_HEADER,
]

interface WireAnswer {
  status: number | null
  headers: Record<string, string>
  startMs: number
  endMs: number
  lagMs: number
  lateMs?: number
  tape: PackedBytes
  failure?: Failure
  /** True if the client closed a response that was left open after a complete answer. */
  abandoned?: boolean
}

/** Timers fire up to this late on their own. That delay is the client's, so it is not counted. */
const TIMER_SLACK_MS = 2

/** Learning that a socket has closed takes about as long as connecting did, plus this much on a busy machine. */
const CLOSING_MS = 100
/** No server times out an idle connection sooner than this. */
const LONG_IDLE_MS = 500

export async function timedCall(request: WireRequest): Promise<WireAnswer> {
  const { dueMs, connectTimeoutMs } = request
  const pool = findPool(request)
  const waitMs = connectTimeoutMs ? 0 : dueMs === undefined ? pool.trialMs : dueMs - now()
  if (waitMs > 0) await new Promise((resolve) => setTimeout(resolve, waitMs))
  // A scheduled call cannot wait for anything. If it is not yet known whether sockets can be reused, it opens a new one.
  if (dueMs !== undefined) return new Promise((resolve) => send(request, pool.trialMs === 0, resolve))
  return new Promise((resolve) => betweenReads(() => send(request, true, resolve)))
}

function send(request: WireRequest, mayReuse: boolean, resolve: (answer: WireAnswer) => void): void {
  const { path, headers, body, reset, timeoutMs, connectTimeoutMs, dueMs } = request
  const isProbe = connectTimeoutMs !== undefined
  const pool = findPool(request)
  const connection = pool.take(mayReuse)
  const { timestamper, tape } = connection
  tape.clear()
  const idleMs = now() - (connection.idleSinceMs ?? Infinity)
  connection.idleSinceMs = undefined
  const stopWatching = watchLag()
  const answerHeaders: Record<string, string> = {}
  let status: number | null = null
  let finished = false
  let abandoned: true | undefined
  let stopWatchingEnd = () => {}

  const overdue = dueMs !== undefined && now() - dueMs > TIMER_SLACK_MS
  const isReused = connection.open
  const countsFromWrite = isReused && !overdue
  const sentMs = now()
  let startMs = overdue ? dueMs : now()
  const lateMs = overdue ? sentMs - dueMs : undefined

  const giveUp = (ms: number, kind: Failure['kind'], what: string) =>
    setTimeout(() => finish({ kind, message: `${what} within ${ms} ms.` }), ms)
  const deadline = giveUp(timeoutMs, 'timeout', 'The answer did not end')
  const connecting = connectTimeoutMs ? giveUp(connectTimeoutMs, 'network', 'No connection') : undefined

  /** Whether to resend because the socket was closing. A model call is resent only if it cannot have been read. */
  function wasAlreadyClosing(error: unknown, lagMs: number): boolean {
    const isPrompt = now() - sentMs - lagMs < CLOSING_MS + 2 * connection.connectMs
    if (!isReused || status !== null || !isPrompt || !isClosedByServer(error)) return false
    // Closing a socket with an unread request resets it. From a server that keeps sockets open, a reset is a failure.
    const wasUnread = codeOf(error) === 'EPIPE' || (codeOf(error) === 'ECONNRESET' && !pool.keepsSockets)
    if (wasUnread) pool.stopReusing()
    return wasUnread || isProbe || idleMs > LONG_IDLE_MS
  }

  function finish(failure?: Failure, error?: unknown): void {
    // The buffered reads may complete the call first.
    timestamper.release()
    if (finished) return
    finished = true
    const endMs = abandoned ? tape.lastMs : (failure ? now() : timestamper.readMs) - startMs
    const isSpent = failure || abandoned
    stopWatchingEnd()
    clearTimeout(deadline)
    clearTimeout(connecting)
    const lagMs = stopWatching()
    if (isSpent) pool.discard(connection)
    else connection.idleSinceMs = now()
    if (wasAlreadyClosing(error, lagMs)) return void send(request, false, resolve)
    betweenReads(() => {
      if (!isSpent) pool.giveBack(connection, isProbe)
      resolve({ status, headers: answerHeaders, startMs, endMs, lagMs, lateMs, tape: tape.pack(), failure, abandoned })
    })
  }

  connection.client.dispatch(
    { path, method: body === undefined ? 'GET' : 'POST', headers, body, reset },
    {
      onRequestStart() {
        clearTimeout(connecting)
        if (countsFromWrite) startMs = now()
      },
      onResponseStart(_controller, code, received) {
        status = code
        for (const name of KEPT_HEADERS) if (received[name]) answerHeaders[name] = String(received[name])
        if (code !== 200 || finished) return
        const answer = { path: path.replace(/\?.*/, ''), streamed: !request.isUnstreamed, tape }
        stopWatchingEnd = watchEnding({ ...answer, encoding: answerHeaders['content-encoding'] }, () => {
          abandoned = true
          finish()
        })
      },
      onResponseData(_controller, chunk) {
        if (finished) return
        tape.add(timestamper.readMs - startMs, chunk)
        if (tape.size <= MAX_ANSWER_BYTES) return
        tape.clear()
        finish(TOO_LARGE)
      },
      onResponseEnd: () => finish(),
      onResponseError: (_controller, error) =>
        finish({ kind: 'network', message: messageOf(error) || (codeOf(error) ?? 'The connection failed.') }, error),
    },
  )
}
