// The global `fetch` is tapped from above, so that a call is seen even where a mock answers it.

import { TextDecoder, TextEncoder } from 'node:util'
import { onAbort } from '../../support/abort.ts'
import { shared } from '../../support/shared.ts'
import { findWatcher, unwatched } from './context.ts'
import { isMockedBelow } from './mocked.ts'
import { readAhead } from './read-ahead.ts'
import type { Stopwatch } from './stopwatch.ts'
import { type Canned, cannedError, cannedHeaders, cannedReads, type Handling, type Watcher } from './watcher.ts'

type FetchArguments = Parameters<typeof fetch>

const asRequest = ([input]: FetchArguments) =>
  typeof input === 'object' && input && 'url' in input ? input : undefined

const readHeaders = (request: FetchArguments) => new Headers(request[1]?.headers ?? asRequest(request)?.headers)

const appSignal = (request: FetchArguments) => request[1]?.signal ?? asRequest(request)?.signal

/** Reads a copy, so that the request can still be sent. A stream cannot be copied, and is left to undici's tap. */
function readBody(request: FetchArguments): string | Promise<string> | undefined {
  const body = request[1]?.body
  if (body === undefined) return asRequest(request)?.clone().text()
  if (typeof body === 'string') return body
  if (ArrayBuffer.isView(body)) return new TextDecoder().decode(body as Uint8Array)
  return body && 'text' in body ? body.text() : undefined
}

/** Makes a response that was built here look like the one that it stands for. */
function like(response: Response, { url, redirected, type }: Pick<Response, 'url' | 'redirected' | 'type'>): Response {
  const clone = () => like(Response.prototype.clone.call(response), { url, redirected, type })
  return Object.defineProperties(response, {
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
    clone: { value: clone },
  })
}

/** Sends the call on, and times the answer as it arrives, however fast or slowly the app reads its copy. */
async function relay(
  request: FetchArguments,
  forward: typeof fetch,
  stopwatch: Stopwatch,
  body?: string,
): Promise<Response> {
  const [input, init] = request
  const signal = appSignal(request)
  const upstream = new AbortController()
  stopwatch.onCutOff((reason) => upstream.abort(reason))
  const stopListening = onAbort([signal], (reason) => {
    upstream.abort(reason)
    stopwatch.abort(reason)
  })
  stopwatch.whenOver(stopListening)
  const headers = body === undefined ? undefined : readHeaders(request)
  headers?.delete('content-length')
  try {
    const answer = await unwatched(() =>
      forward(input, { ...init, ...(headers && { headers, body }), signal: upstream.signal }),
    )
    const header = (name: string) => answer.headers.get(name)
    // Only a response that was constructed has the type `default`.
    const mocked = answer.type === 'default' || isMockedBelow(header)
    stopwatch.head({ status: answer.status, header, mocked, onTheWire: false })
    if (answer.body) return like(new Response(readAhead(answer.body, signal, stopwatch), answer), answer)
    stopwatch.end()
    return answer
  } catch (error) {
    stopwatch.fail(error)
    throw error
  }
}

function answerWith(canned: Canned, url: string, signal: AbortSignal | null | undefined): Response {
  const { status, failure } = canned
  if (status === null) throw new TypeError('fetch failed', { cause: cannedError(canned) })
  const encoder = new TextEncoder()
  const reads = cannedReads(canned)
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { value: text } = await reads.next()
      if (signal?.aborted) controller.error(signal.reason)
      else if (text) controller.enqueue(encoder.encode(text))
      else if (failure) controller.error(new TypeError('terminated', { cause: cannedError(canned) }))
      else controller.close()
    },
  })
  return like(new Response(body, { status, headers: cannedHeaders(canned) }), { url, redirected: false, type: 'basic' })
}

async function show(request: FetchArguments, forward: typeof fetch, watcher: Watcher, url: URL): Promise<Response> {
  let handling: Handling | undefined
  try {
    const reading = readBody(request)
    const body = typeof reading === 'object' ? await reading : reading
    const headers = Object.fromEntries(readHeaders(request))
    if (body !== undefined) handling = watcher.take({ client: 'fetch', url, headers, body, rewritable: true })
  } catch {
    // A request that we cannot read is the app's to fail on, with fetch's own error.
  }
  if (!handling) return forward(...request)
  if (handling.canned) return answerWith(handling.canned, url.href, appSignal(request))
  return relay(request, forward, handling.stopwatch, handling.body)
}

/**
 * Wraps the global `fetch`, unless it is a tap already. Outside an observation the tap only passes calls on, and as a
 * proxy it keeps the properties of what it wraps.
 */
export function tapFetch(): void {
  const taps = shared('fetch-taps', () => new WeakSet<object>())
  const inner: unknown = globalThis.fetch
  if (typeof inner !== 'function' || taps.has(inner)) return
  const tap = new Proxy(globalThis.fetch, {
    apply(target, self, request: FetchArguments) {
      const forward: typeof fetch = (...sent) => Reflect.apply(target, self, sent)
      const method = String(request[1]?.method ?? asRequest(request)?.method ?? 'GET').toUpperCase()
      const found = findWatcher(method, () => asRequest(request)?.url ?? String(request[0]))
      return found ? show(request, forward, found.watcher, found.url) : forward(...request)
    },
  })
  taps.add(tap)
  // Vitest's jsdom and msw define `fetch` in ways that plain assignment does not always get past.
  Object.defineProperty(globalThis, 'fetch', { value: tap, writable: true, configurable: true, enumerable: true })
}

/** Before each test, in case msw has taken the global since. A spy stays as it is, for the test to assert on. */
export function renewFetchTap(): void {
  if (!(typeof globalThis.fetch === 'function' && '_isMockFunction' in globalThis.fetch)) tapFetch()
}
