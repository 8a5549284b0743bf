import { setupServer } from 'msw/node'
import { Ollama } from 'ollama'
import OpenAI from 'openai'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { handlers } from '../../src/fake/msw.ts'
import { benchmark, fakeDaemon, observe } from '../../src/index.ts'
import { PROVIDER_NAMES } from '../../src/protocol/provider-names.ts'
import { data, scratchFile } from '../support/files.ts'
import { CLI, cli, start } from '../support/process.ts'
import { failure } from '../support/results.ts'
import { AGENT_REPLIES, FOUND, ORDER, SDKS } from '../support/sdks.ts'
import { ASK, closedPort, fake } from '../support/servers.ts'

async function throughMsw(options) {
  const server = setupServer(...handlers({ speed: Infinity, ...options }))
  server.listen({ onUnhandledRequest: 'error' })
  onTestFinished(() => server.close())
  return closedPort()
}

const post = (url, body) => fetch(url, { method: 'POST', body: JSON.stringify(body) }).then((answer) => answer.json())

async function chat(url, said, more = {}) {
  const messages = [said].flat().map((content) => (typeof content === 'string' ? { role: 'user', content } : content))
  return (await post(`${url}/v1/chat/completions`, { model: 'm', messages, ...more })).choices[0]
}

const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0)

describe.each([
  ['on its port', fake],
  ['through handlers()', throughMsw],
])('%s', (_way, begin) => {
  test.each(SDKS)('%s runs its agent loop, and gets scripted and made-up JSON', async (_name, { agent, json }) => {
    const url = await begin({ replies: AGENT_REPLIES })
    const lookedUp = []
    const execute = (order) => lookedUp.push(order) && 'shipped'
    let said
    const { runs, errors } = await observe(async () => (said = await agent(url, 'Where is it?', execute)), {
      runs: 1,
      warmup: 0,
    })
    expect([said, runs[0].calls, errors]).toEqual(['Your parcel left Zanzibar.', 2, []])
    expect(lookedUp).toEqual([FOUND, { ...FOUND, order: 4712 }])
    expect(await json(url, 'Extract it.')).toEqual(FOUND)
    expect(ORDER.parse(await json(url, 'Anything'))).toEqual({ order: 1000, speed: 'slow', note: 'x' })
  })

  test('a text has one embedding in every dialect, near those of texts with its words', async () => {
    const url = await begin({ replies: [] })
    const input = ['reset your password', 'I forgot my password', 'delivery is free', '?']
    const { embeddings } = await new Ollama({ host: url }).embed({ model: 'e', input })
    const [asked, near, far, wordless] = embeddings
    expect(dot(asked, near)).toBeGreaterThan(dot(asked, far))
    expect([dot(asked, asked), dot(wordless, wordless)]).toEqual([expect.closeTo(1), expect.closeTo(1)])

    const content = { parts: [{ text: input[0] }] }
    const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k' })
    expect([
      (await openai.embeddings.create({ model: 'e', input })).data[0].embedding,
      (await post(`${url}/api/embeddings`, { model: 'e', prompt: input[0] })).embedding,
      (await post(`${url}/v1beta/models/e:embedContent`, { content })).embedding.values,
      (await post(`${url}/v1beta/models/e:batchEmbedContents`, { requests: [{ content }] })).embeddings[0].values,
    ]).toEqual(Array(4).fill(asked.map((value) => expect.closeTo(value, 6))))
    expect((await openai.embeddings.create({ model: 'e', input, dimensions: 8 })).data[3].embedding).toHaveLength(8)
    const { results } = await post(`${url}/v1/rerank`, { query: input[0], documents: [input[2], input[1]] })
    expect(results.map(({ index }) => index)).toEqual([1, 0])
  })
})

test('the first reply that matches answers, by the model and by the last message alone', async () => {
  const url = await fake({
    replies: [
      { when: { model: 'big', includes: 'refund' }, text: 'both' },
      { when: { includes: /REFUND/gi }, text: 'text' },
      { when: { model: 'big:latest' }, text: 'model' },
    ],
  })
  const say = async (model, said) => (await chat(url, said, { model, max_tokens: 2 })).message.content
  expect([
    await say('big', 'a refund'),
    await say('m', 'a refund'),
    await say('m', 'a refund'),
    await say('big', ['a refund', 'thanks']),
    await say('m', ['a refund', 'thanks']),
  ]).toEqual(['both', 'text', 'text', 'model', 'This answer '])
})

