import { fail } from '../support/errors.ts'
import { withoutUndefined } from '../support/json.ts'
import { quote } from '../support/text.ts'
import type { Row } from '../workload/row.ts'
import { type Cell, dateIn, isEmpty, looksLikeDate, refuseCell, timeIn, tokensIn } from './cells.ts'
import { HAS_MEDIA } from './chat.ts'
import { COLUMNS, type Fields, listNames, named } from './columns.ts'
import type { Skip } from './item.ts'

const given = (fields: Fields, names: string[]) => named(fields, names).filter(({ value }) => !isEmpty(value))

function only(fields: Fields, names: string[], where: string): Cell | undefined {
  const cells = given(fields, names)
  if (cells.some(({ value }) => value !== cells[0]?.value))
    fail(`${where} has ${listNames(cells)}, which mean the same but differ. Keep one of them.`)
  return cells[0]
}

function labelIn(cell: Cell, where: string): string {
  if (typeof cell.value === 'object') refuseCell(cell, where, 'a string or a number')
  return String(cell.value).trim()
}

function msIn(cell: Cell, where: string): number {
  if (looksLikeDate(cell)) return dateIn(cell, where)
  const ms = timeIn(cell, where, 'ms')
  // Read as ms, these would be sent a thousand times too fast.
  if (ms > 1e9 && ms < 1e10)
    fail(`${where}: ${quote(cell.name)} is ${ms}, which looks like Unix time in seconds. Give it in ms, or remove it.`)
  return ms
}

/** Reads a row's settings: its system prompt, output limit, time, session and tag. */
export function settingsIn(fields: Fields, where: string): Row | Skip {
  if (given(fields, COLUMNS.media).length > 0) return HAS_MEDIA
  const length = only(fields, COLUMNS.maxTokens, where)
  const system = only(fields, COLUMNS.system, where)
  const time = only(fields, COLUMNS.time, where)
  const session = only(fields, COLUMNS.session, where)
  const tag = given(fields, ['tag'])[0] ?? given(fields, COLUMNS.tag)[0]

  const maxTokens = length && tokensIn(length, where)
  if (maxTokens === 0) return { skip: 'its output length is 0' }
  return withoutUndefined({
    system: system && (typeof system.value === 'string' ? system.value : refuseCell(system, where, 'text')),
    maxTokens,
    atMs: time && msIn(time, where),
    session: session && `session ${labelIn(session, where)}`,
    tag: tag && (Array.isArray(tag.value) ? tag.value.join(', ') : labelIn(tag, where)),
  })
}
