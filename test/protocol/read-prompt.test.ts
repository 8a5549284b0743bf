import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { findCacheRules } from '../../src/protocol/costs/cache-rules.ts'
import { estimateTextTokens } from '../../src/protocol/costs/estimate-tokens.ts'
import { readPrompt, sumTokens } from '../../src/protocol/costs/read-prompt.ts'
import { readCostSettings } from '../../src/protocol/costs/settings.ts'
import { DIALECTS, findDialect } from '../../src/protocol/dialects/index.ts'
import { fuzzing } from '../support/fuzz.ts'
import { APIS, assistant, MARKER, png, promptOf, text, tool, user, words } from '../support/requests.ts'

const read = (path, body) => readPrompt(findDialect(path), 'm', body)
const partsOf = ({ blocks }) => blocks.filter(({ tokens }) => tokens > 0).map(({ label }) => label)

test.each(Object.keys(APIS))('%s gives the same blocks as every other API', (api) => {
  const given = { system: words(2000), tools: [tool('find')], messages: [user('Why?'), assistant('So.'), user('And?')] }
  const prompt = promptOf(api, given)
  expect(partsOf(prompt)).toEqual(['tool find', 'the system prompt', 'message 1', 'message 2', 'message 3'])
  expect(sumTokens(prompt, 'system', 'messages')).toBe(sumTokens(promptOf('chat', given), 'system', 'messages'))
})

describe('all that the model reads is counted', () => {
  const ROWS = Array.from({ length: 200 }, (_, id) => ({ id, type: 'order', status: 'sent' }))
  const JSON_ROWS = JSON.stringify(ROWS)
  const SCHEMA = { type: 'object', default: ROWS }

  test.each([
    ['chat', 'a tool result', { messages: [{ role: 'tool', tool_call_id: 'a', content: JSON_ROWS }] }],
    [
      'chat',
      'tool arguments',
      { messages: [{ role: 'assistant', tool_calls: [{ function: { arguments: JSON_ROWS } }] }] },
    ],
    ['chat', 'a schema', { response_format: { type: 'json_schema', json_schema: { schema: SCHEMA } } }],
    ['chat', 'legacy functions', { functions: [{ name: 'f', parameters: SCHEMA }] }],
    ['messages', 'a tool result', { messages: [user([{ type: 'tool_result', content: [text(JSON_ROWS)] }])] }],
    ['messages', 'tool arguments', { messages: [assistant([{ type: 'tool_use', input: { rows: ROWS } }])] }],
    [
      'messages',
      'a text document',
      { messages: [user([{ type: 'document', source: { type: 'text', data: JSON_ROWS } }])] },
    ],
    ['messages', 'a schema', { output_config: { format: { type: 'json_schema', schema: SCHEMA } } }],
    ['responses', 'a tool result', { messages: [{ type: 'function_call_output', call_id: 'a', output: JSON_ROWS }] }],
    ['responses', "a stored prompt's variables", { prompt: { id: 'pmpt_1', variables: { rows: JSON_ROWS } } }],
    ['responses', 'a schema', { text: { format: { type: 'json_schema', schema: SCHEMA } } }],
    [
      'gemini',
      'a tool result',
      { messages: [user([{ functionResponse: { name: 'f', response: { output: ROWS } } }])] },
    ],
    ['gemini', 'a schema', { generation_config: { response_schema: SCHEMA } }],
    [
      'ollama',
      'tool arguments',
      { messages: [{ role: 'assistant', tool_calls: [{ function: { arguments: { ROWS } } }] }] },
    ],
    ['ollama', 'a schema', { format: SCHEMA }],
  ])('%s: %s', (api, _what, given) => {
    expect(promptOf(api, given).tokens / estimateTextTokens(JSON_ROWS)).toBeCloseTo(1, 1)
  })

  test('token ids count as one token each', () => {
    expect(read('/v1/embeddings', { input: [5, 6, 7] }).tokens).toBe(3)
    expect(read('/v1/embeddings', { input: [[5, 6], [7]] }).tokens).toBe(3)
    const generate = (context) => read('/api/generate', { prompt: 'Why?', context }).tokens
    expect(generate([1, 2, 3, 4]) - generate(undefined)).toBe(4)
  })
})

test('what the model does not read is left out', () => {
  const plain = promptOf('messages', { messages: [assistant([{ type: 'thinking', thinking: 'Hm.' }])] })
  const thought = { type: 'thinking', thinking: 'Hm.', signature: 'A'.repeat(5000) }
  const deferred = [{ ...tool('later'), defer_loading: true }]
  expect(promptOf('messages', { messages: [assistant([thought])], tools: deferred }).tokens).toBe(plain.tokens)
  const namespace = { type: 'namespace', name: 'crm', tools: [tool('now'), ...deferred] }
  expect(partsOf(promptOf('responses', { hostedTools: [namespace] }))).toEqual(['tool crm', 'tool now', 'message 1'])
})

test('batching embeddings changes no total', () => {
  const texts = ['a', 'b', 'c'].map((seed) => words(100, seed))
  const each = texts.map((input) => read('/v1/embeddings', { input }).tokens)
  expect(read('/v1/embeddings', { input: texts }).tokens).toBe(each[0] + each[1] + each[2])
})

