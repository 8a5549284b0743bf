import { type StatName, tailIsExtreme } from '../stats/summary.ts'
import type { Unit } from './metrics/metric.ts'
import { METRICS, type MetricName } from './metrics/metrics.ts'

export const NOT_MEASURED = '–'

/** Three significant digits (plus `extra`), but never fewer than the whole part has, and no exponent. */
export function formatNumber(value: number, extra = 0): string {
  if (value === 0) return '0'
  const decimals = 2 + extra - Math.floor(Math.log10(Math.abs(Number(value.toPrecision(3 + extra)))))
  return value.toFixed(Math.min(12, Math.max(0, decimals)))
}

/** Removes trailing decimal zeros from a formatted number, which may have a unit. */
export const trimmed = (text: string): string => text.replace(/(\.\d*?)0+\b/, '$1').replace(/\.(?!\d)/, '')

export const formatShort = (value: number, extra = 0): string => trimmed(formatNumber(value, extra))

export function formatMs(ms: number | null, extra = 0): string {
  if (ms === null) return NOT_MEASURED
  return Math.abs(ms) >= 999.5 ? `${formatNumber(ms / 1000, extra)} s` : `${formatShort(ms, extra)} ms`
}

export function formatShare(share: number | null, extra = 0): string {
  if (share === null) return NOT_MEASURED
  return `${formatShort(share * 100, extra)}%`
}

/** A relative change, always with its sign. */
export function formatChange(change: number | null): string {
  if (change === null) return NOT_MEASURED
  return `${change < 0 ? '-' : '+'}${Math.abs(change * 100).toFixed(Math.abs(change) < 1 ? 1 : 0)}%`
}

const UNITS: Record<Unit, (value: number, extra: number) => string> = {
  ms: formatMs,
  'tok/s': (value, extra) => `${formatNumber(value, extra)} tok/s`,
  tokens: (value, extra) => `${formatShort(value, extra)} tokens`,
  calls: (value, extra) => `${formatShort(value, extra)} calls`,
  usd: (value, extra) => `$${formatShort(value, extra)}`,
  J: (value, extra) => `${formatNumber(value, extra)} J`,
  'J/token': (value, extra) => `${formatNumber(value, extra)} J/token`,
}

export const formatMetric = (metric: MetricName, value: number | null, extra = 0): string =>
  value === null ? NOT_MEASURED : UNITS[METRICS[metric].unit](value, extra)

/** Omits the unit where the metric's label already names it, as in "tok/s 41.2". */
export const formatBare = (metric: MetricName, value: number | null, extra = 0): string =>
  formatMetric(metric, value, extra).replace(/ (tok\/s|tokens|calls)$/, '')

/** A metric's move between two values, as in "213 ms → 265 ms (+24.4%)". */
export function formatStep(metric: MetricName, from: number | null, to: number): string {
  const change = from ? ` (${formatChange(to / from - 1)})` : ''
  return `${formatBare(metric, from)} → ${formatBare(metric, to)}${change}`
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`
  if (bytes >= 999_950_000) return `${(bytes / 1e9).toFixed(2)} GB`
  return bytes < 999_950 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`
}

export function formatDuration(ms: number): string {
  const seconds = Math.max(1, Math.round(ms / 1000))
  return seconds < 90 ? `${seconds} s` : `${Math.round(seconds / 60)} min`
}

/** Joins items as in "a, b and c". */
export const listed = (items: readonly (string | number)[]): string =>
  items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join('')

export function listRuns(samples: readonly { run: number }[]): string {
  const runs = [...new Set(samples.map(({ run }) => run))]
  if (runs.length > 5) return `${runs.length} runs (the first was run ${runs[0]})`
  return `${runs.length === 1 ? 'run' : 'runs'} ${listed(runs)}`
}

export const statLabel = (stat: StatName): string => (stat === 'p999' ? 'p99.9' : stat)

/** A note for when there are so few values that the percentile is simply the most extreme one. */
export function extremeNote(metric: MetricName, stat: StatName, n: number): string {
  const extreme = tailIsExtreme(stat, n)
  if (!extreme) return ''
  const { nature, better } = METRICS[metric]
  const isLowest = extreme === 'min'
  if (nature !== 'speed') return ` (the ${isLowest ? 'lowest' : 'highest'} of ${n})`
  return ` (the ${isLowest === (better === 'higher') ? 'slowest' : 'fastest'} of ${n})`
}
