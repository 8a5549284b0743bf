// Tells whether a request was sent over a connection that was already open.

import { AsyncLocalStorage } from 'node:async_hooks'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { shared } from '../../support/shared.ts'
import type { Stopwatch } from './stopwatch.ts'

const state = () =>
  shared('connection-reuse', () => ({
    sending: new AsyncLocalStorage<Stopwatch>(),
    /** Counts how often the taps were installed. */
    period: 0,
    lastUsedIn: new WeakMap<object, number>(),
    reusedByRequest: new WeakMap<object, boolean | undefined>(),
  }))

/** Notes a request's socket. `undefined` for one that an earlier measurement left open, which says nothing of this app. */
export function isReused(socket: object): boolean | undefined {
  const { period, lastUsedIn } = state()
  const last = lastUsedIn.get(socket)
  lastUsedIn.set(socket, period)
  return last === undefined ? false : last === period || undefined
}

/** Lets `stopwatch` find out later how one of undici's requests was sent. */
export function followRequest(stopwatch: Stopwatch, request: object): void {
  stopwatch.reusedConnection = () => state().reusedByRequest.get(request)
}

/** The same for the request that `fetch` makes during `send`. */
export const followFetch = <T>(stopwatch: Stopwatch, send: () => T): T => state().sending.run(stopwatch, send)

export function tapConnections(): () => void {
  const { sending, reusedByRequest } = state()
  state().period++
  const onCreate = (message: unknown) => {
    const stopwatch = sending.getStore()
    if (stopwatch && !stopwatch.reusedConnection) followRequest(stopwatch, (message as { request: object }).request)
  }
  const onSend = (message: unknown) => {
    const { request, socket } = message as { request: object; socket: object }
    reusedByRequest.set(request, isReused(socket))
  }
  subscribe('undici:request:create', onCreate)
  subscribe('undici:client:sendHeaders', onSend)
  return () => {
    unsubscribe('undici:request:create', onCreate)
    unsubscribe('undici:client:sendHeaders', onSend)
  }
}
