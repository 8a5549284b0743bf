// The tap wraps the global `fetch` from the outside, so that it sees a call even if a mock answers it.

import { TextDecoder } from 'node:util'
import { onAbort, unlessAborted } from '../../support/abort.ts'
import { asObject, withoutUndefined } from '../../support/json.ts'
import { onDemand } from '../../support/on-demand.ts'
import { shared } from '../../support/shared.ts'
import { type Canned, cannedError, cannedHead, cannedHeaders, cannedReads, hasNoBody } from './canned.ts'
import { followFetch } from './connection-reuse.ts'
import { findWatcher, unwatched } from './context.ts'
import { isMockAgent, isMockedBelow } from './mocked.ts'
import { readAhead } from './read-ahead.ts'
import type { Stopwatch } from './stopwatch.ts'
import type { Handling, Watcher } from './watcher.ts'

type FetchArguments = Parameters<typeof fetch>

const asRequest = ([input]: FetchArguments) =>
  typeof input === 'object' && input && 'url' in input ? input : undefined

const readHeaders = (request: FetchArguments) => new Headers(request[1]?.headers ?? asRequest(request)?.headers)

/** `signal: null` overrides the signal of a Request. */
const appSignal = (request: FetchArguments) =>
  request[1]?.signal === undefined ? asRequest(request)?.signal : request[1].signal

const INIT_FIELDS =
  'body cache credentials dispatcher duplex headers integrity keepalive method mode priority redirect referrer referrerPolicy signal window'

/** A plain copy of the options that behaves as they do, even after a signal is added. */
function copyInit(request: FetchArguments): RequestInit {
  const init = asObject(request[1])
  // `fetch` also reads inherited fields, which a spread leaves out.
  const given = INIT_FIELDS.split(' ').flatMap((name) => (init[name] === undefined ? [] : [[name, init[name]]]))
  // Any option resets the referrer of a Request.
  const { referrer, referrerPolicy } = (given.length === 0 && asRequest(request)) || {}
  return { ...withoutUndefined({ referrer, referrerPolicy }), ...init, ...Object.fromEntries(given) }
}

/** Reads a copy, so that the request can still be sent. A stream cannot be copied, and is left to undici's tap. */
function readBody(request: FetchArguments): string | Promise<string> | undefined {
  const body = request[1]?.body
  if (body === undefined || body === null) return asRequest(request)?.clone().text() ?? ''
  if (typeof body === 'string' || body instanceof URLSearchParams) return String(body)
  if (ArrayBuffer.isView(body)) return new TextDecoder().decode(body as Uint8Array)
  return 'text' in body ? body.text() : undefined
}

type ResponseFields = Pick<Response, 'url' | 'redirected' | 'type' | 'status' | 'statusText' | 'headers'>

function withFields(response: Response, fields: ResponseFields): Response {
  const { url, redirected, type, status, statusText, headers } = fields
  const clone = () => withFields(Response.prototype.clone.call(response), fields)
  const values = { url, redirected, type, status, statusText, headers, clone }
  for (const [name, value] of Object.entries(values))
    Object.defineProperty(response, name, { value, configurable: true })
  return response
}

/** Builds a response as `fetch` returns it. The constructor cannot set some fields, and refuses some values of others. */
function buildResponse(body: ReadableStream | null, fields: ResponseFields): Response {
  return withFields(new Response(body, { status: Math.min(fields.status, 599), headers: fields.headers }), fields)
}

function immutableHeaders(headers: Record<string, string>): Headers {
  const refuse = {
    value() {
      throw new TypeError('immutable')
    },
  }
  return Object.defineProperties(new Headers(headers), { set: refuse, append: refuse, delete: refuse })
}

