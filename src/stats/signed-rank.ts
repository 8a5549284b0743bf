import { normalQuantile } from './distributions.ts'
import { sum } from './summary.ts'

/** Past this many pairs the normal approximation is as good as the exact distribution, and much quicker. */
const EXACT_UP_TO = 120

/**
 * Wilcoxon's ranks, capped at the middle rank. Timing noise has heavy tails, so the larger half of the differences all
 * get the same score, and an outlier shows only which side was slower.
 */
const scoresFor = (n: number) => Array.from({ length: n }, (_, i) => Math.min(i + 1, Math.ceil(n / 2)))

const nullDistributions = new Map<number, Float64Array>()

/** The probability of each total of `scores` if every sign is random, which holds since each pair's order is random. */
function nullDistribution(scores: number[]): Float64Array {
  const known = nullDistributions.get(scores.length)
  if (known) return known
  const chances = new Float64Array(sum(scores) + 1)
  chances[0] = 1
  for (const score of scores) {
    for (let total = chances.length - 1; total >= 0; total--) {
      chances[total] = ((chances[total] as number) + (total >= score ? (chances[total - score] as number) : 0)) / 2
    }
  }
  nullDistributions.set(scores.length, chances)
  return chances
}

/**
 * The smallest total score that random signs reach or exceed with probability at most `alpha`. If even the highest
 * possible total is likelier than that, the result is greater than the sum of `scores`.
 */
function criticalTotal(scores: number[], alpha: number): number {
  if (scores.length > EXACT_UP_TO) {
    return sum(scores) / 2 + (normalQuantile(alpha) * Math.sqrt(sum(scores.map((score) => score * score)))) / 2 + 0.5
  }
  const chances = nullDistribution(scores)
  let total = chances.length
  for (let tail = chances[total - 1] as number; tail <= alpha; tail += chances[total - 1] as number) total--
  return total
}

/** The total score of the differences that lie above `shift`. */
function totalAbove(sorted: Float64Array, shift: number): number {
  const cap = Math.ceil(sorted.length / 2)
  let total = 0
  // The difference farthest from the shift is at one end or the other, and takes the highest score left.
  for (let low = 0, high = sorted.length - 1; low <= high; ) {
    // Arithmetic instead of a branch, which the processor would mispredict half of the time.
    const isAbove = Number((sorted[high] as number) - shift > shift - (sorted[low] as number))
    total += isAbove * Math.min(high - low + 1, cap)
    high -= isAbove
    low += 1 - isAbove
  }
  return total
}

/** The largest shift at which the differences above it still have a total score of `needed`. */
function largestShift(sorted: Float64Array, needed: number): number {
  let [holds, fails] = [sorted[0] as number, sorted.at(-1) as number]
  while (fails - holds > 1e-9) {
    const middle = (holds + fails) / 2
    if (totalAbove(sorted, middle) >= needed) holds = middle
    else fails = middle
  }
  return Math.round(holds * 1e8) / 1e8
}

interface Shift {
  estimate: number
  /** The true shift lies beyond each end with probability at most `alpha`. `null` with too few differences. */
  interval: [low: number, high: number] | null
}

/** Estimates the typical paired difference, with a confidence interval from the signed-rank test. */
export function typicalShift(differences: readonly number[], alpha: number): Shift {
  const scores = scoresFor(differences.length)
  const rising = Float64Array.from(differences).sort()
  const mirrored = rising.map((difference) => -difference).reverse()
  const bounds = (needed: number): [number, number] => [
    largestShift(rising, needed) + 0,
    0 - largestShift(mirrored, needed),
  ]
  const [low, high] = bounds(sum(scores) / 2 + 0.25)
  const critical = criticalTotal(scores, alpha)
  return { estimate: (low + high) / 2, interval: critical > sum(scores) ? null : bounds(critical) }
}
