import { fail } from '../support/errors.ts'
import { parseJson } from '../support/json.ts'
import { count, quote } from '../support/text.ts'
import type { Row } from '../workload/row.ts'
import { dateIn, isEmpty, refuseCell, timeIn, tokensIn } from './cells.ts'
import { type Fields, listNames, normaliseName } from './columns.ts'
import type { Skip } from './item.ts'

export const TRACE_FORMATS = ['mooncake', 'bailian', 'burstgpt', 'azure'] as const
export type TraceFormat = (typeof TRACE_FORMATS)[number]

interface TraceDefinition {
  title: string
  input: string
  output: string
  unit: 'ms' | 'seconds' | 'date'
  blockTokens?: number
}

export const TRACES: Record<TraceFormat, TraceDefinition> = {
  mooncake: { title: 'Mooncake', input: 'input_length', output: 'output_length', unit: 'ms', blockTokens: 512 },
  bailian: { title: 'Bailian', input: 'input_length', output: 'output_length', unit: 'seconds', blockTokens: 16 },
  burstgpt: { title: 'BurstGPT', input: 'Request tokens', output: 'Response tokens', unit: 'seconds' },
  azure: { title: 'Azure', input: 'ContextTokens', output: 'GeneratedTokens', unit: 'date' },
}

/** The column names that identify a trace's header. */
export const TRACE_COLUMNS = Object.values(TRACES).map(({ input }) => normaliseName(input))

export function traceFormatOf(fields: Fields): TraceFormat | undefined {
  const format = TRACE_FORMATS.find((name) => fields.has(normaliseName(TRACES[name].input)))
  return format === 'mooncake' && (fields.has('chatid') || fields.has('parentchatid')) ? 'bailian' : format
}

function blocksIn(fields: Fields, where: string, inputTokens: number, { title, blockTokens }: TraceDefinition) {
  const cell = fields.get('hashids')
  if (!blockTokens || !cell) return undefined
  const ids = typeof cell.value === 'string' && cell.value.trim() ? (parseJson(cell.value) ?? false) : cell.value
  if (isEmpty(ids)) return undefined
  if (!Array.isArray(ids)) return refuseCell(cell, where, 'a list of whole numbers')
  const wrong = ids.findIndex((id) => !Number.isInteger(id) && !(typeof id === 'string' && /^\d+$/.test(id)))
  if (wrong >= 0) refuseCell({ name: `${cell.name}[${wrong}]`, value: ids[wrong] }, where, 'a whole number')
  // Mooncake and Bailian have the same fields but different time units. The block size reveals a mix-up.
  if (Math.abs(ids.length - inputTokens / blockTokens) >= 1)
    fail(
      `${where} has ${count(ids.length, 'id')} for ${count(inputTokens, 'token')}, but a ${title} trace has one for each ${blockTokens}. Mend the row, or set "format": "mooncake" has ms and blocks of 512 tokens, and "bailian" has seconds and blocks of 16.`,
    )
  return { ids: ids.map(Number), tokens: blockTokens }
}

export type TraceRow = Row & { atMs: number }

/** Reads one call of a trace. Its time is in ms, and not yet relative to the first call. */
export function traceRow(fields: Fields, where: string, format: TraceFormat): TraceRow | Skip {
  const definition = TRACES[format]
  const { title, input, output, unit } = definition
  const cell = (name: string) =>
    fields.get(normaliseName(name)) ??
    fail(`${where} has no ${quote(name)}, which the ${title} format needs. It has ${listNames(fields.values())}.`)

  const time = cell('timestamp')
  const atMs = unit === 'date' ? dateIn(time, where) : timeIn(time, where, unit) * (unit === 'ms' ? 1 : 1000)
  const inputTokens = tokensIn(cell(input), where)
  const maxTokens = tokensIn(cell(output), where)
  if (maxTokens === 0) return { skip: 'the call failed, with no output tokens' }
  if (inputTokens === 0) return { skip: 'the call has no input tokens' }
  if (Number(fields.get('numimages')?.value) > 0) return { skip: 'the call has images' }
  const blocks = blocksIn(fields, where, inputTokens, definition)
  return blocks ? { atMs, inputTokens, maxTokens, blocks } : { atMs, inputTokens, maxTokens }
}
