/** How often the side under suspicion is expected to lose: nearly always, or among others' noise. */
const BETS = [0.97, 0.8]

interface Lopsided {
  /** With signs that are coin tosses, it reaches `x` with probability at most `1 / x`. */
  evidence: number
  /** The size from which differences were counted, and how many of those lie on each side. */
  from: number
  above: number
  below: number
}

/**
 * Whether the largest differences lean to the positive side. It bets on that sign for each in turn, from the largest
 * down, and keeps the highest that its stake has been. By Ville's inequality, picking that best cut costs nothing.
 */
export function findLopsided(differences: readonly number[]): Lopsided {
  // Among equal sizes the negative ones come first, so that no cut can part them to the bettor's gain.
  const bySize = differences.toSorted((a, b) => Math.abs(b) - Math.abs(a) || a - b)
  let best: Lopsided = { evidence: 1, from: Infinity, above: 0, below: 0 }
  let [above, below, highest] = [0, 0, 0]
  for (const difference of bySize) {
    if (difference > 0) above++
    else below++
    // In logarithms, since thousands of pairs overflow.
    const stakes = BETS.map((bet) => above * Math.log(2 * bet) + below * Math.log(2 * (1 - bet)))
    const top = Math.max(...stakes)
    const stake = top + Math.log(stakes.reduce((total, one) => total + Math.exp(one - top), 0) / BETS.length)
    if (stake <= highest) continue
    highest = stake
    best = { evidence: Math.exp(stake), from: Math.abs(difference), above, below }
  }
  return best
}
