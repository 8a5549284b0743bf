// Every copy of undici, Node's own included, announces its requests on one diagnostics channel. Before version 7.11 the
// channels carry no body, so the request's own methods are wrapped.

import { Buffer } from 'node:buffer'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { setImmediate } from 'node:timers'
import { findDialect } from '../../protocol/dialects/index.ts'
import { asObject } from '../../support/json.ts'
import { onDemand } from '../../support/on-demand.ts'
import { findWatcher } from './context.ts'
import { UndiciCall, type UndiciRequest } from './undici-call.ts'
import { isTextType, parseHeaders, type Watcher } from './watcher.ts'
import { type Method, wrap } from './wrap.ts'

const CHANNEL = 'undici:request:create'

const isStream = (body: unknown) => typeof asObject(body).pipe === 'function'

/** FormData is iterable too, but only undici can encode it. */
const isChunks = (body: unknown): body is AsyncIterable<Uint8Array> =>
  typeof body === 'object' &&
  body !== null &&
  !('append' in body) &&
  (Symbol.asyncIterator in body || Symbol.iterator in body)

/** A body of unknown length may be a stream that never ends, so it does not count. */
const hasTextBody = ({ body, contentLength, headers }: UndiciRequest) =>
  ArrayBuffer.isView(body) || (Boolean(contentLength) && isTextType(parseHeaders(headers)['content-type']))

/** Node's own `buffer()` can take several event-loop iterations, even for a body that is in memory. */
async function readWhole(body: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const chunks: Buffer[] = []
  for await (const chunk of body) chunks.push(Buffer.from(chunk))
  return Buffer.concat(chunks)
}

let restoreQueueMicrotask: (() => void) | undefined

/**
 * undici starts a request whose body is a stream in a microtask, which it queues right after announcing the request.
 * Over HTTP/2 the headers would then be sent before we have read the body and can answer. So this delays that one
 * microtask until then, and for one more event-loop iteration, in which the client's other bodies are read.
 */
function delayStart(reading: Promise<unknown>): void {
  restoreQueueMicrotask?.()
  const restore = wrap(globalThis, 'queueMicrotask', (call, [start]) => {
    // Any other microtask must keep its place, such as the one that closes the body of the next `fetch`.
    if (!String(start).includes('resume(this)')) return call(start)
    restore()
    return void Promise.allSettled([reading]).then(() => setImmediate(start as Method))
  })
  restoreQueueMicrotask = restore
  // undici queues nothing if its client is about to start another request.
  void Promise.resolve().then(restore)
}

function show(request: UndiciRequest, watcher: Watcher, url: URL): void {
  const tapped = new UndiciCall(request)
  const take = (bytes: Uint8Array | null): Uint8Array | null => {
    const body = bytes && Buffer.from(bytes).toString()
    const headers = parseHeaders(request.headers)
    const handling = watcher.take({ client: 'undici', method: request.method, url, headers, body, rewritable: true })
    tapped.time(handling?.stopwatch)
    if (handling?.canned) tapped.answer(handling.canned)
    return handling?.body === undefined ? bytes : Buffer.from(handling.body)
  }

  const { body } = request
  if (ArrayBuffer.isView(body)) {
    const sent = take(body as Uint8Array)
    if (sent !== body) Object.assign(request, { body: sent, contentLength: null })
  } else if (isChunks(body)) {
    const reading = readWhole(body).then(take)
    // undici gets the error when it reads the replacement body below.
    reading.catch(() => {})
    const chunks = (async function* () {
      const sent = await reading
      if (request.aborted) throw new Error('The request is over.')
      if (sent?.length) yield sent
    })()
    request.body = isStream(body)
      ? onDemand('node:stream')
          .Readable.from(chunks)
          .on('error', () => {})
      : chunks
    // The length is sent before we know whether the body changes, so use chunked encoding.
    if (watcher.power === 'rewrite' && findDialect(url.pathname)) request.contentLength = null
    if (watcher.power === 'answer') delayStart(reading)
  } else take(body ? null : new Uint8Array())
}

export function tapUndici(): () => void {
  const onCreate = (message: unknown) => {
    const { request } = message as { request: UndiciRequest }
    const { method, origin, path } = request
    // With a proxy, the path is the whole URL.
    const address = () => (path.startsWith('/') ? String(origin).replace(/\/$/, '') + path : path)
    const found = findWatcher(method, address, hasTextBody(request))
    if (found) show(request, found.watcher, found.url)
  }
  subscribe(CHANNEL, onCreate)
  return () => unsubscribe(CHANNEL, onCreate)
}
