import type { Comparison } from '../../result/comparison.ts'
import { formatBare } from '../../result/format.ts'
import { METRICS } from '../../result/metrics/metrics.ts'
import { countedSamples } from '../../result/metrics/values.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import { histogram } from '../../stats/histogram.ts'
import { describeStepConditions } from '../conditions.ts'
import { groupTables } from '../load-tables.ts'
import { statLines } from '../stat-lines.ts'
import { errorLines, remarkLines, runsTable, stepsTable } from '../tables.ts'
import { listWaterfalls } from '../waterfall.ts'
import { labelled, marked, type Screen, tableLines, wrapFacts } from './layout.ts'
import { waterfallLines } from './waterfall.ts'

/** Up to this many calls are listed; more get histograms. */
const MOST_ROWS = 12
const BARS = '▁▂▃▄▅▆▇█'
const BINS = 32

function histogramLines(result: BenchmarkResult, screen: Screen): string[] {
  const samples = countedSamples(result)
  return (['tokPerSec', 'ttftMs', 'latencyMs'] as const).flatMap((metric) => {
    const stats = result.stats[metric]
    if (!stats || stats.min === stats.max) return []
    const bins = histogram(
      samples.flatMap((sample) => sample[metric] ?? []),
      stats.min,
      stats.max,
      Math.min(BINS, 2 * Math.ceil(Math.sqrt(stats.n)) + 4),
    )
    const tallest = Math.max(...bins.map(({ n }) => n))
    const bars = bins.map(({ n }) => (n === 0 ? ' ' : BARS[Math.ceil((n / tallest) * BARS.length) - 1])).join('')
    const [low, high] = [formatBare(metric, stats.min), formatBare(metric, stats.max)]
    return `${METRICS[metric].label.padEnd(8)}${low.padStart(9)} |${screen.colours.cyan(bars)}| ${high}`
  })
}

export const markedRemarks = (holder: BenchmarkResult | Comparison, screen: Screen): string[] =>
  remarkLines(holder).flatMap((line) => marked('notice', line, screen))

function callLines(result: BenchmarkResult, screen: Screen): string[] {
  const steps = stepsTable(result)
  if (steps) return tableLines(steps, screen)
  const { length } = result.samples
  if (length === 0) return []
  return length <= MOST_ROWS ? tableLines(runsTable(result), screen) : histogramLines(result, screen)
}

/** A result's numbers, errors and warnings. The caller puts the conditions above them. */
export function resultLines(result: BenchmarkResult, screen: Screen, withCalls: boolean): string[] {
  const figures = withCalls
    ? [
        waterfallLines(listWaterfalls(result), screen),
        callLines(result, screen),
        ...groupTables(result).map((table) => tableLines(table, screen)),
      ].filter(({ length }) => length > 0)
    : []
  return [
    ...describeStepConditions(result).flatMap(({ label, facts }) => wrapFacts(facts, screen.width, `${label}: `, '  ')),
    ...figures.flatMap((lines) => ['', ...lines]),
    ...(figures.length > 0 ? [''] : []),
    ...statLines(result).flatMap(({ label, facts }) => labelled(label, facts, screen)),
    ...errorLines(result).flatMap((line) => marked('fail', line, screen)),
    ...markedRemarks(result, screen),
  ]
}
