// Made-up requests in every dialect, for tests of what a prompt costs.

import { readPrompt } from '../../src/protocol/costs/read-prompt.ts'
import { findDialect } from '../../src/protocol/dialects/index.ts'
import { seeded } from '../../src/support/random.ts'

const WORDS = 'garden river stone window winter morning letter market bridge candle forest kitchen harbour'.split(' ')

/** About `bytes` of words, the same for the same seed. */
export function words(bytes, seed = '') {
  const random = seeded([...String(seed)].reduce((sum, letter) => (sum * 33 + letter.charCodeAt(0)) % 1e9, 5))
  let text = ''
  while (text.length < bytes) text += `${WORDS[Math.floor(random() * WORDS.length)]} `
  return `${text.trim()}.`
}

/** The header of a PNG of this size, padded to `bytes`, as base64. */
export function png(width, height, bytes = 100) {
  const file = Buffer.alloc(bytes)
  file.write('89504e470d0a1a0a0000000d49484452', 'hex')
  file.writeUInt32BE(width, 16)
  file.writeUInt32BE(height, 20)
  return file.toString('base64')
}

export const user = (content) => ({ role: 'user', content })
export const assistant = (content) => ({ role: 'assistant', content })
export const text = (value, more = {}) => ({ type: 'text', text: value, ...more })
export const MARKER = { cache_control: { type: 'ephemeral' } }

export const tool = (name) => ({
  name,
  description: words(300, name),
  parameters: { type: 'object', properties: { id: { type: 'string' } } },
})

const chatBody = ({ system, messages, tools }) => ({
  messages: [...(system ? [{ role: 'system', content: system }] : []), ...messages],
  tools: tools?.map((one) => ({ type: 'function', function: one })),
})

const asGeminiContent = ({ role, content }) => ({
  role: role === 'assistant' ? 'model' : role,
  parts: typeof content === 'string' ? [{ text: content }] : content,
})

/** For each API: its path, a model, and how it writes a system prompt, messages and tools. */
export const APIS = {
  chat: { path: '/v1/chat/completions', model: 'gpt-5', write: chatBody },
  ollama: { path: '/api/chat', model: 'qwen3:8b', write: (prompt) => ({ ...chatBody(prompt), stream: false }) },
  responses: {
    path: '/v1/responses',
    model: 'gpt-5',
    write: ({ system, messages, tools }) => ({
      instructions: system,
      input: messages,
      tools: tools?.map((one) => ({ type: 'function', ...one })),
    }),
  },
  messages: {
    path: '/v1/messages',
    model: 'claude-sonnet-4-6',
    write: ({ system, messages, tools }) => ({
      system,
      messages,
      max_tokens: 500,
      tools: tools?.map(({ parameters, ...one }) => ({ ...one, input_schema: parameters })),
    }),
  },
  gemini: {
    path: '/v1beta/models/MODEL:generateContent',
    model: 'gemini-2.5-flash',
    write: ({ system, messages, tools }) => ({
      systemInstruction: system && { parts: [{ text: system }] },
      contents: messages.map(asGeminiContent),
      tools: tools && [{ functionDeclarations: tools }],
    }),
  },
}

/** Any other fields are added to the body as they are, and `hostedTools` to its tools. */
export function request(
  api,
  { system, messages = [user('Why?')], tools, hostedTools, model = APIS[api].model, ...more },
) {
  const { path, write } = APIS[api]
  const body = { ...(api !== 'gemini' && { model }), ...write({ system, messages, tools }), ...more }
  if (hostedTools) body.tools = [...(body.tools ?? []), ...hostedTools]
  return { path: path.replace('MODEL', model), model, body: JSON.parse(JSON.stringify(body)) }
}

export function promptOf(api, given) {
  const { path, model, body } = request(api, given)
  return readPrompt(findDialect(path), model, body)
}
