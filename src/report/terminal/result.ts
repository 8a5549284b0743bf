import { countedSamples } from '../../result/build.ts'
import { formatBare } from '../../result/format.ts'
import { METRICS } from '../../result/metrics.ts'
import type { BenchmarkResult, Warning } from '../../result/types.ts'
import { histogram } from '../../stats/histogram.ts'
import { plain } from '../../support/text.ts'
import { statLines } from '../stat-lines.ts'
import { errorLines, runsTable } from '../tables.ts'
import { labelled, marked, type Screen, tableLines } from './layout.ts'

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

export const warningLines = (warnings: Warning[], screen: Screen): string[] =>
  warnings.flatMap(({ code, message }) => marked('notice', `${code}: ${plain(message)}`, screen))

/** A result's numbers, errors and warnings. The caller puts the conditions above them. */
export function resultLines(result: BenchmarkResult, screen: Screen, withCalls: boolean): string[] {
  const { length } = result.samples
  const calls =
    !withCalls || length === 0
      ? []
      : length <= MOST_ROWS
        ? tableLines(runsTable(result), screen)
        : histogramLines(result, screen)
  return [
    ...(calls.length > 0 ? ['', ...calls, ''] : []),
    ...statLines(result).flatMap(({ label, facts }) => labelled(label, facts, screen)),
    ...errorLines(result).flatMap((line) => marked('fail', line, screen)),
    ...warningLines(result.warnings, screen),
  ]
}
