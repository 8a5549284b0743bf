import { now, sleep } from '../support/clock.ts'

const TICK_MS = 10

const watchers = new Set<{ worstMs: number }>()
/** When the current tick should fire, or `null` while nothing is being watched. */
let dueMs: number | null = null

async function tick(): Promise<void> {
  while (watchers.size > 0) {
    dueMs = now() + TICK_MS
    await sleep(TICK_MS)
    const lateMs = now() - dueMs
    for (const watcher of watchers) watcher.worstMs = Math.max(watcher.worstMs, lateMs)
  }
  dueMs = null
}

/** Watches this thread's event loop. The returned function stops watching and returns the longest delay in whole ms. */
export function watchLag(): () => number {
  const watcher = { worstMs: 0 }
  const sinceMs = now()
  watchers.add(watcher)
  if (dueMs === null) void tick()
  return () => {
    watchers.delete(watcher)
    const overdueMs = dueMs === null ? 0 : now() - dueMs
    return Math.floor(Math.min(Math.max(watcher.worstMs, overdueMs), now() - sinceMs))
  }
}
