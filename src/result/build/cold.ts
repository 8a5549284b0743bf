import type { Mode } from '../types.ts'

/** The two signs of a load. Neither decides alone: a warm load time is not 0, and the list misses some reloads. */
interface LoadSigns {
  /** Whether the server listed the model just before the call; `null` when it was not asked. */
  listed: boolean | null
  loadMs: number | null
}

/** Warm calls of large models are reported with load times of over 100 ms, but not this long. */
export const LONGEST_WARM_LOAD_MS = 250

/** The load time of a warm call: the least among the calls that may have been warm. */
export function warmLevel(calls: readonly LoadSigns[], known: number | null = null): number | null {
  return calls.reduce(
    (level, { listed, loadMs }) => (listed === false || loadMs === null ? level : Math.min(level ?? loadMs, loadMs)),
    known,
  )
}

/** Whether a call paid for a load; `null` when the signs do not tell. */
export function paidLoad({ listed, loadMs }: LoadSigns, warmMs: number | null): boolean | null {
  if (loadMs === null) return listed === null ? null : !listed
  if (listed === false) return warmMs === null || loadMs > 1.5 * warmMs + 20
  // Against the list's word the load time must stand well clear of a busy machine's noise.
  if (warmMs !== null && loadMs > 3 * warmMs + 100) return true
  return listed || loadMs <= LONGEST_WARM_LOAD_MS ? false : null
}

export const shouldBeCold = (mode: Mode | null, run: number): boolean =>
  mode === 'cold' || (mode === 'cold-then-warm' && run === 1)
