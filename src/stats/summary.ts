/** Percentiles are nearest-rank, so each is an observation. */
export interface Stats {
  n: number
  min: number
  max: number
  mean: number
  median: number
  p5: number
  p90: number
  p95: number
  p99: number
  p999: number
  /** The population standard deviation over the mean; `null` where values that differ have a mean of 0. */
  spread: number | null
}

export const STAT_NAMES = ['min', 'max', 'mean', 'median', 'p5', 'p90', 'p95', 'p99', 'p999', 'spread'] as const

export type StatName = (typeof STAT_NAMES)[number]

/** In thousandths: whole numbers, so that floating point cannot shift a rank. */
const PERMILLE = { p5: 50, median: 500, p90: 900, p95: 950, p99: 990, p999: 999 }

const rankOf = (permille: number, n: number) => Math.ceil((permille * n) / 1000)

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0)

export function summarise(values: ArrayLike<number>): Stats | null {
  const n = values.length
  if (n === 0) return null
  const sorted = Float64Array.from(values).sort()
  const at = (permille: number) => sorted[Math.max(1, rankOf(permille, n)) - 1] as number
  const [min, max] = [at(0), at(1000)]
  const mean = min === max ? min : sorted.reduce((total, value) => total + value, 0) / n
  const deviation = Math.sqrt(sorted.reduce((total, value) => total + (value - mean) ** 2, 0) / n)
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

/** The lower middle of an even count. */
export const median = (values: readonly (number | null)[]): number | null =>
  summarise(values.filter((value) => value !== null))?.median ?? null

/** Which extreme a tail percentile of `n` values merely is, if it is one. */
export function tailIsExtreme(stat: StatName, n: number): 'min' | 'max' | null {
  if (stat === 'p5') return rankOf(PERMILLE.p5, n) === 1 ? 'min' : null
  return stat !== 'median' && stat in PERMILLE && rankOf(PERMILLE[stat as 'p95'], n) === n ? 'max' : null
}
