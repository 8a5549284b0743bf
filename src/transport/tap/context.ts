// Finds a request's watcher: the one whose function caused the request, or else one that watches the whole process.

import { AsyncLocalStorage } from 'node:async_hooks'
import { URL } from 'node:url'
import { onAbort } from '../../support/abort.ts'
import { shared } from '../../support/shared.ts'
import type { Watcher } from './watcher.ts'

interface Context {
  watcher?: Watcher
  /** A tap is already handling the request that this code sends, so taps in lower layers must ignore it. */
  taken?: boolean
}

export const WATCH_SCOPES = ['function', 'process'] as const

export type WatchScope = (typeof WATCH_SCOPES)[number]

const state = () =>
  shared('watchers', () => ({
    context: new AsyncLocalStorage<Context>(),
    active: new Map<Watcher, WatchScope | 'strays'>(),
  }))

export const activeWatchers = (): Watcher[] => [...state().active.keys()]

/** The watcher of the code that is running. Timers that outlive their run have none. */
export function ownWatcher(): Watcher | undefined {
  const { context, active } = state()
  const watcher = context.getStore()?.watcher
  return watcher && active.has(watcher) ? watcher : undefined
}

/** Finds the watcher that wants a request. `address` is only called while something is being watched. */
export function findWatcher(method: string, address: () => string): { watcher: Watcher; url: URL } | undefined {
  const { context, active } = state()
  if (active.size === 0 || context.getStore()?.taken) return undefined
  const href = address()
  if (!URL.canParse(href)) return undefined
  const url = new URL(href)
  const withScope = (scope: string) => activeWatchers().find((one) => active.get(one) === scope)
  const watcher = ownWatcher() ?? withScope('process') ?? withScope('strays')
  if (watcher) return watcher.wants(method, url) ? { watcher, url } : undefined
  for (const other of active.keys()) other.onStray?.(method, url)
  return undefined
}

/**
 * Hides `send` from the taps. The flag is reset afterwards, because a pooled socket keeps the context that opened it.
 */
export async function unwatched<T>(send: () => Promise<T>): Promise<T> {
  const flag = { taken: true }
  try {
    return await state().context.run(flag, send)
  } finally {
    flag.taken = false
  }
}

/** Shows `watcher` the requests that `work` causes or, with the scope `process`, all that are made until it ends. */
export async function watch<T>(watcher: Watcher, scope: WatchScope, work: () => Promise<T>): Promise<T> {
  const { context, active } = state()
  active.set(watcher, scope)
  try {
    return await context.run({ watcher }, work)
  } finally {
    active.delete(watcher)
  }
}

/** Shows `watcher` the requests that belong to no other watcher, until `signal` aborts. */
export function watchStrays(watcher: Watcher, signal: AbortSignal): void {
  state().active.set(watcher, 'strays')
  onAbort([signal], () => state().active.delete(watcher))
}
