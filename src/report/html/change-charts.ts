import { type Comparison, listChanges, sideNames } from '../../result/comparison.ts'
import type { HistoryLine } from '../../result/entry.ts'
import { formatChange, formatMetric, formatShare, formatShort } from '../../result/format.ts'
import { METRICS, type MetricName } from '../../result/metrics/metrics.ts'
import type { Ranking } from '../../result/ranking.ts'
import { isLoadOption, type SweepResult } from '../../result/sweep.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import { clip } from '../../support/text.ts'
import { failsGate } from '../../verdict/comparisons/decide.ts'
import { badness } from '../../verdict/comparisons/worsening.ts'
import { changeText } from '../comparison-text.ts'
import { barsTitle, listBars } from '../ranking.ts'
import { type Html, html } from './markup.ts'
import { type Axis, box, dot, highest, plot, segment } from './plot.ts'
import { tickFormat } from './result-charts.ts'

const ROW = 46

const VERDICT_STYLES = { improved: 'good', inconclusive: 'cold', unchanged: 'main', regressed: 'main' }

/** A change of -100% has no logarithm, so it is drawn as -99%. */
const logRatio = (change: number) => Math.log1p(Math.max(change, -0.99))

/** A logarithmic axis, so that one large change does not hide the others. Its labels are round percentages. */
function changeAxis(changes: number[]): Axis {
  const [low, high] = [logRatio(Math.min(...changes)), logRatio(Math.max(...changes))]
  const round = [0, 0.05, -0.05, 0.1, -0.1, 0.2, -0.2, 0.5, -0.5, 1, 2, -0.8, 5, 10, -0.95, 50, 100].map(logRatio)
  const ticks: number[] = []
  for (const tick of round) {
    if (tick >= low && tick <= high && ticks.every((other) => Math.abs(other - tick) > (high - low) / 6))
      ticks.push(tick)
  }
  return { domain: [low, high], ticks, format: (log) => `${log > 0 ? '+' : ''}${formatShort(Math.expm1(log) * 100)}%` }
}

/** Draws each metric's confidence interval over its tolerance band. */
export function intervalsChart(comparison: Comparison): Html | null {
  const rows = listChanges(comparison).filter(([, { change }]) => change !== null)
  if (rows.length === 0) return null
  const ends = rows.flatMap(([, row]) => [row.change ?? 0, ...(row.interval ?? [])])
  const widest = 1.5 * Math.max(...rows.map(([, { tolerance }]) => tolerance))
  const chart = plot({
    title: `Change from ${sideNames(comparison).join(' to ')}, with its interval`,
    x: changeAxis([...ends, widest, -widest]),
    height: rows.length * ROW,
    legend: [
      ['band', 'within the tolerance'],
      ['bad', 'fails the gate'],
      ['good', 'improved'],
      ['cold', 'inconclusive'],
      ['main', 'unchanged'],
    ],
    draw: (ofLog) =>
      rows.flatMap(([metric, result], i) => {
        const x = (change: number) => ofLog(logRatio(change))
        const { change, interval, tolerance, verdict } = result
        const y = i * ROW + 36
        const style = failsGate(metric, result) ? 'bad' : VERDICT_STYLES[verdict]
        return [
          html`<text class="name" x="0" y="${y - 17}">${METRICS[metric].label} ${formatChange(change)} <tspan>(${badness(metric, 1) > 0 ? 'higher' : 'lower'} is worse)</tspan></text>`,
          segment(0, y, 100, y, 'grid'),
          box(x(-tolerance), x(tolerance), y - 10, y + 10, 'band'),
          segment(x(0), y - 10, x(0), y + 10, 'median'),
          ...(interval ? [segment(x(interval[0]), y, x(interval[1]), y, `whisker ${style}`)] : []),
          dot(x(change ?? 0), y, style, changeText(metric, result), 5),
        ]
      }),
  })
  return html`<div class="wide">${chart}</div>`
}

const STANDING_STYLES = { leader: 'good', tied: 'good', undecided: 'cold', behind: 'main', 'over-budget': 'base' }

/** Draws each variant as a share of the leader, with a whisker for its interval. */
export function barsChart(ranking: Ranking): Html | null {
  const bars = listBars(ranking)
  if (bars.length === 0) return null
  const styleOf = (standing: string) => STANDING_STYLES[standing as keyof typeof STANDING_STYLES]
  return plot({
    title: barsTitle(ranking),
    x: { domain: [0, highest(bars.map(({ interval }) => interval[1]))], format: (ratio) => formatShare(ratio) },
    height: bars.length * ROW,
    draw: (x) =>
      bars.flatMap(({ name, standing, ratio, interval: [low, high], text }, i) => {
        const y = i * ROW + 36
        const ends = text ? [low, high].map((end) => segment(x(end), y - 5, x(end), y + 5, 'median')) : []
        return [
          html`<text class="name" x="${x(0)}%" y="${y - 14}">${name} <tspan>${text}</tspan></text>`,
          box(x(0), x(ratio), y - 9, y + 9, styleOf(standing), standing),
          segment(x(low), y, x(high), y, 'median'),
          ...ends,
        ]
      }),
  })
}

