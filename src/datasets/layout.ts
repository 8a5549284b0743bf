import { parseJson } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { plain } from '../support/text.ts'
import { COLUMNS, fold } from './columns.ts'
import type { Item } from './item.ts'
import { jsonItems } from './json-items.ts'
import { lineItems, withoutJson } from './line-items.ts'
import { type Table, tableItems } from './table-items.ts'
import { peek, textOf } from './text-stream.ts'

export type Layout = 'json' | 'jsonl' | 'csv' | 'tsv' | 'text'

const HEAD_CHARACTERS = 2 ** 16
const MOST_TITLE_LINES = 10
const DELIMITERS = [',', '\t', ';', '|']
/** No text holds this, so a table of one column may have commas without quotes. */
const NO_DELIMITER = '\0'

const filled = (cells: string[]) => cells.filter((cell) => cell.trim() !== '')
const isName = (cell: string) => /^[^.?!]{1,40}$/.test(cell) && cell.trim().split(/\s+/).length <= 4

function split(text: string, delimiter: string): string[][] {
  const { data } = onDemand('papaparse').parse<string[]>(text, { delimiter, newline: '\n', preview: 30 })
  // The head may end inside a row.
  const whole = text.length >= HEAD_CHARACTERS / 2 && data.length < 30 && data.length > 1 ? data.slice(0, -1) : data
  return whole.filter((cells) => filled(cells).length > 0)
}

/** A header with a name that is known. Below a title it must also be as wide as its rows, since prose has commas too. */
function knownTable(lines: string[], known: string[]): Table | undefined {
  const first = lines.findIndex((line) => line.trim() !== '')
  for (let at = first; at < Math.min(lines.length, first + MOST_TITLE_LINES); at++) {
    const line = lines[at] ?? ''
    const isKnown = (cell: string) => known.includes(fold(cell.trim().replace(/^"|"$/g, '')))
    if (at === first && isKnown(line)) return { delimiter: NO_DELIMITER, headerLine: at + 1 }
    for (const delimiter of DELIMITERS) {
      const [header = []] = split(line, delimiter)
      if (header.length < 2 || !header.some(isKnown)) continue
      const [, next = []] = split(lines.slice(at).join('\n'), delimiter)
      // A label before each prompt, as in "Question | Why?", is no header.
      const fits = next.length >= header.length && !next.some(isKnown)
      const allNames = filled(header).every(isName)
      if (at === first ? allNames || fits : allNames && fits) return { delimiter, headerLine: at + 1 }
    }
  }
  return undefined
}

/** Rows of one width, under what could be names or with a column of numbers. Sent as text, they would be misread. */
function unknownTable(head: string): Table | undefined {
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
  // The last of a full head may be cut short.
  const first = filled(lines.length > 1 ? lines.slice(0, -1) : lines).slice(0, 20)
  return first.length > 0 && first.every((line) => typeof parseJson(line) === 'string')
}

interface Hints {
  /** What the user says it is. */
  layout: Layout | undefined
  /** Names of columns that mark a header, beside those of a text. */
  columns: string[]
}

interface Opened {
  layout: Layout
  items: AsyncIterable<Item>
}

function recognise(head: string, name: string, text: AsyncIterable<string>, hints: Hints): Opened {
  const asJson = (layout: Layout) => ({ layout, items: jsonItems(text, name, layout === 'json') })
  if (hints.layout === 'text') return { layout: 'text', items: lineItems(text, name) }
  if (hints.layout === 'jsonl') return asJson('jsonl')
  if (hints.layout === 'json') return asJson(/^\s*\[/.test(head) ? 'json' : 'jsonl')
  const json = hints.layout ? undefined : jsonLayout(head)
  if (json) return asJson(json)

  const lines = head.split('\n')
  let table = knownTable(lines, [...COLUMNS.text, ...COLUMNS.lastResort, ...hints.columns])
  // A table of one column, with every cell in quotes, looks the same but for its header.
  if (!table && !hints.layout && areJsonStrings(lines)) return asJson('jsonl')
  table ??= unknownTable(head)
  if (hints.layout) table ??= { delimiter: hints.layout === 'tsv' ? '\t' : ',', headerLine: 1 }
  if (table) return { layout: table.delimiter === '\t' ? 'tsv' : 'csv', items: tableItems(text, name, table) }
  return { layout: 'text', items: withoutJson(lineItems(text, name)) }
}

/** Lends a file's items to `use`, and closes the file however early that returns. */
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
