// Chooses the content of an answer: a scripted reply, JSON that fits the request's schema, or filler text.

import type { Dialect } from '../protocol/dialect.ts'
import { type AnswerConstraints, readAnswerConstraints } from '../protocol/fake-answers/answer-constraints.ts'
import { fitSchema } from '../protocol/fake-answers/fit-schema.ts'
import type { FakeRequest, ScriptedOutput } from '../protocol/fake-answers/script.ts'
import { isSameModel } from '../protocol/model-name.ts'
import { DESCRIPTIVE } from '../protocol/prompt/prompt-text.ts'
import { asObject, isObject, shortHash } from '../support/json.ts'
import type { Reply } from './options.ts'

type Token = Pick<ScriptedOutput, 'text' | 'tool'>

export interface AnswerContent {
  tokens: Token[]
  /** Whether the request's output limit cut the answer short. */
  isCut: boolean
}

const WORDS = 'This answer comes from the fake daemon and means nothing at all.'.split(' ')
const DEFAULT_TOKENS = 128
/** More tokens than any model writes. A larger count would only exhaust the memory. */
const MOST_TOKENS = 200_000

export const listFiller = (length: number): Token[] =>
  Array.from({ length: Math.min(length, MOST_TOKENS) }, (_, i) => ({ text: `${WORDS[i % WORDS.length]} ` }))

/** Fields that hold a role, a name or an id, and so are not part of a message's text. */
const LABELS = [...DESCRIPTIVE, 'name', 'tool_name', 'tool_call_id', 'tool_use_id']

function listTexts(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  if (Array.isArray(value)) return value.flatMap(listTexts)
  return Object.entries(asObject(value)).flatMap(([key, inner]) => {
    // Gemini sends a tool's result as a value. The other APIs send it as JSON text.
    if (key === 'response') return JSON.stringify(inner)
    return LABELS.includes(key) ? [] : listTexts(inner)
  })
}

function matches({ when: { model, includes = '' } = {} }: Reply, asked: string, lastMessage: string): boolean {
  const isIncluded = typeof includes === 'string' ? lastMessage.includes(includes) : lastMessage.search(includes) >= 0
  return isIncluded && (model === undefined || isSameModel(model, asked))
}

/** Splits text into pieces of about one token. The pieces are longer if there would be more than `most` of them. */
function split(text: string, most = Infinity): Token[] {
  const letters = [...text]
  const size = Math.max(4, Math.ceil(letters.length / Math.max(1, most)))
  return Array.from({ length: Math.ceil(letters.length / size) }, (_, i) => ({
    text: letters.slice(i * size, (i + 1) * size).join(''),
  }))
}

function callTools(
  calls: NonNullable<Reply['toolCalls']>,
  { tools }: AnswerConstraints,
  body: unknown,
  cap: number,
): Token[] {
  return calls.flatMap(({ name, arguments: given = asObject(fitSchema(tools.get(name))) }, i) => {
    const tool = { id: `call_${shortHash([body, i])}`, name }
    const text = typeof given === 'string' ? given : JSON.stringify(given)
    return split(text, Math.floor(cap / calls.length)).map((token) => ({ ...token, tool }))
  })
}

/** Some clients ask for JSON by forcing a tool call, so a JSON reply then becomes that tool's arguments. */
function chooseReply(replies: readonly Reply[], { forced }: AnswerConstraints, model: string, input: unknown): Reply {
  const lastMessage = listTexts([input].flat().at(-1)).join('\n')
  const reply = replies.find((one) => matches(one, model, lastMessage))
  if (!forced || (reply && !isObject(reply.json))) return reply ?? {}
  return { toolCalls: [{ name: forced, arguments: reply && asObject(reply.json) }] }
}

/** The output limit only truncates plain text, since an app could not use half of a JSON value. */
export function chooseContent(
  replies: readonly Reply[],
  dialect: Dialect,
  { model, body }: FakeRequest,
): AnswerContent {
  const given = Math.floor(dialect.settings(body).maxTokens ?? 0)
  const [cap, length] = [given || Infinity, given || DEFAULT_TOKENS]
  const wanted = readAnswerConstraints(body)
  const { text, json, toolCalls } = chooseReply(replies, wanted, model, dialect.prompt(body)[1])
  if (toolCalls) return { tokens: [...split(text ?? ''), ...callTools(toolCalls, wanted, body, cap)], isCut: false }
  if (json !== undefined) return { tokens: split(JSON.stringify(json), cap), isCut: false }
  if (text !== undefined) return { tokens: split(text).slice(0, cap), isCut: split(text).length > cap }
  if (!wanted.schema) return { tokens: listFiller(length), isCut: true }
  // Pad with spaces to the length of a filler answer, so that both take the same time.
  const fitted = split(JSON.stringify(fitSchema(wanted.schema)), length)
  return { tokens: listFiller(length).map((_, i) => fitted[i] ?? { text: ' ' }), isCut: false }
}
