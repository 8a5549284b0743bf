import type { Session } from '../engine/session.ts'
import { serverLockName } from '../providers/endpoint.ts'
import { onAbort } from '../support/abort.ts'
import { fail } from '../support/errors.ts'
import { type WatchScope, watch, watchStrays } from '../transport/tap/context.ts'
import { tapFetch } from '../transport/tap/fetch.ts'
import { installTaps } from '../transport/tap/taps.ts'
import type { Watcher } from '../transport/tap/watcher.ts'
import type { ObservePlan } from './plan.ts'
import { findRelay } from './relay.ts'

/** Where an app's requests are intercepted. A source stays open until its measurement ends. */
export interface CallSource {
  open(): Promise<void>
  /** Shows `watcher` the requests of the run that `work` makes, and any later ones that the run is known to cause. */
  watch<T>(watcher: Watcher, work: () => Promise<T>): Promise<T>
  /** Shows `watcher` the requests that belong to no run. */
  watchStrays(watcher: Watcher): void
}

/** The requests that this process's HTTP clients make. */
function tappedCalls({ locks, signal }: Session, scope: WatchScope = 'function'): CallSource {
  let runs = 0
  return {
    async open() {
      if (scope === 'process') await locks.takeProcess()
      installTaps(signal)
    },
    watch(watcher, work) {
      tapFetch()
      return watch({ watcher, scope, signal, isFirst: runs++ === 0 }, work)
    },
    watchStrays: (watcher) => watchStrays(watcher, signal),
  }
}

/** The requests of this process, and those that reach the `relay`, which shows each to the run that began last. */
export function chooseCallSource(session: Session, { scope, relay, backend, fake }: ObservePlan): CallSource {
  const { locks, recorder, signal } = session
  const tapped = tappedCalls(session, scope)
  if (!relay) return tapped
  const state = findRelay(relay) ?? fail('The relay was closed before the measurement began.')
  // The taps must skip these, because the relay sees the model calls that result.
  const skipped = [relay.url, backend].flatMap((address) => (address ? serverLockName(new URL(address)) : []))
  const isSkipped = (url: URL) => skipped.includes(serverLockName(url))
  const listen = (watcher: Watcher): Watcher => {
    if (!signal.aborted) state.listener = { watcher, signal }
    return {
      power: watcher.power,
      wants: (method, url, hasTextBody) => !isSkipped(url) && watcher.wants(method, url, hasTextBody),
      take: (request) => watcher.take(request),
      onStray: (method, url, served) => isSkipped(url) || watcher.onStray?.(method, url, served),
      onServed: (port) => watcher.onServed?.(port),
    }
  }
  return {
    async open() {
      if (!state.hasUpstream && !fake && recorder.source !== 'replay')
        fail('The relay has no server to send calls to. Give startRelay() a "to", or use fake: true or a replay.')
      await locks.takeProcess()
      onAbort([signal], () => state.listener?.signal === signal && delete state.listener)
      await tapped.open()
    },
    watch: (watcher, work) => tapped.watch(listen(watcher), work),
    watchStrays: (watcher) => tapped.watchStrays(listen(watcher)),
  }
}
