import type { Check } from '../../result/entry.ts'
import { onDemand } from '../../support/on-demand.ts'
import { plain } from '../../support/text.ts'
import type { TextTable } from '../tables.ts'

export const loadColours = (enabled: boolean) => onDemand('picocolors').createColors(enabled)

export type Colours = ReturnType<typeof loadColours>

export interface Screen {
  width: number
  colours: Colours
}

export const MARKS = { pass: '✓', fail: '✗', notice: '!' }

/** Colour follows NO_COLOR, FORCE_COLOR and the terminal, in that order. */
export function detectScreen(stream: { isTTY?: boolean; columns?: number }): Screen {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env
  const wanted =
    FORCE_COLOR === undefined ? stream.isTTY === true && TERM !== 'dumb' : !['0', 'false'].includes(FORCE_COLOR)
  return {
    width: Math.min(120, Math.max(60, stream.columns || 80)),
    colours: loadColours(wanted && !NO_COLOR),
  }
}

function wrap(pieces: string[], glue: string, width: number, first: string, rest: string): string[] {
  const lines: string[] = []
  let line = first
  let empty = true
  for (const piece of pieces) {
    const fits = empty || line.length + glue.length + piece.length <= width
    if (!fits) lines.push(line)
    line = fits ? line + (empty ? '' : glue) + piece : rest + piece
    empty = false
  }
  return [...lines, line]
}

/** Wraps text at spaces, but never between a number and its unit. */
export const wrapText = (text: string, width: number, first = '', rest = first): string[] =>
  wrap(text.split(/ (?!(?:ms|s|J|k?B|MB|tok\/s)\b)/), ' ', width, first, rest)

/** Joins facts with dots, and wraps between facts where possible. */
export const wrapFacts = (facts: string[], width: number, first = '', rest = first): string[] =>
  wrap(facts, ' · ', width, first, rest).flatMap((line) =>
    line.length > width ? wrapText(line.slice(rest.length), width, line.slice(0, rest.length), rest) : line,
  )

const LABEL_WIDTH = 9

/** A label, and its text in a column beside it. */
export function labelled(label: string, content: string | string[], { width, colours }: Screen): string[] {
  const gutter = ' '.repeat(Math.max(LABEL_WIDTH, label.length + 1))
  const lines = typeof content === 'string' ? wrapText(content, width, gutter) : wrapFacts(content, width, gutter)
  return lines.map((line, i) => (i === 0 ? colours.bold(label) + line.slice(label.length) : line))
}

export function tableLines(table: TextTable, { colours }: Screen): string[] {
  const widths = (table[0] ?? []).map((_, column) => Math.max(...table.map((row) => row[column]?.length ?? 0)))
  const line = (row: string[]) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd()
  return table.map((row, i) => (i === 0 ? colours.dim(line(row)) : line(row)))
}

export const marked = (state: keyof typeof MARKS, text: string, { width, colours }: Screen): string[] =>
  wrapText(text, width, `${MARKS[state]} `, '  ').map(
    colours[({ pass: 'green', fail: 'red', notice: 'yellow' } as const)[state]],
  )

/** A check's items, with their texts in one column. */
export function itemLines(items: Check['items'] = [], width: number): string[] {
  const labelWidth = Math.min(Math.floor(width / 3), Math.max(...items.map(({ label }) => label.length)))
  return items.flatMap(({ label, text }) => {
    const start = `  ${plain(label).padEnd(labelWidth)}   `
    return wrapText(plain(text), width, start, ' '.repeat(Math.min(start.length, Math.floor(width / 2))))
  })
}
