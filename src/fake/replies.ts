// Chooses the content of an answer: a scripted reply, JSON that fits the request's schema, or filler text.

import type { Dialect, Prompt } from '../protocol/dialect.ts'
import { type AnswerConstraints, readAnswerConstraints } from '../protocol/fake-answers/answer-constraints.ts'
import { fitSchema } from '../protocol/fake-answers/fit-schema.ts'
import type { FakeRequest, ScriptedOutput } from '../protocol/fake-answers/script.ts'
import { isSameModel } from '../protocol/model-name.ts'
import { DESCRIPTIVE, splitPrompt } from '../protocol/prompt/prompt-text.ts'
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
const BRIEF_TOKENS = 12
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

const contains = (text: string, wanted: string | RegExp = '') =>
  typeof wanted === 'string' ? text.includes(wanted) : text.search(wanted) >= 0

function findReply(replies: readonly Reply[], model: string, prompt: Prompt, { tools }: AnswerConstraints) {
  if (replies.length === 0) return undefined
  const lastMessage = listTexts([prompt[1]].flat().at(-1)).join('\n')
  const { system } = splitPrompt(prompt)
  return replies.find(
    ({ when = {} }) =>
      contains(lastMessage, when.includes) &&
      contains(system, when.system) &&
      (when.model === undefined || isSameModel(when.model, model)) &&
      (when.tool === undefined || tools.has(when.tool)),
  )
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
function applyForcedTool(reply: Reply | undefined, { forced }: AnswerConstraints): Reply {
  if (!forced || (reply && !isObject(reply.json))) return reply ?? {}
  return { toolCalls: [{ name: forced, arguments: reply && asObject(reply.json) }] }
}

/** The output limit only truncates plain text, since an app could not use half of a JSON value. */
export function chooseContent(
  replies: readonly Reply[],
  dialect: Dialect,
  { model, body }: FakeRequest,
  isBrief: boolean,
): AnswerContent {
  const given = Math.floor(dialect.settings(body).maxTokens ?? 0)
  const cap = given || Infinity
  const length = isBrief ? Math.min(cap, BRIEF_TOKENS) : given || DEFAULT_TOKENS
  const wanted = readAnswerConstraints(body)
  const { text, json, toolCalls } = applyForcedTool(findReply(replies, model, dialect.prompt(body), wanted), wanted)
  if (toolCalls) return { tokens: [...split(text ?? ''), ...callTools(toolCalls, wanted, body, cap)], isCut: false }
  if (json !== undefined) return { tokens: split(JSON.stringify(json), cap), isCut: false }
  if (text !== undefined) return { tokens: split(text).slice(0, cap), isCut: split(text).length > cap }
  if (!wanted.schema) return { tokens: listFiller(length), isCut: isBrief ? cap < BRIEF_TOKENS : given > 0 }
  // Pad with spaces to the length of a filler answer, so that both take the same time.
  const fitted = split(JSON.stringify(fitSchema(wanted.schema)), length)
  return { tokens: listFiller(length).map((_, i) => fitted[i] ?? { text: ' ' }), isCut: false }
}
