// Detects a head that is much worse in some calls, even if its typical call is unchanged.

import type { SlowTail } from '../../result/comparison.ts'
import type { ComparedMetric } from '../../result/metrics/metrics.ts'
import { findLopsided } from '../../stats/lopsided.ts'
import { median } from '../../stats/summary.ts'
import { direction, isSlight, type Pair, tally, worsening } from './worsening.ts'

/** A pair is in the tail if its ratio exceeds the allowed one by this factor. */
const LEAST_FACTOR = 1.15

/** At `suspect` evidence the verdict cannot be `unchanged`. At `open`, more pairs are worth measuring. */
const EVIDENCE = { suspect: 20, open: 4 }

/** A comparison stops early only once it rules out that this fraction of calls is worse by this factor. */
const RULED_OUT = { share: 0.1, factor: 1.5, deviations: 2.5 }

interface TailFinding {
  /** `null` unless the tail is significant or suspect. */
  tail: SlowTail | null
  /** Whether more pairs could still reveal a tail. */
  isOpen: boolean
  /** About how many pairs would confirm a suspect tail. */
  pairsNeeded: number
}

/** `allowed` is the log ratio that every pair may have, since a uniform change is not a tail. */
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
    // The logarithm of the evidence grows linearly with the number of pairs.
    pairsNeeded: (pairs.length * -Math.log(alpha)) / Math.log(evidence),
  }
}
