// Which watcher a request belongs to: the one whose function caused it, else one that watches the whole process.

import { AsyncLocalStorage } from 'node:async_hooks'
import { URL } from 'node:url'
import { onAbort } from '../../support/abort.ts'
import { shared } from '../../support/shared.ts'
import type { Watcher } from './watcher.ts'

interface Context {
  watcher?: Watcher
  /** A tap has taken the call that this code is sending, so no tap further down may take it again. */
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

/** The watcher that wants to see a request, if any does. `address` is asked for only while something is watched. */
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

/** A socket that `send` opens keeps this context for as long as it is pooled, so the mark must not outlast the call. */
export async function unwatched<T>(send: () => Promise<T>): Promise<T> {
  const mark = { taken: true }
  try {
    return await state().context.run(mark, send)
  } finally {
    mark.taken = false
  }
}

/** Shows `watcher` the requests that `work` causes, or with the scope `process` all that are made meanwhile. */
export async function watch<T>(watcher: Watcher, scope: WatchScope, work: () => Promise<T>): Promise<T> {
  const { context, active } = state()
  active.set(watcher, scope)
  try {
    return await context.run({ watcher }, work)
  } finally {
    active.delete(watcher)
  }
}

/** Shows `watcher` the requests that no other has, until `signal` aborts. */
export function watchStrays(watcher: Watcher, signal: AbortSignal): void {
  state().active.set(watcher, 'strays')
  onAbort([signal], () => state().active.delete(watcher))
}
