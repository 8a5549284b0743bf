// Test runners fake the global timers, `Date` and `performance`. These modules stay real.
import { performance } from 'node:perf_hooks'
import * as timers from 'node:timers'
import { setTimeout } from 'node:timers/promises'

// Taken once, since some fake timers later replace these exports too.
const wait = setTimeout
const readSharedClock = process.hrtime.bigint
const { setTimeout: startTimer, clearTimeout: clearTimer, setImmediate: afterTurn } = timers

export const now: () => number = performance.now.bind(performance)

export const isoNow = (): string => new Date(Math.floor(performance.timeOrigin + now())).toISOString()

/** When `now` was 0, on a clock that all of this machine's threads share. */
export const clockZero = (): number => Number(readSharedClock()) / 1e6 - now()

/** A time in ms since 1970, on the clock of `now`. */
export const epochToNow = (epochMs: number): number => epochMs - performance.timeOrigin

/** Resolves after `ms`, or as soon as `signal` aborts. */
export const sleep = (ms: number, signal?: AbortSignal): Promise<void> =>
  wait(Math.min(ms, 2 ** 31 - 1), undefined, { signal }).catch(() => {})

/** Resolves at that time of `now` and never before it, or as soon as `signal` aborts. */
export async function sleepUntil(atMs: number, signal: AbortSignal): Promise<void> {
  while (now() < atMs && !signal.aborted) await sleep(atMs - now(), signal)
}

/** Calls `listener` after `ms`, unless the process has exited by then. Returns the function that cancels it. */
export function ifStillRunning(ms: number, listener: () => void): () => void {
  const timer = startTimer(listener, ms).unref()
  return () => clearTimer(timer)
}

/** Resolves after that many turns of the event loop. */
export async function nextTurns(turns: number): Promise<void> {
  for (let turn = 0; turn < turns; turn++) await new Promise((resolve) => afterTurn(resolve))
}
