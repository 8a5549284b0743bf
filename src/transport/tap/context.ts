// Finds a request's watcher: the one whose function caused the request, or else one that watches the whole process.

import { AsyncLocalStorage } from 'node:async_hooks'
import { URL } from 'node:url'
import { onAbort } from '../../support/abort.ts'
import { shared } from '../../support/shared.ts'
import type { AppRequest, ServedRequest, Watcher } from './watcher.ts'

interface WatchedRun {
  watcher: Watcher
  scope: WatchScope
  /** The watcher is shown the requests that its run causes until this aborts, even after the run has ended. */
  signal: AbortSignal
  /** An app that starts a worker on first use does so in its first run, and the worker keeps that run's context. */
  isFirst: boolean
}

interface Context {
  run?: WatchedRun
  /** The incoming request that this code is handling. */
  served?: ServedRequest
  /** A tap is already handling the request that this code sends, so taps in lower layers must ignore it. */
  taken?: boolean
}

export const WATCH_SCOPES = ['function', 'process'] as const

export type WatchScope = (typeof WATCH_SCOPES)[number]

const state = () =>
  shared('watchers', () => ({
    context: new AsyncLocalStorage<Context>(),
    active: new Map<Watcher, WatchedRun | 'strays'>(),
  }))

export const activeWatchers = (): Watcher[] => [...state().active.keys()]

const findProcessRun = () =>
  [...state().active.values()].find((run): run is WatchedRun => run !== 'strays' && run.scope === 'process')

/** The watcher of the code that is running. Timers that outlive their run have none. */
export function ownWatcher(): Watcher | undefined {
  const { context, active } = state()
  const watcher = context.getStore()?.run?.watcher
  return watcher && active.has(watcher) ? watcher : undefined
}

function chooseWatcher(run: WatchedRun | undefined): { watcher: Watcher | undefined; fromFirstRun?: boolean } {
  const { active } = state()
  const current = findProcessRun()?.watcher
  if (!run) return { watcher: current ?? [...active.keys()].find((one) => active.get(one) === 'strays') }
  const mayBeWorker = run.isFirst && run.scope === 'process' && !active.has(run.watcher)
  return mayBeWorker && current ? { watcher: current, fromFirstRun: true } : { watcher: run.watcher }
}

/** Finds the watcher that wants a request. `address` is only called while something is being watched. */
export function findWatcher(method: string, address: () => string, hasTextBody = false) {
  const { context, active } = state()
  const { run: cause, served, taken } = context.getStore() ?? {}
  const run = cause?.signal.aborted ? undefined : cause
  if (taken || (active.size === 0 && !run)) return undefined
  const href = address()
  if (!URL.canParse(href)) return undefined
  const url = new URL(href)
  const { watcher, fromFirstRun } = chooseWatcher(run)
  if (!watcher) for (const other of active.keys()) other.onStray?.(method, url, served)
  if (!watcher?.wants(method, url, hasTextBody)) return undefined
  const take = (request: AppRequest) => watcher.take({ ...request, served, fromFirstRun })
  const withOrigin: Watcher = { power: watcher.power, wants: () => true, take }
  return { watcher: withOrigin, url }
}

/** Call this as a server of this process receives a request. Its handler's calls then carry `served` and their run. */
export function enterServed(served: ServedRequest): void {
  const { context, active } = state()
  if (active.size === 0) return
  for (const watcher of active.keys()) watcher.onServed?.(served.port)
  // A server keeps the context in which it began to listen, which may be that of a run that has ended.
  context.enterWith({ run: ownWatcher() ? context.getStore()?.run : findProcessRun(), served })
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

/** Shows a run's watcher the requests that `work` causes or, with the scope `process`, all that are made until it ends. */
export async function watch<T>(run: WatchedRun, work: () => Promise<T>): Promise<T> {
  const { context, active } = state()
  active.set(run.watcher, run)
  try {
    return await context.run({ run }, work)
  } finally {
    active.delete(run.watcher)
  }
}

/** Shows `watcher` the requests that belong to no other watcher, until `signal` aborts. */
export function watchStrays(watcher: Watcher, signal: AbortSignal): void {
  state().active.set(watcher, 'strays')
  onAbort([signal], () => state().active.delete(watcher))
}
