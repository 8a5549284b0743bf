import { formatMs } from '../../result/format.ts'
import { lengthMs } from '../../result/timeline.ts'
import { count } from '../../support/text.ts'
import { scaleMs, type Waterfall, type WaterfallRow } from '../waterfall.ts'
import { type Html, html } from './markup.ts'
import { box, plot, type Scale, segment } from './plot.ts'
import { tickFormat } from './result-charts.ts'

const ROW = 38
const BAR = 14

function drawRow(row: WaterfallRow, top: number, x: Scale): Html[] {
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
