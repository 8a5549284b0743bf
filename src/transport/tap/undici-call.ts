import { Buffer } from 'node:buffer'
import { setImmediate } from 'node:timers'
import { asObject } from '../../support/json.ts'
import { type Canned, cannedError, cannedHead, cannedHeaders, cannedReads } from './canned.ts'
import { followRequest } from './connection-reuse.ts'
import { isMockedBelow } from './mocked.ts'
import type { Stopwatch } from './stopwatch.ts'
import { parseHeaders } from './watcher.ts'
import { type Method, wrap } from './wrap.ts'

/** The fields that we use of undici's internal request object. */
export interface UndiciRequest {
  method: string
  origin: string | URL
  path: string
  headers: unknown
  body: unknown
  contentLength: number | null
  aborted: boolean
}

/** The methods through which a client delivers a response to a request. undici 8 renamed them. */
const EVENTS = {
  before8: { start: 'onConnect', head: 'onHeaders', data: 'onData', end: 'onComplete', error: 'onError' },
  since8: {
    start: 'onRequestStart',
    head: 'onResponseStart',
    data: 'onResponseData',
    end: 'onResponseEnd',
    error: 'onResponseError',
  },
}

const invoke = (host: object, name: string, ...args: unknown[]): unknown => Reflect.get(host, name).apply(host, args)

/** Follows one request from its creation, because it may connect or fail before its body has been read. */
export class UndiciCall {
  #request: UndiciRequest
  #events: typeof EVENTS.before8
  #stopwatch: Stopwatch | undefined
  #abort: Method | undefined
  /** Set if the request ended before it had a stopwatch. */
  #earlyEnd: ((stopwatch: Stopwatch) => void) | undefined

  constructor(request: UndiciRequest) {
    this.#request = request
    this.#events = EVENTS.since8.data in request ? EVENTS.since8 : EVENTS.before8
    const { start, head, data, end, error } = this.#events
    wrap(request, start, (call, [abort, ...rest]) => {
      this.#abort = abort as Method
      const abortedByApp = (reason: unknown) => {
        this.#tell((stopwatch) => stopwatch.abort(reason))
        return this.#abort?.(reason)
      }
      return call(abortedByApp, ...rest)
    })
    wrap(request, head, (call, args) => {
      const headers = parseHeaders(args[1])
      this.#stopwatch?.head({ status: Number(args[0]), headers, mocked: isMockedBelow(headers), onTheWire: true })
      return this.#flowing(call(...args), this.#stopwatch !== undefined)
    })
    wrap(request, data, (call, args) => {
      // A copy, since the parser may use its buffer again.
      const readsAhead = this.#stopwatch?.chunk(Buffer.from(args[0] as Uint8Array)) ?? false
      return this.#flowing(call(...args), readsAhead)
    })
    wrap(request, end, (call, args) => {
      this.#stopwatch?.end()
      return call(...args)
    })
    wrap(request, error, (call, args) => {
      const [reason] = args
      const isAbort = /^(Abort|Timeout)Error$/.test(String(asObject(reason).name))
      this.#tell((stopwatch) => (isAbort ? stopwatch.abort(reason) : stopwatch.fail(reason)))
      return call(...args)
    })
  }

  /** Any value but false keeps the socket flowing, so the response is timed as it arrives. */
  #flowing(wanted: unknown, readsAhead: boolean): unknown {
    return readsAhead && !this.#request.aborted ? true : wanted
  }

  #tell(ending: (stopwatch: Stopwatch) => void): void {
    if (this.#stopwatch) ending(this.#stopwatch)
    else this.#earlyEnd ??= ending
  }

  time(stopwatch: Stopwatch | undefined): void {
    if (!stopwatch) return
    this.#stopwatch = stopwatch
    followRequest(stopwatch, this.#request)
    this.#earlyEnd?.(stopwatch)
    stopwatch.onCutOff((reason) =>
      this.#abort ? this.#abort(reason) : invoke(this.#request, this.#events.error, reason),
    )
  }

  /** Marks the request as aborted, so that its client sends nothing, and delivers the response to a copy of it. */
  answer(canned: Canned): void {
    const request = this.#request
    if (request.aborted) return
    const { start, head, data, end, error } = this.#events
    const copy: UndiciRequest = Object.create(Object.getPrototypeOf(request), Object.getOwnPropertyDescriptors(request))
    // Only the copy is timed, since the original may still fail to connect.
    for (const event of Object.values(this.#events)) Reflect.deleteProperty(request, event)
    // A request with a slow body has started by now. Its client must free the stream, and not tell the app.
    Reflect.set(request, error, () => Reflect.set(request, 'aborted', true))
    this.#abort?.(new Error('The request was answered without its server.'))
    request.aborted = true
    const send = (event: string, ...args: unknown[]) => copy.aborted || invoke(copy, event, ...args)
    const aborter = new AbortController()
    setImmediate(async () => {
      send(start, (reason: unknown) => {
        send(error, reason ?? cannedError(canned))
        aborter.abort(true)
      })
      await cannedHead(canned, aborter.signal)
      if (canned.status !== null) {
        const headers = Object.entries(cannedHeaders(canned))
          .flat()
          .map((text) => Buffer.from(text))
        send(head, canned.status, headers, () => {}, '')
        for await (const bytes of cannedReads(canned, aborter.signal)) send(data, bytes)
      }
      if (canned.status === null || canned.failure) setImmediate(() => send(error, cannedError(canned)))
      else send(end, [])
    })
  }
}