interface Curve {
  style: string
  label: string
  of(result: BenchmarkResult): number | null | undefined
}

/** Labels that fit under a chart. Long names, such as addresses, lose the words that all of them start with. */
function shortenValues(values: SweepResult['values']): string[] {
  const room = Math.max(6, Math.floor(40 / values.length))
  const texts = values.map(String)
  const words = texts.map((text) => text.split(/(?<=[-/:_])(?!\/)/))
  const differsAt = words[0]?.findIndex((word, i) => words.some((other) => other[i] !== word || !other[i + 1])) ?? 0
  const isCut = differsAt > 0 && texts.some(({ length }) => length > room)
  return words.map((own) => clip(isCut ? `…${own.slice(differsAt).join('')}` : own.join(''), room))
}

function curveChart(sweep: SweepResult, metric: MetricName, curves: Curve[]): Html | null {
  const { option, values, results, withinBudget } = sweep
  const points = curves.map(({ of }) =>
    results.flatMap((result, i) => (typeof of(result) === 'number' ? { i, value: of(result) ?? 0 } : [])),
  )
  if (points.flat().length === 0) return null
  const labels = shortenValues(values)
  // A line would suggest that there is something between two models or addresses.
  const isScale = values.every((value) => Number.isFinite(Number(value ?? Number.NaN)))
  const labelEvery = Math.ceil(values.length / 8)
  const legend = curves.map(({ style, label }): [string, string] => [style, label])
  return plot({
    title: `${METRICS[metric].label} by ${option}`,
    x: {
      domain: [-0.3, values.length - 0.7],
      ticks: values.flatMap((_, i) => (i % labelEvery === 0 ? i : [])),
      format: (i) => labels[i] ?? '',
    },
    y: { domain: [0, highest(points.flat().map(({ value }) => value))], format: tickFormat(metric) },
    legend: withinBudget?.includes(false) ? [...legend, ['missed', 'budget missed']] : legend,
    draw: (x, y) => [
      ...(withinBudget ?? []).flatMap((met, i) =>
        met ? [] : box(Math.max(0, x(i - 0.5)), Math.min(100, x(i + 0.5)), 8, y(0), 'missed'),
      ),
      ...curves.flatMap(({ style, label }, c) =>
        (points[c] ?? []).flatMap(({ i, value }, n, all) => {
          const previous = isScale && all[n - 1]
          const link = previous ? [segment(x(previous.i), y(previous.value), x(i), y(value), `curve ${style}`)] : []
          return [...link, dot(x(i), y(value), style, `${label} at ${values[i]}: ${formatMetric(metric, value)}`)]
        }),
      ),
    ],
  })
}

export function sweepCharts(sweep: SweepResult): (Html | null)[] {
  const stat = (metric: MetricName, name: 'median' | 'p95', style: string, label: string = name): Curve => ({
    style,
    label,
    of: ({ stats }) => stats[metric]?.[name],
  })
  const total: Curve = { style: 'prompt', label: 'all streams together', of: ({ totals }) => totals.tokPerSec }
  const isLoad = isLoadOption(sweep.option)
  const rate = stat('tokPerSec', 'median', 'main', isLoad ? 'median for one stream' : 'median')
  return [
    curveChart(sweep, 'tokPerSec', isLoad ? [rate, total] : [rate]),
    sweep.option === 'inputTokens'
      ? curveChart(sweep, 'promptTokPerSec', [stat('promptTokPerSec', 'median', 'main')])
      : null,
    ...(['ttftMs', 'latencyMs'] as const).map((metric) =>
      curveChart(sweep, metric, [stat(metric, 'median', 'main'), stat(metric, 'p95', 'base')]),
    ),
  ]
}

export function historyChart({ metric, past, now, limit }: HistoryLine): Html {
  return plot({
    title: `${METRICS[metric].label} against the baseline's history`,
    x: { domain: [-past.length, 0], whole: true, format: (ago) => (ago === 0 ? 'now' : String(ago)) },
    y: { domain: [0, highest([...past, now, limit ?? 0])], format: tickFormat(metric) },
    legend: [
      ['base', 'earlier runs'],
      ['main', 'this run'],
      ...(limit === null ? [] : [['limit', `limit ${formatMetric(metric, limit)}`] as [string, string]]),
    ],
    draw: (x, y) => [
      ...(limit === null ? [] : [segment(0, y(limit), 100, y(limit), 'limit')]),
      ...past.map((value, i) => dot(x(i - past.length), y(value), 'base', formatMetric(metric, value))),
      dot(x(0), y(now), 'main', formatMetric(metric, now), 5),
    ],
  })
}
