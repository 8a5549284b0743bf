// Tells whether undici, and so `fetch`, sent a request over a connection that was already open.

import { AsyncLocalStorage } from 'node:async_hooks'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { shared } from '../../support/shared.ts'
import type { Stopwatch } from './stopwatch.ts'

const state = () =>
  shared('connection-reuse', () => ({
    sending: new AsyncLocalStorage<Stopwatch>(),
    usedSockets: new WeakSet<object>(),
    reusedByRequest: new WeakMap<object, boolean>(),
  }))

/** Lets `stopwatch` find out later how one of undici's requests was sent. */
export function followRequest(stopwatch: Stopwatch, request: object): void {
  stopwatch.reusedConnection = () => state().reusedByRequest.get(request)
}

/** The same for the request that `fetch` makes during `send`. */
export const followFetch = <T>(stopwatch: Stopwatch, send: () => T): T => state().sending.run(stopwatch, send)

export function tapConnections(): () => void {
  const { sending, usedSockets, reusedByRequest } = state()
  const onCreate = (message: unknown) => {
    const stopwatch = sending.getStore()
    if (stopwatch && !stopwatch.reusedConnection) followRequest(stopwatch, (message as { request: object }).request)
  }
  const onSend = (message: unknown) => {
    const { request, socket } = message as { request: object; socket: object }
    reusedByRequest.set(request, usedSockets.has(socket))
    usedSockets.add(socket)
  }
  subscribe('undici:request:create', onCreate)
  subscribe('undici:client:sendHeaders', onSend)
  return () => {
    unsubscribe('undici:request:create', onCreate)
    unsubscribe('undici:client:sendHeaders', onSend)
  }
}
