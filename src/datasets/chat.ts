import type { Message } from '../protocol/dialect.ts'
import { fail } from '../support/errors.ts'
import { asObject, isObject, type JsonObject } from '../support/json.ts'
import { quote } from '../support/text.ts'
import { describeValue } from '../support/validate.ts'
import { isEmpty } from './cells.ts'
import type { Skip } from './item.ts'

export const HAS_MEDIA: Skip = { skip: 'it has images or other media' }
export const IS_EMPTY: Skip = { skip: 'its text is empty' }
export const NO_USER: Skip = { skip: 'it has no user turn' }

/** Whether this turn names its speaker, as ShareGPT's and OpenAI's do. */
export const hasSpeaker = (turn: unknown): turn is JsonObject => isObject(turn) && ('from' in turn || 'role' in turn)

const SPEAKERS = {
  user: ['human', 'user'],
  system: ['system', 'developer'],
  answer: ['gpt', 'assistant', 'chatgpt', 'bing', 'bard', 'bot', 'ai', 'model'],
  tool: ['tool', 'function', 'function_call', 'function_response', 'tool_call', 'tool_response', 'observation'],
}

/** A conversation with an unknown speaker is skipped, because that speaker might be the user. */
export function speakerOf(turn: JsonObject): string | Skip {
  const role = String(turn.from ?? turn.role)
  const [speaker] = Object.entries(SPEAKERS).find(([, roles]) => roles.includes(role.trim().toLowerCase())) ?? []
  return speaker ?? { skip: `its speaker ${quote(role)} is not known, as "human" and "gpt" are` }
}

const hasMedia = (content: unknown) =>
  Array.isArray(content) && content.some((part) => /image|audio|video|file|document/.test(`${asObject(part).type}`))

/** The text of a turn, whose content is a string or a list of parts. */
export function textOfTurn(turn: JsonObject, where: string): string | Skip {
  const key = ['value', 'content', 'text'].find((name) => name in turn)
  if (!key) return fail(`${where} has no "value" or "content". Mend or remove it.`)
  const content = turn[key] ?? ''
  if (typeof content === 'string') return content
  if (hasMedia(content)) return HAS_MEDIA
  const texts = Array.isArray(content) ? content.map((part) => asObject(part).text ?? part) : [content]
  if (texts.every((text) => typeof text === 'string')) return texts.join('\n')
  return fail(`${where} must hold text, not ${describeValue(content)}. Mend or remove it.`)
}

/** Turns a chat into one request. Trailing assistant messages are removed, since the server is to write the answer. */
export function requestOf(list: unknown[], where: string): { messages: Message[] } | Skip {
  const messages = list.map((message, i) => {
    if (isObject(message) && typeof message.role === 'string') return { ...message, role: message.role }
    return fail(`${where}, message ${i + 1} must be an object with a "role" and a "content". Mend or remove it.`)
  }) as (Message & JsonObject)[]
  while (messages.at(-1)?.role === 'assistant') messages.pop()
  if (messages.some(({ content, images }) => hasMedia(content) || !isEmpty(images))) return HAS_MEDIA
  const asked = messages.filter(({ role }) => role === 'user')
  if (asked.length === 0) return NO_USER
  for (const message of asked) {
    const place = `${where}, message ${messages.indexOf(message) + 1}`
    if (!('content' in message)) fail(`${place} has no "content". Mend or remove it.`)
    if (!Array.isArray(message.content)) textOfTurn(message, place)
  }
  return asked.every(({ content }) => isEmpty(content)) ? IS_EMPTY : { messages }
}
