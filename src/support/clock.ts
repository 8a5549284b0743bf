// Test runners fake the global timers, `Date` and `performance`. The functions here always use real time.
import { performance } from 'node:perf_hooks'
import * as timers from 'node:timers'
import { setTimeout } from 'node:timers/promises'

// Captured at import, because some fake timers also replace these exports.
const wait = setTimeout
const readSharedClock = process.hrtime.bigint
const { setTimeout: startTimer, clearTimeout: clearTimer, setImmediate: afterTurn } = timers

export const now: () => number = performance.now.bind(performance)

export const isoNow = (): string => new Date(Math.floor(performance.timeOrigin + now())).toISOString()

/** The origin of this thread's `now()`, on a clock that all threads on the machine share. */
export const clockZero = (): number => Number(readSharedClock()) / 1e6 - now()

/** Converts a Unix time in milliseconds to a `now()` time. */
export const epochToNow = (epochMs: number): number => epochMs - performance.timeOrigin

/** Node prints a warning for a delay outside this range. */
const clampDelay = (ms: number) => Math.max(0, Math.min(ms, 2 ** 31 - 1))

/** Resolves after `ms`, or as soon as `signal` aborts. */
export const sleep = (ms: number, signal?: AbortSignal): Promise<void> =>
  wait(clampDelay(ms), undefined, { signal }).catch(() => {})

/** Resolves when `now()` has reached `atMs`, never earlier, or as soon as `signal` aborts. */
export async function sleepUntil(atMs: number, signal: AbortSignal): Promise<void> {
  while (now() < atMs && !signal.aborted) await sleep(atMs - now(), signal)
}

/** A timer that does not keep the process alive. Returns the function that cancels it. */
export function setUnrefTimeout(ms: number, listener: () => void): () => void {
  const timer = startTimer(listener, clampDelay(ms)).unref()
  return () => clearTimer(timer)
}

/** Resolves after that many iterations of the event loop. */
export async function waitLoopIterations(turns: number): Promise<void> {
  for (let turn = 0; turn < turns; turn++) await new Promise((resolve) => afterTurn(resolve))
}
