import type { Progress, ProgressListener } from '../result/progress.ts'
import { now } from '../support/clock.ts'

/** Estimates the time left in a measurement, and reports its progress to listeners. */
export class ProgressTracker {
  latest: Progress | undefined
  #listeners: (ProgressListener | undefined)[]
  #signal: AbortSignal
  #measuringSinceMs: number | undefined

  constructor(listeners: (ProgressListener | undefined)[], signal: AbortSignal) {
    this.#listeners = listeners
    this.#signal = signal
  }

  #remainingMs(done: number, total: number, timeLeftMs: number): number | null {
    this.#measuringSinceMs ??= now()
    if (done === 0) return null
    const paceMs = (now() - this.#measuringSinceMs) / done
    return Math.max(0, Math.round(Math.min(paceMs * (total - done), timeLeftMs)))
  }

  /** `timeLeftMs` is the time left until the measurement's deadline, if it has one. */
  report(phase: Progress['phase'], done: number, total: number, timeLeftMs = Infinity): void {
    if (this.#signal.aborted) return
    const remainingMs = phase === 'measuring' ? this.#remainingMs(done, total, timeLeftMs) : null
    this.latest = { phase, done, total, remainingMs }
    for (const listener of this.#listeners) listener?.(this.latest)
  }
}
