// Horizontal positions are percentages and vertical ones are pixels, so a chart fits any width without scaling its
// text.

import { scaleLinear } from 'd3-scale'
import { type Html, html } from './markup.ts'

export type AxisScale = (value: number) => number

export interface Axis {
  domain: [number, number]
  format(value: number): string
  /** Label positions, to use instead of the automatic round numbers. */
  ticks?: number[]
  /** Only whole numbers get labels. */
  whole?: boolean
}

interface Plot {
  title: string
  x: Axis
  y?: Axis
  /** The legend's entries, each with the CSS class that gives its colour. */
  legend?: [style: string, label: string][]
  height?: number
  draw(x: AxisScale, y: AxisScale): Html[]
}

const TOP = 8
const AXIS_HEIGHT = 22
/** About how many characters fit along an axis on a phone. */
const AXIS_CHARACTERS = 34

function scaleOf({ domain: [low, high], ticks, whole }: Axis, range: [number, number], nice: boolean) {
  const pad = high > low ? 0 : Math.abs(low) * 0.05 || 1
  const scale = scaleLinear([low - pad, high + pad], range)
  if (nice) scale.nice(4)
  return { scale, ticks: ticks ?? scale.ticks(4).filter((tick) => !whole || Number.isInteger(tick)) }
}

/** Drops ticks at regular intervals so that their labels do not overlap. */
function thinTicks(ticks: number[], { format }: Axis): number[] {
  const longest = highest(ticks.map((tick) => format(tick).length))
  const stride = Math.ceil((ticks.length * (longest + 1)) / AXIS_CHARACTERS)
  return ticks.filter((_, i) => i % stride === 0)
}

export const drawLegend = (items: [style: string, label: string][]): Html =>
  html`<p class="legend">${items.map(([style, label]) => html`<span><i class="${style}"></i>${label}</span>`)}</p>`

export function plot({ title, x, y, legend, height = 130, draw }: Plot): Html {
  const across = scaleOf(x, [2, 98], false)
  const up = scaleOf(y ?? { ...x, ticks: [], domain: [0, 1] }, [TOP + height, TOP], true)
  const grid = up.ticks.map(
    (tick) =>
      html`<line class="grid" x1="0" x2="100%" y1="${up.scale(tick)}" y2="${up.scale(tick)}"/><text x="-6" y="${up.scale(tick) + 4}" text-anchor="end">${y?.format(tick)}</text>`,
  )
  const labels = (x.ticks ?? thinTicks(across.ticks, x)).map(
    (tick) =>
      html`<text x="${across.scale(tick)}%" y="${TOP + height + 17}" text-anchor="middle">${x.format(tick)}</text>`,
  )
  return html`<figure><figcaption>${title}</figcaption><div class="${y ? 'plot' : 'plot bare'}"><svg role="img" aria-label="${title}" height="${TOP + height + AXIS_HEIGHT}">${grid}${labels}${draw(across.scale, up.scale)}</svg></div>${legend?.length ? drawLegend(legend) : null}</figure>`
}

export const dot = (x: number, y: number, style: string, hint: string, radius = 3.5): Html =>
  html`<circle class="${style}" cx="${x}%" cy="${y}" r="${radius}"><title>${hint}</title></circle>`

export const segment = (x1: number, y1: number, x2: number, y2: number, style: string): Html =>
  html`<line class="${style}" x1="${x1}%" y1="${y1}" x2="${x2}%" y2="${y2}"/>`

export const box = (x1: number, x2: number, top: number, bottom: number, style: string, hint = ''): Html =>
  html`<rect class="${style}" x="${x1}%" width="${Math.max(0, x2 - x1)}%" y="${top}" height="${Math.max(0, bottom - top)}"><title>${hint}</title></rect>`

export const highest = (values: readonly number[]): number => values.reduce((most, value) => Math.max(most, value), 0)
