// Whether some of the head's calls are much worse, while its typical call may be as good as ever.

import type { SlowTail } from '../../result/comparison.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { findLopsided } from '../../stats/lopsided.ts'
import { median } from '../../stats/summary.ts'
import { isSlight, tally } from './stalls.ts'
import { direction, type Pair, worsening } from './worsening.ts'

/** A pair is in the tail once its sides are this far apart, beyond what is allowed. */
const LEAST_FACTOR = 1.15

/** The evidence at which a tail is too likely for `unchanged`, and that at which it is worth more pairs. */
const EVIDENCE = { suspect: 20, open: 4 }

/** A comparison ends early only when its pairs speak against this share of calls being this many times worse. */
const RULED_OUT = { share: 0.1, factor: 1.5, deviations: 2.5 }

interface TailFinding {
  /** Only where it is significant or suspect. */
  tail: SlowTail | null
  /** More pairs could still show one. */
  isOpen: boolean
  /** About how many pairs would prove a suspect one. */
  pairsNeeded: number
}

/** `allowed` is the worsening, as a log ratio, that every pair may have: a change in all calls alike is not a tail. */
export function judgeTail(
  metric: ComparedMetric,
  pairs: readonly NonNullable<Pair>[],
  allowed: number,
  alpha: number,
): TailFinding {
  const scale = Math.exp(direction(metric) * allowed)
  const apart = pairs
    .filter(([base, head]) => !isSlight(metric, [base * scale, head]))
    .map((pair) => ({ pair, excess: worsening(metric, pair) - allowed }))
    .filter(({ excess }) => Math.abs(excess) >= Math.log(LEAST_FACTOR))
  const excesses = apart.map(({ excess }) => excess)
  const { evidence, from, above, below } = findLopsided(excesses)

  const far = tally(excesses.filter((excess) => Math.abs(excess) >= Math.log(RULED_OUT.factor)))
  const mostExcess = far.head - far.base + RULED_OUT.deviations * Math.sqrt(far.head + far.base)
  const isOpen = evidence >= EVIDENCE.open || mostExcess >= RULED_OUT.share * pairs.length
  if (evidence < EVIDENCE.suspect) return { tail: null, isOpen, pairsNeeded: 0 }

  const worst = apart.filter(({ excess }) => excess >= from)
  const typical = (side: 0 | 1) => median(worst.map(({ pair }) => pair[side])) ?? 0
  return {
    tail: { base: below, head: above, values: [typical(0), typical(1)], significant: evidence * alpha >= 1 },
    isOpen,
    // The evidence's logarithm grows in step with the pairs.
    pairsNeeded: (pairs.length * -Math.log(alpha)) / Math.log(evidence),
  }
}
