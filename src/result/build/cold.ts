import type { Mode } from '../types.ts'

/**
 * The two signs that a call loaded the model. Neither is enough alone: a warm call's load time is not 0, and the
 * server's list of loaded models misses some reloads.
 */
interface LoadSigns {
  /** Whether the server listed the model just before the call; `null` when it was not asked. */
  listed: boolean | null
  loadMs: number | null
}

/** Servers report load times of over 100 ms for warm calls to large models, but never more than this. */
export const LONGEST_WARM_LOAD_MS = 250

/** The load time of a warm call: the lowest among the calls that may have been warm. */
export function findWarmLoadMs(calls: readonly LoadSigns[], known: number | null = null): number | null {
  return calls.reduce(
    (level, { listed, loadMs }) => (listed === false || loadMs === null ? level : Math.min(level ?? loadMs, loadMs)),
    known,
  )
}

/** Whether a call had to load the model; `null` if the signs are inconclusive. */
export function didLoadModel({ listed, loadMs }: LoadSigns, warmMs: number | null, isApp = false): boolean | null {
  if (loadMs === null) return listed === null ? null : !listed
  // An app may reload the model on every call, and then no call shows the warm level.
  if (isApp && loadMs > LONGEST_WARM_LOAD_MS) return true
  if (listed === false) return warmMs === null || loadMs > 1.5 * warmMs + 20
  // To overrule the list, the load time must be well above a busy machine's noise.
  if (warmMs !== null && loadMs > 3 * warmMs + 100) return true
  return listed || loadMs <= LONGEST_WARM_LOAD_MS ? false : null
}

export const shouldBeCold = (mode: Mode | null, run: number): boolean =>
  mode === 'cold' || (mode === 'cold-then-warm' && run === 1)
