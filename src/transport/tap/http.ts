// Taps node:http and node:https, and so axios, got and node-fetch. It wraps the request's prototype instead of the
// modules' functions, so that it does not matter how or when those were imported.

import { Buffer } from 'node:buffer'
import type { ClientRequest } from 'node:http'
import type { Socket } from 'node:net'
import { parseJson } from '../../support/json.ts'
import { onDemand } from '../../support/on-demand.ts'
import { cannedSocket } from './canned.ts'
import { findWatcher } from './context.ts'
import { timeAnswer } from './http-answer.ts'
import { type Handling, isTextType, parseHeaders, type Watcher } from './watcher.ts'
import { type Method, wrap } from './wrap.ts'

/** A request that a watcher wants, while its body is being written. */
class PendingRequest {
  #request: ClientRequest
  #watcher: Watcher
  #url: URL
  #chunks: Uint8Array[] = []
  /** Hands the request its delayed socket, or a canned one instead. */
  #giveSocket: ((standIn?: Socket) => void) | undefined
  #standIn: Socket | undefined
  ended = false

  constructor(request: ClientRequest, watcher: Watcher, url: URL) {
    this.#request = request
    this.#watcher = watcher
    this.#url = url
    wrap(request, 'emit', (emit, args) => {
      if (args[0] === 'error' && !this.ended) this.#failEarly(args[1])
      return emit(...args)
    })
  }

  #show(body: string | null): Handling | undefined {
    const request = this.#request
    this.ended = true
    const headers = parseHeaders(request.getHeaders())
    const rewritable = !request.headersSent || request.chunkedEncoding
    return this.#watcher.take({ client: 'http', method: request.method, url: this.#url, headers, body, rewritable })
  }

  /** A client that waits for each write never ends a request that could not connect. */
  #failEarly(error: unknown): void {
    const soFar = Buffer.concat(this.#chunks).toString()
    this.#show(parseJson(soFar) === undefined ? null : soFar)?.stopwatch?.fail(error)
  }

  #keep([chunk, encoding]: unknown[]): void {
    if (typeof chunk === 'string')
      this.#chunks.push(Buffer.from(chunk, typeof encoding === 'string' ? (encoding as BufferEncoding) : 'utf8'))
    // A copy, since the app may use its buffer again.
    else if (ArrayBuffer.isView(chunk)) this.#chunks.push(Buffer.from(chunk as Uint8Array))
  }

  write(write: Method, args: unknown[]): unknown {
    this.#keep(args)
    if (!this.#watcher.power) return write(...args)
    const callback = args.find((argument) => typeof argument === 'function')
    if (callback) void Promise.resolve().then(() => callback())
    return true
  }

  end(end: Method, args: unknown[]): unknown {
    const request = this.#request
    this.#keep(args)
    const whole = Buffer.concat(this.#chunks.splice(0))
    const handling = this.#show(whole.toString())
    if (handling?.stopwatch) timeAnswer(request, handling.stopwatch)
    this.#standIn = handling?.canned && cannedSocket(handling.canned, request.method)
    this.#giveSocket?.(this.#standIn)
    if (!this.#watcher.power) return end(...args)

    const body = handling?.body === undefined ? whole : Buffer.from(handling.body)
    if (body !== whole && request.hasHeader('content-length')) request.setHeader('content-length', body.length)
    return end(body, ...args.filter((argument) => typeof argument === 'function'))
  }

  /** If the watcher may answer the request itself, the real socket is withheld until it has decided. */
  onSocket(onSocket: Method, args: unknown[]): void {
    const socket = args[0] as Socket | undefined
    let failed: unknown
    const noteFailure = (error: unknown) => (failed = error)
    socket?.on('error', noteFailure)
    this.#giveSocket = (standIn) => {
      this.#giveSocket = undefined
      if (standIn) {
        socket?.destroy()
        onSocket(standIn)
      } else {
        socket?.off('error', noteFailure)
        onSocket(...(failed ? [undefined, failed] : args))
      }
    }
    if (this.ended || this.#watcher.power !== 'answer') this.#giveSocket(this.#standIn)
    else
      wrap(this.#request, 'destroy', (destroy, given) => {
        this.#giveSocket?.()
        return destroy(...given)
      })
  }
}

/** With a proxy, the path is the whole URL. */
function readAddress(request: ClientRequest): string {
  const { protocol, path, host } = request
  return path.startsWith('/') ? `${protocol}//${request.getHeader('host') ?? host}${path}` : path
}

export function tapHttp(): () => void {
  const known = new WeakMap<ClientRequest, PendingRequest | undefined>()
  const pendingFor = (request: ClientRequest) => {
    if (!known.has(request)) {
      const found = findWatcher(
        request.method,
        () => readAddress(request),
        isTextType(request.getHeader('content-type')),
      )
      known.set(request, found && new PendingRequest(request, found.watcher, found.url))
    }
    return known.get(request)
  }
  const { prototype } = onDemand('node:http').ClientRequest
  const writing = (name: 'write' | 'end') =>
    wrap(prototype, name, (call, args, request) => {
      const pending = pendingFor(request)
      return pending && !pending.ended && !request.destroyed ? pending[name](call, args) : call(...args)
    })
  const undo = [
    writing('write'),
    writing('end'),
    wrap(prototype, 'onSocket', (call, args, request) => {
      const pending = pendingFor(request)
      return pending ? pending.onSocket(call, args) : call(...args)
    }),
  ]
  return () => {
    for (const unwrap of undo) unwrap()
  }
}
