import { fail } from '../support/errors.ts'
import { parseJson } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { plain } from '../support/text.ts'
import { COLUMNS, normaliseName } from './columns.ts'
import { type Item, refuseLongItem } from './item.ts'
import { jsonItems } from './json-items.ts'
import { type TableLayout, tableItems } from './table-items.ts'
import { peek, textOf } from './text-stream.ts'

export type Layout = 'json' | 'jsonl' | 'csv' | 'tsv' | 'text'

const HEAD_CHARACTERS = 2 ** 16
const MOST_TITLE_LINES = 10
const DELIMITERS = [',', '\t', ';', '|']
/** A delimiter that never occurs in text, so that a one-column table may contain unquoted commas. */
const NO_DELIMITER = '\0'

const filled = (cells: string[]) => cells.filter((cell) => cell.trim() !== '')
const isName = (cell: string) => /^[^.?!]{1,40}$/.test(cell) && cell.trim().split(/\s+/).length <= 4

function split(text: string, delimiter: string): string[][] {
  const { data } = onDemand('papaparse').parse<string[]>(text, { delimiter, newline: '\n', preview: 30 })
  // The sampled start of the file may end in the middle of a row.
  const whole = text.length >= HEAD_CHARACTERS / 2 && data.length < 30 && data.length > 1 ? data.slice(0, -1) : data
  return whole.filter((cells) => filled(cells).length > 0)
}

/**
 * Finds a header that has a known column name. A header below title lines must also be no wider than the next row,
 * since a title can contain commas too.
 */
function knownTable(lines: string[], known: string[]): TableLayout | undefined {
  const first = lines.findIndex((line) => line.trim() !== '')
  for (let at = first; at < Math.min(lines.length, first + MOST_TITLE_LINES); at++) {
    const line = lines[at] ?? ''
    const isKnown = (cell: string) => known.includes(normaliseName(cell.trim().replace(/^"|"$/g, '')))
    if (at === first && isKnown(line)) return { delimiter: NO_DELIMITER, headerLine: at + 1 }
    for (const delimiter of DELIMITERS) {
      const [header = []] = split(line, delimiter)
      if (header.length < 2 || !header.some(isKnown)) continue
      const [, next = []] = split(lines.slice(at).join('\n'), delimiter)
      // Lines such as "Question | Why?" put a label before each prompt, and are not a header.
      const fits = next.length >= header.length && !next.some(isKnown)
      const allNames = filled(header).every(isName)
      if (at === first ? allNames || fits : allNames && fits) return { delimiter, headerLine: at + 1 }
    }
  }
  return undefined
}

/**
 * Detects a table with no known column, so that its rows are not sent as plain-text prompts. The rows must have equal
 * widths, and either a header of short names or a numeric column.
 */
function unknownTable(head: string): TableLayout | undefined {
  const delimiter = DELIMITERS.find((candidate) => {
    const [header = [], ...rows] = split(head, candidate)
    if (header.length < 2 || rows.length === 0) return false
    if (header.every((cell) => /^[a-z]\w*$/i.test(cell))) return true
    if (rows.some((cells) => cells.length !== header.length)) return false
    const isProse = candidate !== '\t' && header.slice(1).every((cell) => cell.startsWith(' '))
    const hasNumbers = header.some((_, i) => rows.every((cells) => /^\s*[\d.]+$/.test(cells[i] ?? '')))
    return hasNumbers || (!isProse && filled(header).every(isName))
  })
  return delimiter ? { delimiter, headerLine: 1 } : undefined
}

function jsonLayout(head: string): Layout | undefined {
  if (/^\s*\[\s*([[{"'\]]|[\d.]+\s*,|$)/.test(head)) return 'json'
  return /^\s*\{/.test(head) ? 'jsonl' : undefined
}

function areJsonStrings(lines: string[]): boolean {
  // The last line of the sample may be incomplete.
  const first = filled(lines.length > 1 ? lines.slice(0, -1) : lines).slice(0, 20)
  return first.length > 0 && first.every((line) => typeof parseJson(line) === 'string')
}

/** The lines of a text file that are not blank. */
async function* lineItems(text: AsyncIterable<string>, name: string): AsyncGenerator<Item> {
  let pending = ''
  let line = 1
  const where = () => `${name}, line ${line}`
  for await (const piece of text) {
    const parts = piece.split('\n')
    const unfinished = parts.pop() ?? ''
    for (const part of parts) {
      const value = (pending + part).trim()
      if (value) yield { value, where: where() }
      pending = ''
      line++
    }
    pending += unfinished
    refuseLongItem(pending.length, where())
  }
  if (pending.trim()) yield { value: pending.trim(), where: where() }
}

const JSON_LINE = /^(\[?\{|\[|\[?\{\s*"[^"]*"\s*:.*)$/

/** Refuses JSON in a file detected as plain text, so that a comment at the top cannot turn JSON into prompts. */
async function* withoutJson(lines: AsyncIterable<Item>): AsyncGenerator<Item> {
  for await (const item of lines) {
    if (JSON_LINE.test(String(item.value)))
      fail(
        `${item.where} is JSON, but the file does not begin as JSON. Remove what is above it, or set "format" to "text" if each line is a prompt.`,
      )
    yield item
  }
}

interface Hints {
  /** The layout that the user asked for, if any. */
  layout: Layout | undefined
  /** Column names that identify a header, in addition to the usual names of a prompt column. */
  columns: string[]
}

interface OpenedFile {
  layout: Layout
  items: AsyncIterable<Item>
}

function recognise(head: string, name: string, text: AsyncIterable<string>, hints: Hints): OpenedFile {
  const asJson = (layout: Layout) => ({ layout, items: jsonItems(text, name, layout === 'json') })
  if (hints.layout === 'text') return { layout: 'text', items: lineItems(text, name) }
  if (hints.layout === 'jsonl') return asJson('jsonl')
  if (hints.layout === 'json') return asJson(/^\s*\[/.test(head) ? 'json' : 'jsonl')
  const json = hints.layout ? undefined : jsonLayout(head)
  if (json) return asJson(json)

  const lines = head.split('\n')
  let table = knownTable(lines, [...COLUMNS.text, ...COLUMNS.lastResort, ...hints.columns])
  // A one-column table with every cell quoted looks like JSON strings, except for its header.
  if (!table && !hints.layout && areJsonStrings(lines)) return asJson('jsonl')
  table ??= unknownTable(head)
  if (hints.layout) table ??= { delimiter: hints.layout === 'tsv' ? '\t' : ',', headerLine: 1 }
  if (table) return { layout: table.delimiter === '\t' ? 'tsv' : 'csv', items: tableItems(text, name, table) }
  return { layout: 'text', items: withoutJson(lineItems(text, name)) }
}

/** Passes a file's items to `use`, and closes the file even if `use` stops reading early. */
export async function withItems<Result>(
  path: string,
  hints: Hints,
  use: (items: AsyncIterable<Item>, layout: Layout) => Promise<Result>,
): Promise<Result> {
  const text = textOf(path)
  try {
    const { head, whole } = await peek(text, HEAD_CHARACTERS / 2)
    const { layout, items } = recognise(head.join('').slice(0, HEAD_CHARACTERS), plain(path), whole, hints)
    return await use(items, layout)
  } finally {
    await text.return(undefined)
  }
}
