// The tap for an app in another process: handles one request that the app sent to a relay.

import { Buffer } from 'node:buffer'
import { once } from 'node:events'
import type { Agent, IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { URL } from 'node:url'
import { onAbort } from '../../support/abort.ts'
import { onDemand } from '../../support/on-demand.ts'
import { type Canned, cannedError, cannedHead, cannedHeaders, cannedReads } from './canned.ts'
import { unwatched } from './context.ts'
import { timeAnswer } from './http-answer.ts'
import type { Stopwatch } from './stopwatch.ts'
import { isTextType, parseHeaders, type Watcher } from './watcher.ts'

type Relayed = { incoming: IncomingMessage; outgoing: ServerResponse }

/** Where a request goes. With a `refusal` it is not sent, and gets that response unless a watcher answers it. */
export type Upstream = { url: URL; refusal?: Canned }

/** The watcher of a relay's requests. `signal` aborts when its measurement ends. */
export type RelayListener = { watcher: Watcher; signal: AbortSignal }

/** Headers that describe one connection instead of the message. */
const HOP_BY_HOP = /^(connection|keep-alive|proxy-(connection|authorization)|te|transfer-encoding|upgrade|expect)$/i

/** Filters Node's flat list of names and values, which keeps the case, order and repeats of the headers. */
const omitHeaders = (raw: string[], ...patterns: RegExp[]) =>
  raw.filter((_, i) => !patterns.some((pattern) => pattern.test(raw[i - (i % 2)] ?? '')))

const agents = new WeakMap<Socket, Map<string, Agent>>()

/** Each of the app's connections has its own to the server, so an app that reuses none still pays for opening them. */
function findAgent(socket: Socket, protocol: string, create: () => Agent): Agent {
  const own = agents.get(socket) ?? new Map<string, Agent>()
  const agent = own.get(protocol) ?? create()
  if (!own.has(protocol)) socket.once('close', () => agent.destroy())
  agents.set(socket, own.set(protocol, agent))
  return agent
}

/** Drops the connection once what was already written has been sent, as the server did. */
const dropConnection = (outgoing: ServerResponse) => outgoing.socket?.destroySoon()

async function forward({ incoming, outgoing }: Relayed, url: URL, body?: Buffer, stopwatch?: Stopwatch) {
  const client = onDemand(url.protocol === 'https:' ? 'node:https' : 'node:http')
  const headers = ['Host', url.host, ...omitHeaders(incoming.rawHeaders, HOP_BY_HOP, /^(host|content-length)$/i)]
  const length = body?.length ?? incoming.headers['content-length']
  if (incoming.headers['transfer-encoding'] && !body) headers.push('Transfer-Encoding', 'chunked')
  else if (length !== undefined) headers.push('Content-Length', String(length))
  const agent = findAgent(incoming.socket, url.protocol, () => new client.Agent({ keepAlive: true }))
  // Node's types do not allow for the flat list.
  const request = client.request(url, { method: incoming.method, headers: headers as never, agent })
  if (stopwatch) timeAnswer(request, stopwatch, { readsAhead: false })
  outgoing.once('close', () => outgoing.writableEnded || request.destroy())
  request.on('error', () => dropConnection(outgoing))
  if (body) request.end(body)
  else incoming.pipe(request)
  const [response] = (await once(request, 'response')) as [IncomingMessage]
  outgoing.sendDate = false
  outgoing.writeHead(response.statusCode ?? 0, response.statusMessage, omitHeaders(response.rawHeaders, HOP_BY_HOP))
  // Headers that came with a chunk leave with it, in one write.
  if (response.readableLength === 0) outgoing.flushHeaders()
  response.on('error', () => dropConnection(outgoing)).pipe(outgoing)
}

async function answer(outgoing: ServerResponse, canned: Canned, stopwatch?: Stopwatch): Promise<void> {
  const closed = new AbortController()
  stopwatch?.onCutOff(() => outgoing.destroy())
  outgoing.once('close', () => {
    stopwatch?.abort(undefined)
    closed.abort(true)
  })
  await cannedHead(canned, closed.signal)
  if (canned.status !== null) {
    const headers = cannedHeaders(canned)
    stopwatch?.head({ status: canned.status, headers, mocked: false, onTheWire: false })
    outgoing.writeHead(canned.status, headers).flushHeaders()
    for await (const bytes of cannedReads(canned, closed.signal)) {
      stopwatch?.chunk(bytes)
      outgoing.write(bytes)
    }
  }
  if (canned.status === null || canned.failure) {
    stopwatch?.fail(cannedError(canned))
    dropConnection(outgoing)
  } else {
    stopwatch?.end()
    outgoing.end()
  }
}

/** Reads a whole body. `stream/consumers` goes through a Blob, which is slower. */
const readBody = (incoming: IncomingMessage) =>
  new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = []
    incoming.on('data', (chunk) => chunks.push(chunk)).on('error', reject)
    incoming.on('end', () => resolve(Buffer.concat(chunks)))
  })

/** Shows a request to the watcher, if there is one, and then answers it or sends it on. */
export async function relayRequest(relayed: Relayed, { url, refusal }: Upstream, listener: RelayListener | undefined) {
  const { incoming, outgoing } = relayed
  const { watcher, signal } = listener ?? {}
  const { method = 'GET' } = incoming
  const headers = parseHeaders(incoming.headers)
  const body = watcher?.wants(method, url, isTextType(headers['content-type'])) ? await readBody(incoming) : undefined
  const handling =
    body && watcher?.take({ client: 'relay', method, url, headers, body: body.toString(), rewritable: true })
  // A replay never answers a late call, which must not stay open after it.
  const cutOff = () => outgoing.writableEnded || outgoing.destroy()
  if (handling?.canned && !handling.stopwatch) outgoing.once('close', onAbort([signal], cutOff))
  const canned = handling?.canned ?? refusal
  if (canned) return answer(outgoing, canned, handling?.stopwatch)
  const sent = handling?.body === undefined ? body : Buffer.from(handling.body)
  return unwatched(() => forward(relayed, url, sent, handling?.stopwatch))
}
