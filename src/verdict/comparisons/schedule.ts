// The alpha-spending schedule: when a comparison runs an interim analysis, and at what significance level.

import { sum } from '../../stats/summary.ts'

/** The false-alarm rate for a slowdown of the typical call, over all metrics and the early and final analyses. */
const ALPHA = 0.0125

/** The part of ALPHA spent at each early analysis, by number of pairs. The final analysis gets the rest. */
const EARLY_ANALYSES = new Map([
  [15, 0.0002],
  [30, 0.0003],
  [50, 0.003],
  [75, 0.003],
])

/** Late analyses spend in addition to ALPHA, so that they take no power from the final one. */
const LATE_ANALYSES = { pairs: [100, 150, 200, 250], alpha: 0.001 }

export const isInterimAnalysis = (pairs: number): boolean =>
  EARLY_ANALYSES.has(pairs) || LATE_ANALYSES.pairs.includes(pairs)

/** The significance level for each end of each metric's interval. */
export function alphaAt(pairs: number, last: boolean, metrics: number): number {
  if (last) return (ALPHA - sum([...EARLY_ANALYSES].map(([at, alpha]) => (at < pairs ? alpha : 0)))) / metrics
  return (LATE_ANALYSES.pairs.includes(pairs) ? LATE_ANALYSES.alpha : (EARLY_ANALYSES.get(pairs) ?? 0)) / metrics
}

/** Up to this many pairs, stalls are too few for a strict test. Beyond it, a lax test would raise false alarms. */
const SHORT_COMPARISON = 100

/** The significance levels of the stall test and the tail test, each over all metrics. */
export function rareAlphasAt(pairs: number, last: boolean, version: number): { stalls: number; tail: number | null } {
  const isShort = pairs <= SHORT_COMPARISON
  if (version === 1) return { stalls: last ? 0.01 : alphaAt(pairs, false, 1), tail: null }
  if (last) return isShort ? { stalls: 0.01, tail: 0.005 } : { stalls: 0.001, tail: 0.002 }
  return { stalls: pairs < SHORT_COMPARISON ? alphaAt(pairs, false, 1) : 0.0002, tail: 0.0005 }
}
