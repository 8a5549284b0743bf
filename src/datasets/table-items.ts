import type { ParseResult } from 'papaparse'
import { fail } from '../support/errors.ts'
import { onDemand } from '../support/on-demand.ts'
import { count, quote } from '../support/text.ts'
import { COLUMNS, normaliseName } from './columns.ts'
import { type Item, refuseLongItem } from './item.ts'

export interface TableLayout {
  delimiter: string
  /** The header's line number. The lines above it are titles. */
  headerLine: number
}

const isBlank = (cell: string) => cell.trim() === ''

function lineBreaksIn(cells: string[]): number {
  let breaks = 0
  for (const cell of cells) for (let at = cell.indexOf('\n'); at >= 0; at = cell.indexOf('\n', at + 1)) breaks++
  return breaks
}

async function* records(text: AsyncIterable<string>, name: string, delimiter: string) {
  const parser = new (onDemand('papaparse').Parser)({ delimiter, newline: '\n' })
  let pending = ''
  let line = 1

  function* parse(more: boolean) {
    const { data, errors, meta }: ParseResult<string[]> = parser.parse(pending, 0, more)
    pending = pending.slice(meta.cursor)
    for (const [index, cells] of data.entries()) {
      if (errors[0]?.row === index)
        fail(
          `${name}, line ${line} has a quote that is not closed, or text after a closing quote. Put the whole cell in quotes, and double each quote inside it.`,
        )
      yield { cells, line }
      line += 1 + lineBreaksIn(cells)
    }
  }

  let unfinished = 0
  for await (const piece of text) {
    pending += piece
    // An incomplete row is parsed again from its start. Waiting until it doubles keeps the total work linear.
    if (pending.length < 2 * unfinished) continue
    yield* parse(true)
    unfinished = pending.length
    refuseLongItem(unfinished, `${name}, line ${line}`)
  }
  yield* parse(false)
}

/** In files delimited by semicolons, a point is often a thousands separator, so a time such as 1.234 is ambiguous. */
function refuseGroupedTime(row: Record<string, string | undefined>, where: string): void {
  for (const [column, cell = ''] of Object.entries(row))
    if (/^[1-9]\d{0,2}\.\d{3}$/.test(cell.trim()) && COLUMNS.time.includes(normaliseName(column)))
      fail(
        `${where}: the point in ${quote(cell)} could mark thousands or decimals. Save ${quote(column)} with no thousands separator, and with commas between the cells.`,
      )
}

/** The rows of a CSV or TSV file, as objects with the header's names. */
export async function* tableItems(text: AsyncIterable<string>, name: string, table: TableLayout): AsyncGenerator<Item> {
  let header: string[] | undefined
  for await (const { cells, line } of records(text, name, table.delimiter)) {
    if (line < table.headerLine || cells.every(isBlank)) continue
    const where = `${name}, line ${line}`
    if (!header) {
      header = cells.map((cell) => cell.trim())
      const twice = header.find(
        (column, i, all) => normaliseName(column) && all.map(normaliseName).indexOf(normaliseName(column)) < i,
      )
      if (twice) fail(`${where} has two columns named ${quote(twice)}. Rename or remove one.`)
      continue
    }
    const names = header
    // Files joined with `cat` repeat their header.
    if (names.length > 1 && names.every((column, i) => column === cells[i]?.trim())) continue
    const width = names.findLastIndex((column) => column !== '') + 1
    if (cells.length < width || !cells.slice(width).every(isBlank))
      fail(
        `${where} has ${count(cells.length, 'cell')}, but the header has ${width}. Give it a cell for each column, with quotes around any that holds ${quote(table.delimiter.replace('\t', '\\t'))}.`,
      )
    const value: Record<string, string | undefined> = {}
    for (const [i, column] of names.entries()) if (column) value[column] = cells[i]
    if (table.delimiter === ';') refuseGroupedTime(value, where)
    yield { value, where }
  }
}
