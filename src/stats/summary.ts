/** The statistics of one metric. Percentiles are nearest-rank, so each is a value that was observed. */
export interface Stats {
  /** The number of values. */
  n: number
  /** The lowest value. */
  min: number
  /** The highest value. */
  max: number
  /** The arithmetic mean. */
  mean: number
  /** The middle value, or the lower of the two middle values. */
  median: number
  /** The 5th percentile, which is the slow tail of a rate. */
  p5: number
  /** The 90th percentile. */
  p90: number
  /** The 95th percentile. */
  p95: number
  /** The 99th percentile. */
  p99: number
  /** The 99.9th percentile. */
  p999: number
  /** The population standard deviation divided by the mean; `null` if the values differ and their mean is 0. */
  spread: number | null
}

export const STAT_NAMES = ['min', 'max', 'mean', 'median', 'p5', 'p90', 'p95', 'p99', 'p999', 'spread'] as const

export type StatName = (typeof STAT_NAMES)[number]

/** In thousandths: whole numbers, so that floating point cannot shift a rank. */
const PERMILLE = { p5: 50, median: 500, p90: 900, p95: 950, p99: 990, p999: 999 }

const rankOf = (permille: number, n: number) => Math.ceil((permille * n) / 1000)

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0)

/** The standard deviation of the population from which `values` were drawn. */
export function sampleDeviation(values: readonly number[]): number {
  const mean = sum(values) / values.length
  return Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / (values.length - 1))
}

export const summarise = (values: ArrayLike<number>): Stats | null =>
  summariseSorted(Float64Array.from(values).sort(), () => 1)

/** Summarises values that repeat often, such as millions of gaps, without copying them all. */
export function summariseRepeats(lists: Iterable<readonly number[]>): Stats | null {
  const counts = new Map<number, number>()
  for (const list of lists) for (const value of list) counts.set(value, (counts.get(value) ?? 0) + 1)
  return summariseSorted(Float64Array.from(counts.keys()).sort(), (value) => counts.get(value) ?? 0)
}

function summariseSorted(sorted: Float64Array, timesOf: (value: number) => number): Stats | null {
  const total = (term: (value: number) => number) =>
    sorted.reduce((sofar, value) => sofar + timesOf(value) * term(value), 0)
  const n = total(() => 1)
  if (n === 0) return null
  const at = (permille: number) => {
    let left = rankOf(permille, n)
    for (const value of sorted) {
      left -= timesOf(value)
      if (left <= 0) return value
    }
    return Number.NaN
  }
  const [min, max] = [sorted[0] as number, sorted.at(-1) as number]
  const mean = min === max ? min : total((value) => value) / n
  const deviation = Math.sqrt(total((value) => (value - mean) ** 2) / n)
  const spread = deviation === 0 ? 0 : deviation / Math.abs(mean)
  return {
    n,
    min,
    max,
    mean,
    median: at(PERMILLE.median),
    p5: at(PERMILLE.p5),
    p90: at(PERMILLE.p90),
    p95: at(PERMILLE.p95),
    p99: at(PERMILLE.p99),
    p999: at(PERMILLE.p999),
    spread: Number.isFinite(spread) ? spread : null,
  }
}

/** Ignores `null`. For an even count, it returns the lower of the two middle values. */
export function median(values: readonly (number | null)[]): number | null {
  const sorted = Float64Array.from(values.filter((value) => value !== null)).sort()
  return sorted[rankOf(PERMILLE.median, sorted.length) - 1] ?? null
}

/** Returns `'min'` or `'max'` if, with only `n` values, the percentile equals that extreme. */
export function tailIsExtreme(stat: StatName, n: number): 'min' | 'max' | null {
  if (stat === 'p5') return rankOf(PERMILLE.p5, n) === 1 ? 'min' : null
  return stat !== 'median' && stat in PERMILLE && rankOf(PERMILLE[stat as 'p95'], n) === n ? 'max' : null
}
