import { hasSeveralSteps } from '../../result/build/run-result.ts'
import type { Check } from '../../result/entry.ts'
import { formatBare, formatMetric, formatMs, trimmed } from '../../result/format.ts'
import { type ComparedMetric, isRunMetric, METRICS, type MetricName } from '../../result/metrics/metrics.ts'
import { valuesPerRun } from '../../result/metrics/per-run.ts'
import { countedSamples, nounFor, poolValues } from '../../result/metrics/values.ts'
import { lengthMs } from '../../result/timeline.ts'
import type { BenchmarkResult, Sample } from '../../result/types.ts'
import { histogram } from '../../stats/histogram.ts'
import { median } from '../../stats/summary.ts'
import { count } from '../../support/text.ts'
import { scaleMs, type Waterfall, type WaterfallRow } from '../waterfall.ts'
import { type Html, html } from './markup.ts'
import { type AxisScale, box, dot, drawLegend, highest, plot, segment } from './plot.ts'

export const tickFormat = (metric: MetricName) => (value: number) =>
  value === 0 ? '0' : trimmed(formatBare(metric, value))

const MOST_DOTS = 600

/** Downsamples a long series. It keeps the lowest and highest item of each bucket, so that no outlier is lost. */
function thinned<T>(items: T[], value: (item: T) => number): T[] {
  if (items.length <= MOST_DOTS) return items
  const stretch = Math.ceil(items.length / (MOST_DOTS / 2))
  return Array.from({ length: Math.ceil(items.length / stretch) }, (_, i) => {
    const sorted = items.slice(i * stretch, (i + 1) * stretch).sort((a, b) => value(a) - value(b))
    return [sorted[0], sorted.at(-1)] as T[]
  }).flat()
}

interface RunPoint {
  run: number
  value: number
  cold?: boolean | null
}

/** One point for each call, or for each run if the metric is a run metric or the app has several steps. */
function listPoints(result: BenchmarkResult, metric: ComparedMetric): RunPoint[] {
  if (isRunMetric(metric) || hasSeveralSteps(result))
    return valuesPerRun(result, metric).flatMap((value, i) => (value === null ? [] : { run: i + 1, value }))
  return result.samples.flatMap(({ run, cold, [metric]: value }) => (value === null ? [] : { run, value, cold }))
}

/**
 * Plots calls in the order they were made, which reveals cold starts and throttling. A comparison has two, with `names`.
 */
export function runOrderChart(results: BenchmarkResult[], metric: ComparedMetric, names: string[] = []): Html | null {
  const value = (point: RunPoint) => point.value
  const series = results.map((result) => listPoints(result, metric))
  const all = series.flat()
  if (all.length === 0) return null
  const errors = results.flatMap((result) => result.errors)
  const styles = results.length > 1 ? ['base', 'main'] : ['main']
  const legend = names.map((name, i): [string, string] => [styles[i] ?? '', name])
  if (all.some(({ cold }) => cold)) legend.push(['cold', 'loaded the model'])
  if (errors.length > 0) legend.push(['bad', 'failed'])
  const runs = highest([...all, ...errors].map(({ run }) => run))
  return plot({
    title: `${METRICS[metric].label} in run order${all.length > MOST_DOTS * results.length ? ' (the extremes of each stretch)' : ''}`,
    x: { domain: [1, runs], format: String, whole: true },
    y: { domain: [0, highest(all.map(value))], format: tickFormat(metric) },
    legend,
    draw: (x, y) => [
      ...series.flatMap((samples, i) =>
        thinned(samples, value).map(({ run, value, cold }) => {
          const hint = `run ${run}: ${formatMetric(metric, value)}`
          return dot(x(run), y(value), cold ? 'cold' : (styles[i] ?? ''), hint, runs > 50 ? 2.5 : 3.5)
        }),
      ),
      ...thinned(errors, ({ run }) => run).map(({ run, kind }) =>
        dot(x(run), y(0), 'bad', `run ${run}: ${kind} error`),
      ),
    ],
  })
}

export function distributionChart(result: BenchmarkResult, metric: MetricName, checks: Check[]): Html | null {
  const stats = result.stats[metric]
  const values = poolValues({ ...result, samples: countedSamples(result) }, metric)
  if (!stats || values.length === 0) return null
  const limits = checks.flatMap(({ line }) => (line?.metric === metric ? line.value : []))
  const [low, high] = [Math.min(stats.min, ...limits), Math.max(stats.max, ...limits)]
  const pad = (high - low) * 0.04 || Math.abs(high) * 0.05 || 1
  const domain: [number, number] = [low >= 0 ? Math.max(0, low - pad) : low - pad, high + pad]
  const bins = histogram(values, ...domain, 32)
  const tallest = highest(bins.map(({ n }) => n))
  const noun = nounFor(metric)
  return plot({
    title: `Distribution of ${METRICS[metric].label}, in ${noun}s`,
    x: { domain, format: tickFormat(metric) },
    y: { domain: [0, tallest], format: String, whole: true },
    legend: [
      ['median', `median ${formatMetric(metric, stats.median)}`],
      ...limits.map((limit): [string, string] => ['limit', `budget ${formatMetric(metric, limit)}`]),
    ],
    draw: (x, y) => [
      ...bins
        .filter(({ n }) => n > 0)
        .map(({ from, to, n }) =>
          box(x(from) + 0.15, x(to) - 0.15, Math.min(y(n), y(0) - 1.5), y(0), 'main', count(n, noun)),
        ),
      segment(x(stats.median), 2, x(stats.median), y(0), 'median'),
      ...limits.map((limit) => segment(x(limit), 2, x(limit), y(0), 'limit')),
    ],
  })
}

