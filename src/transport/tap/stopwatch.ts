import {
  type ClientError,
  type Exchange,
  FAKE_HEADER,
  type Failure,
  MAX_ANSWER_BYTES,
  readFakeHeader,
  readTwinHeader,
  TOO_LARGE,
  TWIN_HEADER,
} from '../../protocol/exchange.ts'
import { onAbort } from '../../support/abort.ts'
import { now, sleep } from '../../support/clock.ts'
import { messageOf } from '../../support/errors.ts'
import { asObject, withoutUndefined } from '../../support/json.ts'
import { roundMs } from '../../support/round-ms.ts'
import { decompress } from '../decompress.ts'
import { watchEnding } from '../ending.ts'
import { watchLag } from '../lag.ts'
import { TimedBytes, unpackReads } from '../timed-bytes.ts'

interface StopwatchLimits {
  timeoutMs: number
  /** Ends the call when the measurement ends. */
  signal: AbortSignal
}

interface ResponseHead {
  status: number
  /** Names are in lower case. */
  headers: Record<string, string>
  /** A mock in this process gave the response. */
  mocked: boolean
  /** The tap is below the client's decoding: chunks may be compressed, and the client follows redirects itself. */
  onTheWire: boolean
}

export interface TimedResponse {
  exchange: Exchange
  /** The response's headers. `tape` has its decompressed body. */
  headers: Record<string, string>
  tape: TimedBytes | undefined
  /** `handlers` means the fake daemon's handlers, inside the app's msw. */
  answeredBy: 'network' | 'handlers' | 'mock' | null
  /** Why this does not count as a call: it was a redirect, or was compressed in a way that we cannot read. */
  voided?: 'redirected' | 'unreadable'
  /** When the headers arrived, on the clock of `exchange.startMs`. */
  headersAtMs?: number
  /** The app cancelled or aborted the call, and not because of a deadline. */
  closedByApp?: boolean
  /** Whether the request went over a connection that was already open. Absent if no server answered. */
  reusedConnection?: boolean
}

type Ending = Pick<Exchange, 'failure' | 'abandoned' | 'clientError'>

const readEncoding = (head: ResponseHead | undefined) =>
  head?.onTheWire ? head.headers['content-encoding'] : undefined

/** Clients report their own timeouts in several ways. */
function isDeadline(reason: unknown): boolean {
  const { name, code, cause } = asObject(reason)
  return (
    name === 'TimeoutError' ||
    code === 'ETIMEDOUT' ||
    code === 'ECONNABORTED' ||
    asObject(cause).name === 'TimeoutError'
  )
}

/** Keeps only identifiers, because the app's own text does not belong in a recording. */
function describeError(error: unknown, defaultName: string): ClientError {
  const identifier = (value: unknown) => (typeof value === 'string' && /^\w{1,40}$/.test(value) ? value : undefined)
  const { name, code } = asObject(error)
  return withoutUndefined({ name: identifier(name) ?? defaultName, code: identifier(code) })
}

