import type { History } from '../../result/baseline-run.ts'
import { formatMetric } from '../../result/format.ts'
import { HIGH_WAIT } from '../../result/machine-load.ts'
import { METRICS, type MetricName, moreIsBetter } from '../../result/metrics/metrics.ts'
import { conditionChanges } from '../../verdict/comparisons/watched.ts'
import { listValues, runLabel } from '../trend.ts'
import type { Html } from './markup.ts'
import { dot, plot, segment } from './plot.ts'
import { tickFormat } from './result-charts.ts'

export function trendChart(history: History, metric: MetricName): Html {
  const { runs } = history
  const values = listValues(history, metric)
  // The margin keeps a change of a few percent from filling the chart.
  const [low, high] = [0.9 * Math.min(...values), 1.1 * Math.max(...values)]
  const points = runs.flatMap((run, i) => {
    const [value, style] = [run.values[metric], (run.machineWait ?? 0) < HIGH_WAIT ? 'main' : 'cold']
    return value === undefined ? [] : { i, value, style, hint: `${runLabel(run, i)}: ${formatMetric(metric, value)}` }
  })
  const changes = runs.flatMap(({ conditions }, i) =>
    conditionChanges(runs[i - 1]?.conditions ?? {}, conditions).size > 0 ? i - 0.5 : [],
  )
  const last = runs.length - 1
  const labels = runs.map(runLabel)
  const legend: [string, string][] = [['main', 'a stored run']]
  if (points.some(({ style }) => style === 'cold')) legend.push(['cold', 'on a busy machine'])
  if (changes.length > 0) legend.push(['median', 'a condition changed'])
  return plot({
    title: `${METRICS[metric].label} by commit (${moreIsBetter(metric) ? 'higher' : 'lower'} is better)`,
    x: {
      domain: [-0.05 * runs.length, 1.05 * runs.length - 1],
      // No more commit hashes than these fit along an axis on a phone.
      ticks: [...new Set([0, Math.round(last / 2), last])],
      format: (i) => labels[i] ?? '',
    },
    y: { domain: [low, high], format: tickFormat(metric) },
    legend: legend.length > 1 ? legend : [],
    draw: (x, y) => [
      ...changes.map((at) => segment(x(at), y(low), x(at), y(high), 'median')),
      ...points.slice(1).map(({ i, value }, n) => {
        const previous = points[n] ?? { i, value }
        return segment(x(previous.i), y(previous.value), x(i), y(value), 'curve base')
      }),
      ...points.map(({ i, value, style, hint }) => dot(x(i), y(value), style, hint)),
    ],
  })
}