const generationMs = ({ latencyMs, ttftMs }: Sample) =>
  latencyMs === null || ttftMs === null ? null : latencyMs - ttftMs

function splitPhases(samples: Sample[]): [style: string, label: string, ms: number][] {
  const typical = (pick: (sample: Sample) => number | null) => Math.max(0, median(samples.map(pick)) ?? 0)
  const phases: ReturnType<typeof splitPhases> = samples.some(({ promptEvalMs }) => promptEvalMs !== null)
    ? [
        ['cold', 'load', typical(({ loadMs }) => loadMs)],
        ['prompt', 'prompt', typical(({ promptEvalMs }) => promptEvalMs)],
        ['main', 'generation', typical(({ evalMs }) => evalMs)],
        ['base', 'overhead', typical(({ overheadMs }) => overheadMs)],
      ]
    : [
        ['prompt', 'wait for the first token', typical(({ ttftMs }) => ttftMs)],
        ['main', 'generation', typical(generationMs)],
      ]
  return phases.filter(([, , ms]) => ms > 0)
}

/** Where the time went: a bar for each group of calls, on one scale. */
export function phasesChart(groups: [label: string, samples: Sample[]][]): Html | null {
  const bars = groups
    .map(([label, samples]) => ({ label, phases: splitPhases(samples) }))
    .filter(({ phases }) => phases.length > 0)
  const longest = highest(bars.map(({ phases }) => phases.reduce((total, [, , ms]) => total + ms, 0)))
  if (bars.length === 0) return null
  return html`<figure class="wide"><figcaption>Where the time went (medians)</figcaption>${bars.map(
    ({ label, phases }) =>
      html`<div class="phases">${bars.length > 1 && html`<b>${label}</b>`}<div class="bar">${phases.map(([style, , ms]) => html`<i class="${style}" style="width:${(100 * ms) / longest}%"></i>`)}</div>${drawLegend(phases.map(([style, name, ms]) => [style, `${name} ${formatMs(ms)}`]))}</div>`,
  )}</figure>`
}

const ROW = 38
const BAR = 14

function drawRow(row: WaterfallRow, top: number, x: AxisScale): Html[] {
  const { label, style, startMs, endMs, firstOutputMs } = row
  const hint = `${label}: from ${formatMs(startMs)} to ${formatMs(endMs)}`
  const bar = (fromMs: number, toMs: number, colour: string) =>
    box(x(fromMs), Math.max(x(toMs), x(fromMs) + 0.3), top + ROW - BAR - 4, top + ROW - 4, colour, hint)
  const waitColour = { call: 'prompt', failed: 'bad', app: 'cold' }[style]
  const wait = firstOutputMs === null ? '' : `, first token after ${formatMs(firstOutputMs - startMs)}`
  return [
    html`<text class="name" x="2%" y="${top + 15}">${label} <tspan>${formatMs(lengthMs(row))}${wait}</tspan></text>`,
    segment(2, top + ROW - 4 - BAR / 2, 98, top + ROW - 4 - BAR / 2, 'grid'),
    bar(startMs, firstOutputMs ?? endMs, waitColour),
    ...(firstOutputMs === null ? [] : [bar(firstOutputMs, endMs, 'main')]),
  ]
}

export function waterfallCharts(waterfalls: Waterfall[]): Html[] {
  return waterfalls.map(({ title, rows, leftOut, firstByteMs }) => {
    const legend: [string, string][] = [
      ['prompt', 'waiting for the model'],
      ['main', 'its output'],
      ['cold', 'the app'],
    ]
    if (rows.some(({ style }) => style === 'failed')) legend.push(['bad', 'failed'])
    if (firstByteMs !== null) legend.push(['median', `first byte ${formatMs(firstByteMs)}`])
    const height = rows.length * ROW
    const chart = plot({
      title: leftOut > 0 ? `${title} (without ${count(leftOut, 'shorter call')})` : title,
      x: { domain: [0, scaleMs(waterfalls)], format: tickFormat('runMs') },
      height,
      legend,
      draw: (x) => [
        ...rows.flatMap((row, i) => drawRow(row, i * ROW, x)),
        ...(firstByteMs === null ? [] : [segment(x(firstByteMs), 2, x(firstByteMs), height + 6, 'median')]),
      ],
    })
    return html`<div class="wide waterfall">${chart}</div>`
  })
}
