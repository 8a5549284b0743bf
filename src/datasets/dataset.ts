import * as v from 'valibot'
import { fail } from '../support/errors.ts'
import { groupBy } from '../support/group-by.ts'
import { asObject } from '../support/json.ts'
import { roundMs } from '../support/round-ms.ts'
import { plain, quote } from '../support/text.ts'
import { choice, strict, text, validate } from '../support/validate.ts'
import type { Row, Rows } from '../workload/row.ts'
import { COLUMNS, fieldsOf, named, normaliseName } from './columns.ts'
import { isBatchLine, readItem } from './dataset-item.ts'
import { type Item, refuseEmpty, Skips } from './item.ts'
import { type Layout, withItems } from './layout.ts'
import { firstRows, SELECTION, sampledRows } from './selection.ts'
import { TRACE_COLUMNS } from './trace-formats.ts'

const LAYOUTS = ['json', 'jsonl', 'csv', 'tsv', 'text'] as const
export const DATASET_FORMATS = ['sharegpt', 'openai-batch', 'messages', ...LAYOUTS] as const

export const datasetSchema = strict({
  ...SELECTION,
  format: v.optional(choice(DATASET_FORMATS)),
  column: v.optional(text),
})
type Options = v.InferOutput<typeof datasetSchema>

const WRAPPERS = ['data', 'rows', 'items', 'records', 'results', 'prompts', 'questions', 'examples', 'requests']

/** Unwraps an object that only contains a list of items, such as `{ "data": [...] }`. */
function unwrapped(item: Item, column: string | undefined): Item[] {
  const object = asObject(item.value)
  const [key, ...others] = WRAPPERS.filter((name) => Array.isArray(object[name]))
  if (key === undefined || others.length > 0) return [item]
  if (named(fieldsOf(object), column === undefined ? COLUMNS.text : [normaliseName(column)]).length > 0) return [item]
  return (object[key] as unknown[]).map((value, i) => ({ value, where: `${item.where}, item ${i + 1}` }))
}

/** The prompt's column, from the `column` or `format` option. Throws if the item contradicts those options. */
function columnFor({ value, where }: Item, { format, column }: Options): string | undefined {
  if (column !== undefined && typeof value === 'string')
    fail(`${where} is plain text, so it has no column ${quote(column)}. Check the header, or leave "column" out.`)
  if (format === 'openai-batch' && !isBatchLine(asObject(value)))
    fail(`${where} has no "custom_id" and "body", as a batch file has. Mend it, or leave "format" out.`)
  if (format !== 'sharegpt' && format !== 'messages') return column
  if (typeof value === 'string') fail(`${where} is plain text, and not a "${format}" item. Leave "format" out.`)
  return column ?? (format === 'sharegpt' ? 'conversations' : 'messages')
}

/** Removes the session from rows that are the only turn of their conversation. */
function dropLoneSessions(rows: Row[]): void {
  for (const [first, second] of groupBy(rows, ({ session }) => session).values()) if (!second) delete first.session
}

/** Sorts timed rows by time, and shifts the first to 0. The turns of a conversation keep their order. */
function scheduled(rows: Row[]): Row[] {
  if (rows.every(({ atMs }) => atMs === undefined)) return rows
  const latest = new Map<string | undefined, number>()
  const timed = rows.map((row) => {
    const dueMs = Math.max(row.atMs ?? 0, latest.get(row.session) ?? 0)
    if (row.session !== undefined) latest.set(row.session, dueMs)
    return { row, dueMs }
  })
  const startMs = rows.reduce((least, { atMs }) => Math.min(least, atMs ?? least), Number.POSITIVE_INFINITY)
  for (const { row, dueMs } of timed) if (row.atMs !== undefined) row.atMs = roundMs(dueMs - startMs)
  return timed.sort((a, b) => a.dueMs - b.dueMs).map(({ row }) => row)
}

/** Reads the requests in a file of prompts or chats. The format is detected from the content. */
export async function readDataset(path: string, options: Options): Promise<Rows> {
  const checked = validate(datasetSchema, options, 'dataset')
  const { limit = Number.POSITIVE_INFINITY, seed, column } = checked
  const name = plain(path)
  const skips = new Skips()
  let format: string | undefined

  async function* requests(items: AsyncIterable<Item>, layout: Layout) {
    let number = 0
    let timed: boolean | undefined
    for await (const outer of items) {
      for (const item of unwrapped(outer, column)) {
        const { rows, shape } = readItem(item.value, item.where, columnFor(item, checked))
        number++
        if ('skip' in rows) {
          skips.add(item.where, rows.skip)
          continue
        }
        format ??= shape ?? (item === outer ? layout : 'json')
        // The file's own ids are not used, since ShareGPT files repeat them.
        const session = rows[0]?.session ?? (rows.length > 1 ? `item ${number}` : undefined)
        const hasTime = rows[0]?.atMs !== undefined
        timed ??= hasTime
        if (hasTime !== timed && (hasTime || !session?.startsWith('session')))
          fail(
            `${item.where} has ${hasTime ? 'a' : 'no'} timestamp, unlike the first row. Give one to all, or to none.`,
          )
        yield session === undefined ? rows : rows.map((row) => ({ ...row, session }))
      }
    }
  }

  const hints = {
    layout: LAYOUTS.find((layout) => layout === checked.format),
    columns: [...TRACE_COLUMNS, ...(column === undefined ? [] : [normaliseName(column)])],
  }
  const rows = await withItems(path, hints, (items, layout) => {
    const all = requests(items, layout)
    return seed === undefined ? firstRows(all, name, limit) : sampledRows(all, name, limit, seed)
  })
  if (format === undefined) return refuseEmpty(name, skips)
  dropLoneSessions(rows)
  return { rows: scheduled(rows), format, ...skips }
}
