import { fail } from '../support/errors.ts'
import { asText, isObject, type JsonObject, parseJson } from '../support/json.ts'
import { quote } from '../support/text.ts'
import { describeValue } from '../support/validate.ts'
import type { Row } from '../workload/row.ts'
import { type Cell, isEmpty, refuseCell } from './cells.ts'
import { hasSpeaker, IS_EMPTY, NO_USER, requestOf, speakerOf, textOfTurn } from './chat.ts'
import { COLUMNS, type Fields, fieldsOf, listNames, named, normaliseName } from './columns.ts'
import type { Skip } from './item.ts'
import { settingsIn } from './row-settings.ts'
import { TRACES, traceFormatOf } from './trace-formats.ts'

/** The rows of one item, and the dataset format that the item reveals, if any. */
interface ItemRows {
  rows: Row[] | Skip
  shape?: 'sharegpt' | 'openai-batch' | 'messages'
}

const LISTS = ['messages', 'conversations', 'turns', 'texts']
const CONVERSATIONS = ['conversations', 'conversation', 'turns']

function textColumn(fields: Fields, where: string, column: string | undefined) {
  const usual = named(fields, column === undefined ? COLUMNS.text : [normaliseName(column)])
  const found = usual.length === 0 && column === undefined ? named(fields, COLUMNS.lastResort) : usual
  const chosen = found.length === 1 ? found[0] : found.find(({ name }) => name === column)
  if (chosen) return chosen
  if (found.length > 1)
    fail(`${where} has several columns that could be the prompt: ${listNames(found)}. Choose one with "column".`)

  const trace = traceFormatOf(fields)
  if (trace)
    fail(`${where} has lengths and no text, so this is a trace (${TRACES[trace].title}). Read it with trace().`)
  const has = `It has ${listNames(fields.values())}`
  if (column !== undefined) fail(`${where} has no column ${quote(column)}. ${has}.`)
  return fail(
    `${where} has no column such as "prompt", "text" or "messages". ${has}. Choose one with "column", or set "format" to "text" if each line is a prompt.`,
  )
}

/** Gives one row for each user turn. The file's answers are dropped, since the server's own answers replace them. */
function conversationOf(turns: unknown[], where: string): Row[] | Skip {
  const rows: Row[] = []
  let system: string | undefined
  for (const [i, turn] of turns.entries()) {
    const place = `${where}, turn ${i + 1}`
    if (!hasSpeaker(turn)) {
      const { rows: inner } = readItem(turn, place, undefined)
      if ('skip' in inner) return inner
      rows.push(...inner)
      continue
    }
    const speaker = speakerOf(turn)
    if (typeof speaker !== 'string') return speaker
    if (speaker !== 'user' && speaker !== 'system') continue
    const text = textOfTurn(turn, place)
    if (typeof text !== 'string') return text
    if (speaker === 'system') system ??= isEmpty(text) ? undefined : text
    else if (isEmpty(text)) return { skip: `turn ${i + 1} is empty` }
    else rows.push({ prompt: text })
  }
  if (rows.length === 0) return NO_USER
  return system === undefined ? rows : rows.map((row) => ({ system, ...row }))
}

function readList(list: unknown[], name: string, where: string): ItemRows {
  const spoken = list.find(hasSpeaker)
  if (CONVERSATIONS.includes(normaliseName(name)) || (spoken && 'from' in spoken))
    return { rows: conversationOf(list, where), shape: spoken && 'sharegpt' }
  if (spoken || normaliseName(name) === 'messages') {
    const request = requestOf(list, where)
    return { rows: 'skip' in request ? request : [request], shape: 'messages' }
  }
  if (!list.every((text) => typeof text === 'string')) refuseCell({ name, value: list }, where, 'text or messages')
  if (list.length > 1) return { rows: { skip: `${quote(name)} has several texts for one request` } }
  return readItem(list[0], where, undefined)
}

function readText(cell: Cell, where: string): ItemRows {
  const { name, value } = cell
  if (isEmpty(value)) return { rows: IS_EMPTY }
  if (Array.isArray(value)) return readList(value, name, where)
  if (typeof value !== 'string') return refuseCell(cell, where, 'text')
  // A CSV or TSV file stores a list as JSON inside a cell.
  const isList = LISTS.includes(normaliseName(name)) || /^\s*\[\s*\{\s*["'](role|from|content)["']/.test(value)
  if (!isList) return { rows: [{ prompt: value }] }
  const list = parseJson(value)
  return Array.isArray(list) ? readText({ name, value: list }, where) : refuseCell(cell, where, 'a list in JSON')
}

function readBatchLine({ url, body }: JsonObject, where: string, column: string | undefined): ItemRows {
  const shape = 'openai-batch'
  if (!isObject(body)) return refuseCell({ name: 'body', value: body }, where, 'a request')
  const route = asText(url)
  if (route && !/(completions|responses)\/?$/.test(route))
    return { rows: { skip: `its route, ${quote(route)}, generates no text` }, shape }
  // In the Responses API, `instructions` is the system prompt and `text` is an output setting.
  const { instructions, text: _format, audio: _voice, ...request } = body
  return { rows: readItem({ system: instructions, ...request }, where, column).rows, shape }
}

export const isBatchLine = (value: JsonObject): boolean =>
  'body' in value && ('custom_id' in value || ('method' in value && 'url' in value))

/** The requests in one item of a dataset. */
export function readItem(value: unknown, where: string, column: string | undefined): ItemRows {
  if (typeof value === 'string') return { rows: isEmpty(value) ? IS_EMPTY : [{ prompt: value }] }
  if (Array.isArray(value) && value.some(hasSpeaker)) return readList(value, 'messages', where)
  if (!isObject(value))
    return fail(`${where} must be an object or a string, not ${describeValue(value)}. Mend or remove it.`)
  if (isBatchLine(value)) return readBatchLine(value, where, column)
  if (column === undefined && 'role' in value && 'content' in value)
    fail(
      `${where} is one message of a chat, and not a request. Put each chat in { "messages": [...] }, or set "column" to "content" to send each message alone.`,
    )

  const fields = fieldsOf(value)
  const text = textColumn(fields, where, column)
  const { rows, shape } = readText(text, where)
  if ('skip' in rows) return { rows, shape }
  fields.delete(normaliseName(text.name))
  // In scraped chats, a timestamp says when the chat happened. It is not a schedule for sending it.
  if (shape === 'sharegpt') fields.delete('timestamp')
  const settings = settingsIn(fields, where)
  if ('skip' in settings) return { rows: settings, shape }

  const { atMs, session, ...common } = settings
  const merged = rows.map((row, i) => ({ ...common, ...(i === 0 && atMs !== undefined && { atMs }), ...row }))
  // A list of messages already includes its history, so it does not join a session.
  if (session === undefined || shape === 'messages') return { rows: merged, shape }
  return { rows: merged.map((row) => ({ ...row, session })), shape }
}