/** Times one of an app's calls from its tap's events. It only takes timestamps, and leaves all other work to `read`. */
export class Stopwatch {
  /** Set by a tap that can see the request's connection. */
  reusedConnection: (() => boolean | undefined) | undefined
  #call: Pick<Exchange, 'path' | 'streamed'>
  #tape = new TimedBytes()
  #head: ResponseHead | undefined
  #headMs: number | undefined
  #closedByApp = false
  #stopWatchingLag = watchLag()
  #result: { ending: Ending; endMs: number; lagMs: number } | undefined
  /** Aborts when the response really ends. Timing may stop earlier, as it does at the size limit. */
  #over = new AbortController()
  #resolve = () => {}
  /** Resolves when timing stops, for any reason. It never rejects. */
  readonly stopped = new Promise<void>((resolve) => (this.#resolve = resolve))
  #cutOff: (reason: unknown) => void = () => {}
  #startMs: number

  constructor(call: Pick<Exchange, 'path' | 'streamed'>, { timeoutMs, signal }: StopwatchLimits) {
    this.#call = call
    const cutOff = (failure: Failure, reason: unknown) => {
      this.#end({ failure })
      this.#cutOff(reason)
    }
    this.whenOver(onAbort([signal], (reason) => cutOff({ kind: 'network', message: 'The measurement ended.' }, reason)))
    void sleep(timeoutMs, this.#over.signal).then(() => {
      if (this.#over.signal.aborted) return
      const reason = new DOMException(`The call passed observe()'s timeoutMs of ${timeoutMs}.`, 'TimeoutError')
      cutOff({ kind: 'timeout', message: `The answer did not end within ${timeoutMs} ms.` }, reason)
    })
    this.#startMs = now()
  }

  /** Sets the function that aborts the request, at `timeoutMs` or at the end of the measurement. */
  onCutOff(cutOff: (reason: unknown) => void): void {
    this.#cutOff = cutOff
  }

  get isRunning(): boolean {
    return !this.#result
  }

  whenOver(listener: () => void): void {
    onAbort([this.#over.signal], listener)
  }

  #stop(ending: Ending, endMs = now() - this.#startMs): void {
    this.#result ??= { ending, endMs: roundMs(endMs), lagMs: this.#stopWatchingLag() }
    this.#resolve()
  }

  #end(ending: Ending): void {
    this.#stop(ending)
    // Pass a reason, because creating the default one captures a stack trace.
    this.#over.abort(true)
  }

  head(head: ResponseHead): void {
    if (this.#result) return
    this.#head = head
    this.#headMs = roundMs(now() - this.#startMs)
    if (head.status !== 200) return
    // If the server keeps the connection open after the answer, stop timing. The app's stream is not affected.
    const flowing = { ...this.#call, tape: this.#tape, encoding: readEncoding(head) }
    this.whenOver(watchEnding(flowing, () => this.#stop({ abandoned: true }, this.#tape.lastMs)))
  }

  /** Returns whether the tap should keep reading ahead of the app. */
  chunk(bytes: Uint8Array): boolean {
    if (this.#result) return false
    this.#tape.add(now() - this.#startMs, bytes)
    if (this.#tape.size <= MAX_ANSWER_BYTES) return true
    this.#tape = new TimedBytes()
    this.#stop({ failure: TOO_LARGE })
    return false
  }

  end(): void {
    this.#end({})
  }

  fail(error: unknown): void {
    const cause = asObject(error).cause ?? error
    const failure: Failure = { kind: 'network', message: messageOf(cause) || messageOf(error) }
    this.#end({ failure, clientError: describeError(cause, 'Error') })
  }

  /** The app has stopped reading. */
  cancel(): void {
    this.#closedByApp ||= !this.#result
    this.#end({ abandoned: true })
  }

  /** An abort after data has arrived is the app's choice to stop reading. An abort before that is a timeout. */
  abort(reason: unknown): void {
    this.#closedByApp ||= !this.#result && !isDeadline(reason)
    const clientError = { ...describeError(reason, 'AbortError'), byApp: true }
    if (this.#tape.size > 0 && !isDeadline(reason)) this.#end({ abandoned: true, clientError })
    else this.#end({ clientError, failure: { kind: 'timeout', message: 'The app gave up waiting for the answer.' } })
  }

  async read(): Promise<TimedResponse> {
    await this.stopped
    const head = this.#head
    const { ending, endMs = 0, lagMs = 0 } = this.#result ?? {}
    const marker = readFakeHeader(head?.headers[FAKE_HEADER])
    const mock = marker ? 'handlers' : 'mock'
    const answeredBy: TimedResponse['answeredBy'] = head ? (head.mocked ? mock : 'network') : null
    const tape = await decompress(this.#tape, readEncoding(head))
    const exchange = withoutUndefined<Exchange>({
      ...this.#call,
      status: head?.status ?? null,
      contentType: head?.headers['content-type'] ?? '',
      startMs: roundMs(this.#startMs),
      // An error response ends at its headers, because an app may retry without reading the body.
      endMs: (head && head.status >= 400 && this.#headMs) || endMs,
      headMs: ending?.abandoned && this.#headMs ? this.#headMs : undefined,
      lagMs,
      ...ending,
      fake: answeredBy === 'mock' ? 'paced' : marker,
      twin: readTwinHeader(head?.headers[TWIN_HEADER]),
      reads: tape ? unpackReads(tape.pack()) : [],
    })
    const isRedirect = head?.onTheWire && head.status >= 300 && head.status < 400 && head.headers.location
    const headersAtMs = this.#headMs === undefined ? undefined : exchange.startMs + this.#headMs
    const timed = {
      reusedConnection: answeredBy === 'network' ? this.reusedConnection?.() : undefined,
      exchange,
      answeredBy,
      tape,
      headers: head?.headers ?? {},
      headersAtMs,
      closedByApp: this.#closedByApp,
    }
    return isRedirect ? { ...timed, voided: 'redirected' } : { ...timed, voided: tape ? undefined : 'unreadable' }
  }
}
