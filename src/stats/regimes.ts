import { median, sum } from './summary.ts'

interface Regimes {
  low: { n: number; median: number }
  high: { n: number; median: number }
  /** The index at which the values switch from one group to the other; `null` if they alternate. */
  changeAt: number | null
}

const FEWEST_VALUES = 10
const SMALLEST_GROUP = { n: 3, share: 0.05 }
/** Groups closer than this are not worth a warning, however tight each is. */
const SMALLEST_RATIO = 1.5

/**
 * Cutting one bell curve in half leaves means 2.7 standard deviations apart, and small samples stray far above that.
 * This bound keeps false alarms on log-normal samples of any size near 0.1%.
 */
const separationNeeded = (n: number) => 5 + 50 / n

/** Finds two separate groups among positive values, by the cut of their logarithms that leaves the least variance. */
export function twoRegimes(values: readonly number[]): Regimes | null {
  const n = values.length
  if (n < FEWEST_VALUES || values.some((value) => value <= 0)) return null
  const sorted = values.toSorted((a, b) => a - b)
  const logs = sorted.map(Math.log)
  const mean = sum(logs) / n
  const smallest = Math.max(SMALLEST_GROUP.n, Math.ceil(n * SMALLEST_GROUP.share))

  let best = { size: 0, between: 0, distance: 0 }
  let lowSum = 0
  for (const [i, log] of logs.entries()) {
    lowSum += log - mean
    const size = i + 1
    if (size < smallest || n - size < smallest) continue
    const distance = -lowSum / size - lowSum / (n - size)
    const between = (distance ** 2 * size * (n - size)) / n
    if (between > best.between) best = { size, between, distance }
  }
  const within = Math.sqrt(Math.max(0, sum(logs.map((log) => (log - mean) ** 2)) - best.between) / n)
  if (best.size === 0 || best.distance < separationNeeded(n) * within) return null

  const group = (part: number[]) => ({ n: part.length, median: median(part) ?? 0 })
  const [low, high] = [group(sorted.slice(0, best.size)), group(sorted.slice(best.size))]
  if (high.median < SMALLEST_RATIO * low.median) return null
  const cut = sorted[best.size] as number
  return { low, high, changeAt: changePoint(values.map((value) => value >= cut)) }
}

/**
 * The index that best splits the sequence into its two groups; `null` if it misplaces over 20% of the smaller group.
 */
function changePoint(isHigh: boolean[]): number | null {
  const highs = isHigh.filter(Boolean).length
  let best = { at: 0, misplaced: Number.POSITIVE_INFINITY }
  let highsBefore = 0
  for (let at = 1; at < isHigh.length; at++) {
    if (isHigh[at - 1]) highsBefore++
    const ifRising = highsBefore + (isHigh.length - at - (highs - highsBefore))
    const misplaced = Math.min(ifRising, isHigh.length - ifRising)
    if (misplaced < best.misplaced) best = { at, misplaced }
  }
  return best.misplaced <= 0.2 * Math.min(highs, isHigh.length - highs) ? best.at : null
}
