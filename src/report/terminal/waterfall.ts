import { formatMs } from '../../result/format.ts'
import { lengthMs } from '../../result/timeline.ts'
import { count } from '../../support/text.ts'
import { drawBar, drawMark, scaleMs, WATERFALL_KEY, type Waterfall } from '../waterfall.ts'
import { type Screen, wrapText } from './layout.ts'

const FIRST_BYTE = 'first byte'
const TIME_WIDTH = 8

export function waterfallLines(waterfalls: Waterfall[], { width, colours }: Screen): string[] {
  if (waterfalls.length === 0) return []
  const wholeMs = scaleMs(waterfalls)
  const labelWidth = Math.max(
    FIRST_BYTE.length,
    ...waterfalls.flatMap(({ rows }) => rows.map(({ label }) => label.length)),
  )
  const cells = Math.min(60, Math.max(10, width - labelWidth - TIME_WIDTH - 5))
  const line = (label: string, ms: number, bar: string) =>
    `  ${label.padEnd(labelWidth)} ${formatMs(ms).padStart(TIME_WIDTH)}  ${bar}`
  const paint = { call: colours.cyan, failed: colours.red, app: colours.yellow }
  return [
    ...waterfalls.flatMap(({ title, rows, leftOut, firstByteMs }) => [
      ...wrapText(title, width),
      ...rows.map((row) => line(row.label, lengthMs(row), paint[row.style](drawBar(row, wholeMs, cells)))),
      ...(leftOut > 0 ? [`  and ${count(leftOut, 'shorter call')}`] : []),
      ...(firstByteMs === null ? [] : [line(FIRST_BYTE, firstByteMs, drawMark(firstByteMs, wholeMs, cells))]),
    ]),
    ...wrapText(WATERFALL_KEY, width, '  ').map(colours.dim),
  ]
}