describe('an image', () => {
  const url = (data) => `data:image/png;base64,${data}`
  const WRITERS = {
    chat: (data, detail) => user([{ type: 'image_url', image_url: { url: url(data), detail } }]),
    responses: (data, detail) => user([{ type: 'input_image', image_url: url(data), detail }]),
    messages: (data) => user([{ type: 'tool_result', content: [{ type: 'image', source: { type: 'base64', data } }] }]),
    gemini: (data, level) => user([{ inlineData: { mimeType: 'image/png', data }, mediaResolution: { level } }]),
    ollama: (data) => ({ role: 'user', images: [data] }),
  }

  test.each([
    ['chat', 1024, 1024, 'high', 765],
    ['chat', 2048, 4096, undefined, 1105],
    ['chat', 4096, 4096, 'low', 85],
    ['responses', 512, 512, 'auto', 255],
    ['responses', 2048, 2048, 'original', 4096],
    ['messages', 1000, 750, undefined, 1000],
    ['messages', 4000, 4000, undefined, 1534],
    ['gemini', 300, 300, undefined, 258],
    ['gemini', 1536, 768, undefined, 516],
    ['gemini', 1536, 768, 'MEDIA_RESOLUTION_LOW', 64],
    ['ollama', 512, 512, undefined, 255],
  ])('%s: %i × %i at detail %s is %i tokens, whatever its bytes', (api, width, height, detail, tokens) => {
    for (const bytes of [100, 300_000])
      expect(promptOf(api, { messages: [WRITERS[api](png(width, height, bytes), detail)] }).tokens).toBe(tokens)
  })

  test.each([
    [{ type: 'image_url', image_url: { url: 'https://example.test/cat.png' } }, 765],
    [{ type: 'image_url', image_url: { url: url('not an image') } }, 765],
    [{ type: 'input_audio', input_audio: { data: 'A'.repeat(90_000), format: 'wav' } }, 1000],
    [{ type: 'file', file: { file_data: 'A'.repeat(90_000) } }, 1000],
    [{ type: 'input_file', filename: 'a.pdf', file_data: 'A'.repeat(90_000) }, 1000],
    [{ type: 'file', file: { file_data: 'A'.repeat(400_000) } }, 3000],
    [{ inlineData: { mimeType: 'audio/wav', data: 'A'.repeat(4_000_000) } }, 6000],
    [{ inlineData: { mimeType: 'text/csv', data: 'A'.repeat(1600) } }, 300],
    [{ type: 'video_url', video_url: { url: 'A'.repeat(90_000) } }, 1000],
  ])('with no readable size, or another attachment, has a rough count (%#)', (part, tokens) => {
    expect(promptOf(part.type ? 'chat' : 'gemini', { messages: [user([part])] }).tokens).toBe(tokens)
  })
})

test.each([
  ['claude-haiku-4-5-20251001', 'anthropic', 'breakpoints', 4096],
  ['anthropic/claude-opus-4.7', 'anthropic', 'breakpoints', 2048],
  ['us.anthropic.claude-sonnet-4-5-v1:0', 'anthropic', 'breakpoints', 1024],
  ['claude-sonnet-5', 'anthropic', 'breakpoints', 1024],
  ['claude-sonnet-5-5', 'anthropic', 'breakpoints', 512],
  ['openai/o3-mini', 'openai', 'prefix', 1024],
  ['ft:gpt-4o-mini:acme', 'openai', 'prefix', 1024],
  ['gpt-5.6-luna', 'openai', 'breakpoints', 1024],
  ['gemini-2.5-pro', 'gemini', 'prefix', 2048],
  ['gpt-oss-20b', 'local', 'prefix', 0],
  [null, 'local', 'prefix', 0],
])('%s has the cache rules of %s', (model, family, mode, minTokens) => {
  expect(findCacheRules(findDialect('/chat/completions'), model)).toMatchObject({ family, mode, minTokens })
})

test('a marker is not part of the prompt', () => {
  const texts = (more) =>
    promptOf('messages', { system: [text('Hi', more)], tools: [{ ...tool('a'), ...more }] }).blocks
  expect(texts(MARKER).map((block) => block.text)).toEqual(texts({}).map((block) => block.text))
})

test('no request is too odd to read', () => {
  const fields = 'messages input contents system tools prompt images options plugins tool_choice keep_alive thinking'
  const keys = 'type role content parts text source image_url detail name function cache_control ttl id'
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, 1, true, '', 'image', 'system', 'web_search', 'constructor'),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom(...keys.split(' ')), tie('value'), { maxKeys: 4 }),
    ),
  }))
  const bodies = fc.dictionary(fc.constantFrom(...fields.split(' ')), value)
  const models = fc.constantFrom('claude-opus-5', 'gpt-5.6', null)
  const isReadable = fc.property(fc.constantFrom(...DIALECTS), models, bodies, (dialect, model, given) => {
    const body = JSON.parse(JSON.stringify(given))
    readCostSettings(model, body)
    return Number.isInteger(readPrompt(dialect, model, body).tokens)
  })
  fc.assert(isReadable, fuzzing(1000))
})
