// Test runners fake the global timers, `Date` and `performance`. These two modules stay real.
import { performance } from 'node:perf_hooks'
import { setTimeout } from 'node:timers/promises'

// Taken once, since some fake timers later replace this export too.
const wait = setTimeout

export const now: () => number = performance.now.bind(performance)

export const isoNow = (): string => new Date(Math.floor(performance.timeOrigin + now())).toISOString()

/** Resolves after `ms`, or as soon as `signal` aborts. With `ref: false` the process may exit first. */
export const sleep = (ms: number, signal?: AbortSignal, { ref = true } = {}): Promise<void> =>
  wait(Math.min(ms, 2 ** 31 - 1), undefined, { signal, ref }).catch(() => {})
