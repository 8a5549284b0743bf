import * as v from 'valibot'
import { fail } from '../support/errors.ts'
import { isObject } from '../support/json.ts'
import { seeded } from '../support/random.ts'
import { roundMs } from '../support/round-ms.ts'
import { plain } from '../support/text.ts'
import { choice, describeValue, strict, validate } from '../support/validate.ts'
import type { Rows } from '../workload/row.ts'
import { COLUMNS, fieldsOf, listNames, named } from './columns.ts'
import { refuseEmpty, refuseTooMuch, Skips, sizeOf } from './item.ts'
import { withItems } from './layout.ts'
import { SELECTION } from './selection.ts'
import {
  TRACE_COLUMNS,
  TRACE_FORMATS,
  TRACES,
  type TraceFormat,
  type TraceRow,
  traceFormatOf,
  traceRow,
} from './trace-formats.ts'

/** The largest BurstGPT file has about 5 million. */
const MAX_ROWS = 10_000_000

const schema = strict({ format: v.optional(choice(TRACE_FORMATS)), ...SELECTION })

function recognise(value: unknown, where: string, name: string): TraceFormat {
  const fields = fieldsOf(isObject(value) ? value : {})
  const format = traceFormatOf(fields)
  if (format) return format
  if (!isObject(value) || named(fields, [...COLUMNS.text, 'body']).length > 0)
    fail(`${name} holds text, so it is a dataset and not a trace of lengths and times. Read it with dataset().`)
  return fail(
    `${where} is not of a known trace format: it has ${listNames(fields.values())}. Name the columns "timestamp" (in ms), "input_length" and "output_length".`,
  )
}

/** Returns the first `limit` rows. With a seed, returns `limit` consecutive rows from a uniformly random position. */
async function takeConsecutive(rows: AsyncIterable<TraceRow>, name: string, limit: number, seed: number | undefined) {
  const random = seed === undefined ? undefined : seeded(seed)
  const latest: TraceRow[] = []
  let chosen: TraceRow[] | undefined
  let seen = 0
  let characters = 0
  for await (const row of rows) {
    if (seen < limit) {
      characters += sizeOf(row)
      refuseTooMuch(name, { rows: seen + 1, characters }, MAX_ROWS)
    }
    latest[seen++ % limit] = row
    if (seen < limit) continue
    if (!random) break
    const runs = seen - limit + 1
    if (random() * runs < 1) chosen = [...latest.slice(seen % limit), ...latest.slice(0, seen % limit)]
  }
  return chosen ?? latest
}

/** The calls of a Mooncake, Bailian, BurstGPT or Azure trace, in the order of their times. */
export async function readTrace(path: string, options: v.InferInput<typeof schema>): Promise<Rows> {
  const { format: given, limit = Number.POSITIVE_INFINITY, seed } = validate(schema, options, 'trace')
  const name = plain(path)
  const skips = new Skips()
  let format = given

  const rows = await withItems(path, { layout: undefined, columns: [...TRACE_COLUMNS, 'timestamp'] }, (items) => {
    async function* calls() {
      let found: TraceFormat | undefined
      for await (const { value, where } of items) {
        found ??= recognise(value, where, name)
        format ??= found
        if (TRACES[format].input !== TRACES[found].input)
          fail(`${name} has the columns of the "${found}" format, and not of "${given}". Leave "format" out.`)
        if (!isObject(value)) fail(`${where} must be an object, not ${describeValue(value)}. Mend or remove it.`)
        const row = traceRow(fieldsOf(value), where, format)
        if ('skip' in row) skips.add(where, row.skip)
        else yield row
      }
    }
    return takeConsecutive(calls(), name, limit, seed)
  })

  const [first] = rows.sort((a, b) => a.atMs - b.atMs)
  if (!first || !format) return refuseEmpty(name, skips)
  const startMs = first.atMs
  for (const row of rows) row.atMs = roundMs(row.atMs - startMs)
  return { rows, format, ...skips }
}