test("a tool's name is no part of what its result says", async () => {
  const replies = [{ when: { includes: 'weather' }, toolCalls: [{ name: 'weather' }] }, { text: 'Sunny.' }]
  const url = await fake({ replies })
  const result = { role: 'tool', name: 'weather', tool_name: 'weather', content: '21' }
  expect((await chat(url, ['The weather?', result])).message.content).toBe('Sunny.')
})

describe('a tool that must be called', () => {
  const parameters = { type: 'object', properties: { city: { type: 'string', minLength: 3 } }, required: ['city'] }
  const forcing = { tools: [{ type: 'function', function: { name: 'weather', parameters } }], tool_choice: 'required' }

  test.each([
    ['what fits its schema', [], { city: 'xxx' }],
    ["a reply's JSON", [{ json: { city: 'Oslo' } }], { city: 'Oslo' }],
  ])('gets %s', async (_what, replies, expected) => {
    const { message, finish_reason } = await chat(await fake({ replies }), 'Hi', forcing)
    expect([finish_reason, message.tool_calls[0].function]).toEqual([
      'tool_calls',
      { name: 'weather', arguments: JSON.stringify(expected) },
    ])
  })
})

test('the cap cuts a text, and never JSON or a tool call', async () => {
  const replies = [...AGENT_REPLIES, { text: 'A long answer' }]
  const url = await fake({ replies })
  const [text, json, tools] = await Promise.all(
    ['Hi', 'Extract', 'Where'].map((said) => chat(url, said, { max_tokens: 2 })),
  )
  expect([text.message.content, text.finish_reason]).toEqual(['A long a', 'length'])
  expect(
    [json.message.content, tools.message.tool_calls[0].function.arguments].map((value) => JSON.parse(value)),
  ).toEqual([FOUND, FOUND])
})

test('the older completions give a reply too', async () => {
  const url = await fake({ replies: AGENT_REPLIES })
  const { choices } = await post(`${url}/v1/completions`, { model: 'm', prompt: 'Extract' })
  expect(JSON.parse(choices[0].text)).toEqual(FOUND)
})

test.each(PROVIDER_NAMES)('a tool call after a text is measured on %s', async (provider) => {
  const url = await fake({ replies: [{ text: 'Wait', toolCalls: [{ name: 't', arguments: '{"id":1}' }] }] })
  const { stats, errors } = await benchmark({ ...ASK, provider, url, runs: 1 })
  expect([errors, stats.outputTokens.median]).toEqual([[], 3])
})

test.each([
  [{ replies: { text: 'a' } }, '"replies" must be a list'],
  [{ replies: [{}] }, 'needs one of "text", "json" and "toolCalls"'],
  [{ replies: [{ text: 'a', json: 1 }] }, 'needs one of'],
  [{ replies: [{ text: 'a', when: { include: 'a' } }] }, 'Did you mean "includes"?'],
  [
    { replies: [{ toolCalls: [{ name: 't', arguments: '{' }] }] },
    '"replies.0.toolCalls.0.arguments" must be an object',
  ],
  [{ replies: [], finals: data('five-finals.jsonl') }, 'cannot go with "finals"'],
])('%j is refused', async (options, message) => expect(await failure(fakeDaemon(options))).toContain(message))

describe('serve', () => {
  test('takes replies and a profile from files, as Windows saves them', async () => {
    const replies = scratchFile(Buffer.from('\ufeff[\r\n{"text": "Grüß dich"}\r\n]\r\n', 'utf16le'))
    const flags = ['--replies', `@${replies}`, '--profile', data('profile-1.json'), '--speed', 'Infinity']
    const { child, seen } = start(process.execPath, [CLI, 'serve', ...flags])
    onTestFinished(() => void child.kill())
    const [url] = await vi.waitUntil(() => /http\S+(?=\n)/.exec(seen.stdout), 60_000)
    expect((await chat(url, 'Hi')).message.content).toBe('Grüß dich')
    expect((await benchmark({ ...ASK, url, runs: 1 })).conditions.twin).toContain('smollm2:135m')
  })

  test('takes the name of a file of replies without its @, as it does a profile', async () => {
    const { code, stderr } = await cli(['serve', '--replies', scratchFile('[{"txt": "a"}]')])
    expect([code, stderr]).toEqual([2, expect.stringContaining('Did you mean "text"?')])
  })
})

// The OpenAI Agents SDK throws on an incomplete response.
test('filler counts as cut short only if the request has a token limit', async () => {
  const url = await fake({ replies: [] })
  const status = async (more) => (await post(`${url}/v1/responses`, { model: 'm', input: 'Hi', ...more })).status
  expect([await status(), await status({ max_output_tokens: 128 })]).toEqual(['completed', 'incomplete'])
})
