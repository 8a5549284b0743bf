// When a comparison looks at its pairs, and what chance of error each look may take.

import { sum } from '../../stats/summary.ts'

/** The chance, over the early looks, the last and all metrics, of finding a slowdown in the typical call where there is none. */
const ALPHA = 0.0125

/** What each early look spends of ALPHA. The last look has what is left. */
const EARLY_LOOKS = new Map([
  [15, 0.0002],
  [30, 0.0003],
  [50, 0.003],
  [75, 0.003],
])

/** These spend on top of ALPHA, so that being able to stop at them takes no power from the last look. */
const LATE_LOOKS = { pairs: [100, 150, 200, 250], alpha: 0.001 }

export const isLook = (pairs: number): boolean => EARLY_LOOKS.has(pairs) || LATE_LOOKS.pairs.includes(pairs)

/** What a look may spend on each end of each metric's interval. */
export function alphaAt(pairs: number, last: boolean, metrics: number): number {
  if (last) return (ALPHA - sum([...EARLY_LOOKS].map(([at, alpha]) => (at < pairs ? alpha : 0)))) / metrics
  return (LATE_LOOKS.pairs.includes(pairs) ? LATE_LOOKS.alpha : (EARLY_LOOKS.get(pairs) ?? 0)) / metrics
}

/** Up to here stalls are too few for a strict test. Past it, a machine's own would raise false alarms under a lax one. */
const SHORT_COMPARISON = 100

/** What a look may spend on stalls and on the tail, each over all metrics. */
export function rareAlphasAt(pairs: number, last: boolean, version: number): { stalls: number; tail: number | null } {
  const isShort = pairs <= SHORT_COMPARISON
  if (version === 1) return { stalls: last ? 0.01 : alphaAt(pairs, false, 1), tail: null }
  if (last) return isShort ? { stalls: 0.01, tail: 0.005 } : { stalls: 0.001, tail: 0.002 }
  return { stalls: pairs < SHORT_COMPARISON ? alphaAt(pairs, false, 1) : 0.0002, tail: 0.0005 }
}
