import type { Session } from '../engine/session.ts'
import { type WatchScope, watch, watchStrays } from '../transport/tap/context.ts'
import { tapFetch } from '../transport/tap/fetch.ts'
import { installTaps } from '../transport/tap/taps.ts'
import type { Watcher } from '../transport/tap/watcher.ts'

/** Where an app's requests are intercepted. A source stays open until its measurement ends. */
export interface CallSource {
  open(): Promise<void>
  /** Shows `watcher` the requests that belong to the run that `work` makes. */
  watch<T>(watcher: Watcher, work: () => Promise<T>): Promise<T>
  /** Shows `watcher` the requests that belong to no run. */
  watchStrays(watcher: Watcher): void
}

/** The requests that this process's HTTP clients make. */
export const tappedCalls = (session: Session, scope: WatchScope = 'function'): CallSource => ({
  async open() {
    if (scope === 'process') await session.locks.takeProcess()
    installTaps(session.signal)
  },
  watch(watcher, work) {
    tapFetch()
    return watch(watcher, scope, work)
  },
  watchStrays: (watcher) => watchStrays(watcher, session.signal),
})
