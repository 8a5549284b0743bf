import { formatMs } from '../result/format.ts'
import { lengthMs } from '../result/timeline.ts'
import { count, plain } from '../support/text.ts'
import type { Table } from './tables.ts'
import { drawBar, drawMark, scaleMs, WATERFALL_KEY, type Waterfall } from './waterfall.ts'

/** Escapes text so that no Markdown renderer treats it as markup, a link or a mention. */
export const inert = (text: string) =>
  plain(text)
    .replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)
    .replace(/[\\`*_[\]|~$]|^[#+=-]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/@/g, '@\u200b')

export const markdownRow = (cells: readonly string[]): string => `| ${cells.map(inert).join(' | ')} |`

export const markdownTable = ([heading = [], ...rows]: Table): string =>
  [markdownRow(heading), `|${' --- |'.repeat(heading.length)}`, ...rows.map(markdownRow)].join('\n')

export const markdownList = (items: string[]) => items.map((item) => `- ${inert(item)}`).join('\n')

const WATERFALL_CELLS = 40

/** Each waterfall as a table. The bars are in code spans to get a fixed-width font, and contain no user text. */
export function waterfallTables(waterfalls: Waterfall[]): string[] {
  if (waterfalls.length === 0) return []
  const wholeMs = scaleMs(waterfalls)
  const line = (label: string, atMs: number, tookMs: number | null, bar: string) =>
    `| ${inert(label)} | ${formatMs(atMs)} | ${tookMs === null ? '' : formatMs(tookMs)} | \`${bar.padEnd(WATERFALL_CELLS).replaceAll(' ', '·')}\` |`
  const tables = waterfalls.flatMap(({ title, rows, leftOut, firstByteMs }) => [
    inert(leftOut > 0 ? `${title}; ${count(leftOut, 'shorter call')} are not shown:` : `${title}:`),
    [
      markdownTable([['step', 'at', 'took', '']]),
      ...rows.map((row) => line(row.label, row.startMs, lengthMs(row), drawBar(row, wholeMs, WATERFALL_CELLS))),
      ...(firstByteMs === null
        ? []
        : [line('first byte', firstByteMs, null, drawMark(firstByteMs, wholeMs, WATERFALL_CELLS))]),
    ].join('\n'),
  ])
  return [...tables, WATERFALL_KEY]
}
