import { FAKE_HEADER, type Failure, MAX_ANSWER_BYTES, TOO_LARGE, TWIN_HEADER } from '../../protocol/exchange.ts'
import { now } from '../../support/clock.ts'
import { codeOf, messageOf } from '../../support/errors.ts'
import { watchEnding } from '../ending.ts'
import { watchLag } from '../lag.ts'
import type { PackedTape } from '../tape.ts'
import { type Destination, findPool, isClosedByServer } from './connections.ts'

export interface WireRequest extends Destination {
  path: string
  headers: Record<string, string>
  /** With a body the method is POST, else GET. */
  body?: string
  timeoutMs: number
  /** Only a probe has one. */
  connectTimeoutMs?: number
  /** The answer is one body, and not a stream of frames. */
  isUnstreamed?: boolean
  /** Close the connection after the answer. */
  reset?: boolean
  /** Open-loop load: the moment to start, on this thread's clock, and the moment that times count from. */
  dueMs?: number
}

/** The only answer headers that leave the worker. */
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
  tape: PackedTape
  failure?: Failure
  /** We hung up on a body that was left open after a whole answer. */
  abandoned?: boolean
}

/** Timers fire up to this much late by themselves, which is our wait and not the server's. */
const TIMER_SLACK_MS = 2

/** The news that a socket had closed takes about as long as connecting did, and this much more on a busy machine. */
const CLOSING_MS = 100
/** No server ends a keep-alive sooner. */
const LONG_IDLE_MS = 500

export async function timedCall(request: WireRequest): Promise<WireAnswer> {
  const { dueMs, connectTimeoutMs } = request
  const pool = findPool(request)
  const waitMs = connectTimeoutMs ? 0 : dueMs === undefined ? pool.trialMs : dueMs - now()
  if (waitMs > 0) await new Promise((resolve) => setTimeout(resolve, waitMs))
  // A call that is due cannot wait for the trial.
  return new Promise((resolve) => send(request, dueMs === undefined || pool.trialMs === 0, resolve))
}

function send(request: WireRequest, mayReuse: boolean, resolve: (answer: WireAnswer) => void): void {
  const { path, headers, body, reset, timeoutMs, connectTimeoutMs, dueMs } = request
  const isProbe = connectTimeoutMs !== undefined
  const pool = findPool(request)
  const connection = pool.take(mayReuse)
  const { inlet, tape } = connection
  tape.clear()
  const idleMs = now() - (connection.idleSinceMs ?? Infinity)
  connection.idleSinceMs = undefined
  const stopWatching = watchLag()
  const answerHeaders: Record<string, string> = {}
  let status: number | null = null
  let finished = false
  let abandoned: true | undefined
  let stopLooking = () => {}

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

  /** The socket was already closing, so the server never had the call. Where it may have, only a probe is asked twice. */
  function wasAlreadyClosing(error: unknown, lagMs: number): boolean {
    const isPrompt = now() - sentMs - lagMs < CLOSING_MS + 2 * connection.connectMs
    if (!isReused || status !== null || !isPrompt || !isClosedByServer(error)) return false
    // Closing a socket with a request unread resets it. From a server that has kept its sockets, a reset is a fault.
    const wasUnread = codeOf(error) === 'EPIPE' || (codeOf(error) === 'ECONNRESET' && !pool.keepsSockets)
    if (wasUnread) pool.stopReusing()
    return wasUnread || isProbe || idleMs > LONG_IDLE_MS
  }

  function finish(failure?: Failure, error?: unknown): void {
    // What was held back may end the call first.
    inlet.release()
    if (finished) return
    finished = true
    const endMs = abandoned ? tape.lastMs : (failure ? now() : inlet.readMs) - startMs
    const isSpent = failure || abandoned
    stopLooking()
    clearTimeout(deadline)
    clearTimeout(connecting)
    const lagMs = stopWatching()
    if (isSpent) connection.client.destroy().catch(() => {})
    else connection.idleSinceMs = now()
    if (wasAlreadyClosing(error, lagMs)) return void send(request, false, resolve)
    // Tidying up waits until the reads that are ready on other streams have been stamped.
    setImmediate(() => {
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
        stopLooking = watchEnding({ ...answer, encoding: answerHeaders['content-encoding'] }, () => {
          abandoned = true
          finish()
        })
      },
      onResponseData(_controller, chunk) {
        if (finished) return
        tape.add(inlet.readMs - startMs, chunk)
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
