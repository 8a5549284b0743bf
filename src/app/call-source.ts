import type { Session } from '../engine/session.ts'
import { type WatchScope, watch, watchStrays } from '../transport/tap/context.ts'
import { tapFetch } from '../transport/tap/fetch.ts'
import { installTaps } from '../transport/tap/taps.ts'
import type { Watcher } from '../transport/tap/watcher.ts'

/** Where an app's requests are intercepted. A source stays open until its measurement ends. */
export interface CallSource {
  open(): Promise<void>
  /** Shows `watcher` the requests of the run that `work` makes, and any later ones that the run is known to cause. */
  watch<T>(watcher: Watcher, work: () => Promise<T>): Promise<T>
  /** Shows `watcher` the requests that belong to no run. */
  watchStrays(watcher: Watcher): void
}

/** The requests that this process's HTTP clients make. */
export function tappedCalls({ locks, signal }: Session, scope: WatchScope = 'function'): CallSource {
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