/** Sends the request, and times the response as it arrives, however slowly the app reads it. */
async function sendTimed(
  request: FetchArguments,
  forward: typeof fetch,
  stopwatch: Stopwatch,
  body?: string,
): Promise<Response> {
  const signal = appSignal(request)
  const upstream = new AbortController()
  stopwatch.onCutOff((reason) => upstream.abort(reason))
  const stopListening = onAbort([signal], (reason) => {
    upstream.abort(reason)
    stopwatch.abort(reason)
  })
  stopwatch.whenOver(stopListening)
  const resized = body === undefined ? undefined : readHeaders(request)
  resized?.delete('content-length')
  try {
    const send = () =>
      forward(request[0], {
        ...copyInit(request),
        ...(resized && { headers: resized, body }),
        signal: upstream.signal,
      })
    const answer = await unwatched(() => followFetch(stopwatch, send))
    const headers = Object.fromEntries(answer.headers)
    // Only a response that was constructed has the type `default`.
    const mocked = answer.type === 'default' || isMockedBelow(headers, isMockAgent(asObject(request[1]).dispatcher))
    stopwatch.head({ status: answer.status, headers, mocked, onTheWire: false })
    if (answer.body) return buildResponse(readAhead(answer.body, signal, stopwatch), answer)
    stopwatch.end()
    return answer
  } catch (error) {
    stopwatch.fail(error)
    throw error
  }
}

async function answerWith(canned: Canned, url: string, signal: AbortSignal | null | undefined): Promise<Response> {
  const inTime = <T>(promise: Promise<T>) => (signal ? unlessAborted(promise, signal) : promise)
  // `fetch` throws an abort's reason as it is, and wraps a network error.
  const error = (message: string) =>
    failure?.kind === 'timeout' ? cannedError(canned) : new TypeError(message, { cause: cannedError(canned) })
  await inTime(cannedHead(canned, signal ?? undefined))
  const { status, failure } = canned
  if (status === null) throw error('fetch failed')
  const reads = cannedReads(canned, signal ?? undefined)
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { value: bytes } = await inTime(reads.next())
      if (bytes) controller.enqueue(new Uint8Array(bytes))
      else if (failure) controller.error(error('terminated'))
      else controller.close()
    },
  })
  const statusText = onDemand('node:http').STATUS_CODES[status] ?? ''
  const headers = immutableHeaders(cannedHeaders(canned))
  const fields = { url, redirected: false, type: 'basic', status, statusText, headers } as const
  return buildResponse(hasNoBody(canned) ? null : body, fields)
}

const readMethod = (request: FetchArguments) =>
  String(request[1]?.method ?? asRequest(request)?.method ?? 'GET').toUpperCase()

async function show(request: FetchArguments, forward: typeof fetch, watcher: Watcher, url: URL): Promise<Response> {
  let handling: Handling | undefined
  try {
    const reading = readBody(request)
    const body = typeof reading === 'object' ? await reading : reading
    const headers = Object.fromEntries(readHeaders(request))
    if (body !== undefined)
      handling = watcher.take({ client: 'fetch', method: readMethod(request), url, headers, body, rewritable: true })
  } catch {
    // If we cannot read the request, let `fetch` throw its own error.
  }
  if (!handling) return forward(...request)
  const { canned, stopwatch } = handling
  if (!canned) return sendTimed(request, forward, stopwatch, handling.body)
  if (!stopwatch) return answerWith(canned, url.href, appSignal(request))
  return sendTimed(request, (_input, init) => answerWith(canned, url.href, init?.signal), stopwatch)
}

/**
 * Wraps the global `fetch` in a proxy, unless it is tapped already. While nothing is watched, it only forwards calls.
 */
export function tapFetch(): void {
  const taps = shared('fetch-taps', () => new WeakSet<object>())
  const inner: unknown = globalThis.fetch
  if (typeof inner !== 'function' || taps.has(inner)) return
  const tap = new Proxy(globalThis.fetch, {
    apply(target, self, request: FetchArguments) {
      const forward: typeof fetch = (...sent) => Reflect.apply(target, self, sent)
      const found = findWatcher(readMethod(request), () => asRequest(request)?.url ?? String(request[0]))
      return found ? show(request, forward, found.watcher, found.url) : forward(...request)
    },
  })
  taps.add(tap)
  // Vitest's jsdom and msw define `fetch` in ways that plain assignment does not always get past.
  Object.defineProperty(globalThis, 'fetch', { value: tap, writable: true, configurable: true, enumerable: true })
}

/**
 * Call this before each test, in case msw has replaced `fetch`. A spy is left alone, so that tests can assert on it.
 */
export function renewFetchTap(): void {
  if (!(typeof globalThis.fetch === 'function' && '_isMockFunction' in globalThis.fetch)) tapFetch()
}
