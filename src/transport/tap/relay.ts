import {
  type Exchange,
  FAKE_HEADER,
  type Failure,
  fakeMark,
  MAX_ANSWER_BYTES,
  TOO_LARGE,
} from '../../protocol/exchange.ts'
import { onAbort } from '../../support/abort.ts'
import { now, sleep } from '../../support/clock.ts'
import { messageOf } from '../../support/errors.ts'
import { asObject, withoutUndefined } from '../../support/json.ts'
import { toMicros } from '../../support/micros.ts'
import { watchLag } from '../lag.ts'
import { Tape, unpackReads } from '../tape.ts'
import { readHeaders } from './fetch-request.ts'
import { isMocked } from './mocked.ts'
import { readAhead } from './read-ahead.ts'
import type { FetchArguments } from './tap.ts'

export interface RelayedRequest {
  request: FetchArguments
  path: string
  streamed: boolean
  /** The app's own. */
  signal: AbortSignal | null | undefined
}

interface Options {
  /** Sent in place of the app's own. */
  body: string | undefined
  timeoutMs: number
  /** Ends the call when the measurement ends. */
  signal: AbortSignal
}

export interface Relayed {
  /** For the app. */
  response: Promise<Response>
  /** For us, once the answer has ended in any way. It never rejects. */
  ended: Promise<{ exchange: Exchange; answeredBy: 'network' | 'fake daemon' | 'mock' | null }>
}

type Ending = Pick<Exchange, 'failure' | 'abandoned'>

/** Makes a response that was built here look like the one that it stands for. */
export function like(
  response: Response,
  { url, redirected, type }: Pick<Response, 'url' | 'redirected' | 'type'>,
): Response {
  const clone = () => like(Response.prototype.clone.call(response), { url, redirected, type })
  return Object.defineProperties(response, {
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
    clone: { value: clone },
  })
}

/** Sends the app's call on, and times the answer as it arrives, however fast or slowly the app reads its copy. */
export function relay(call: RelayedRequest, forward: typeof fetch, { body, timeoutMs, signal }: Options): Relayed {
  const upstream = new AbortController()
  const over = new AbortController()
  const tape = new Tape()
  const stopWatching = watchLag()
  const stopListening = onAbort([call.signal, signal], (reason) => upstream.abort(reason))
  let answer: Response | undefined
  let timedOut = false
  let finish: (ending: Ending) => void = () => {}

  const ended: Relayed['ended'] = new Promise((resolve) => {
    finish = (ending) => {
      if (over.signal.aborted) return
      const endMs = toMicros(now() - startMs)
      const lagMs = stopWatching()
      over.abort()
      stopListening()
      const mark = fakeMark(answer?.headers.get(FAKE_HEADER))
      const answeredBy = !answer ? null : mark ? 'fake daemon' : isMocked(answer) ? 'mock' : 'network'
      const exchange = withoutUndefined<Exchange>({
        path: call.path,
        streamed: call.streamed,
        status: answer?.status ?? null,
        contentType: answer?.headers.get('content-type') ?? '',
        startMs: toMicros(startMs),
        endMs,
        lagMs,
        ...ending,
        fake: answeredBy === 'mock' ? 'paced' : mark,
        reads: ending.failure === TOO_LARGE ? [] : unpackReads(tape.pack()),
      })
      resolve({ exchange, answeredBy })
    }
  })

  function endingOf(error: unknown): Ending {
    const failure = (kind: Failure['kind'], message: string) => ({ failure: { kind, message } })
    if (timedOut) return failure('timeout', `The answer did not end within ${timeoutMs} ms.`)
    if (!call.signal?.aborted) return failure('network', messageOf(asObject(error).cause ?? error) || messageOf(error))
    // Hanging up on an answer that is flowing is the app's choice. Giving up on one that is not is a timeout.
    const gaveUp = tape.size === 0 || asObject(call.signal.reason).name === 'TimeoutError'
    return gaveUp ? failure('timeout', 'The app gave up waiting for the answer.') : { abandoned: true }
  }

  void sleep(timeoutMs, over.signal).then(() => {
    timedOut = !over.signal.aborted
    if (timedOut)
      upstream.abort(new DOMException(`The call passed observe()'s timeoutMs of ${timeoutMs}.`, 'TimeoutError'))
  })

  const [input, init] = call.request
  const headers = body === undefined ? undefined : readHeaders(call.request)
  headers?.delete('content-length')
  const startMs = now()
  const response = (async () =>
    forward(input, { ...init, ...(headers && { headers, body }), signal: upstream.signal }))().then(
    (received) => {
      answer = received
      if (!received.body) finish({})
      if (!received.body) return received
      const copy = readAhead(received.body, call.signal, {
        onChunk(chunk) {
          tape.add(now() - startMs, chunk)
          if (tape.size > MAX_ANSWER_BYTES) finish({ failure: TOO_LARGE })
          return !over.signal.aborted
        },
        onEnd: () => finish({}),
        onError: (error) => finish(endingOf(error)),
        onCancel: () => finish({ abandoned: true }),
      })
      return like(new Response(copy, received), received)
    },
    (error) => {
      finish(endingOf(error))
      throw error
    },
  )
  return { response, ended }
}
