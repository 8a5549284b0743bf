/**
 * The probabilities of a positive sign that the test bets on: one for a clear tail, and one for a tail mixed with
 * noise.
 */
const BET_PROBABILITIES = [0.97, 0.8]

interface Lopsided {
  /** An e-value: if the signs are random, it reaches `x` with probability at most `1 / x`. */
  evidence: number
  /** The smallest magnitude that was counted. `above` and `below` count the positive and negative differences. */
  from: number
  above: number
  below: number
}

/**
 * Tests whether the largest differences tend to be positive. It runs a betting martingale over their signs, from the
 * largest down, and returns its maximum. By Ville's inequality, choosing the best cut-off needs no correction.
 */
export function findLopsided(differences: readonly number[]): Lopsided {
  // Ties put negative values first, so that a cut-off within a tie cannot inflate the evidence.
  const bySize = differences.toSorted((a, b) => Math.abs(b) - Math.abs(a) || a - b)
  let best: Lopsided = { evidence: 1, from: Infinity, above: 0, below: 0 }
  let [above, below, highest] = [0, 0, 0]
  for (const difference of bySize) {
    if (difference > 0) above++
    else below++
    // In logarithms, since thousands of pairs overflow.
    const stakes = BET_PROBABILITIES.map((bet) => above * Math.log(2 * bet) + below * Math.log(2 * (1 - bet)))
    const top = Math.max(...stakes)
    const stake =
      top + Math.log(stakes.reduce((total, one) => total + Math.exp(one - top), 0) / BET_PROBABILITIES.length)
    if (stake <= highest) continue
    highest = stake
    best = { evidence: Math.exp(stake), from: Math.abs(difference), above, below }
  }
  return best
}
