// What an app reads in a replay, with its answers' text and without.
import { createOpenAI } from '@ai-sdk/openai'
import { generateText, streamText } from 'ai'
import { describe, expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { ONCE } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { event, failure } from '../support/results.ts'
import { AGENT_REPLIES, FOUND, ORDER, SDKS } from '../support/sdks.ts'
import { fake, handled, serve } from '../support/servers.ts'

/** `got` has what the app gave each time: when it was recorded, and then in each replay. */
async function record(app, keepText = false) {
  const got = []
  const options = { ...ONCE, keepText, recording: unusedPath() }
  const run = (source) => observe(async () => got.push(await app()), { ...options, source })
  const recorded = await run('record')
  return { got, recorded, replay: () => run('replay'), kept: read(options.recording) }
}

const listCodes = ({ notices }) => notices.map(({ code }) => code)

const findNeed = ({ notices }) => notices.find(({ code }) => code === 'needs-text')?.message

describe.each(SDKS)('%s', (_name, { agent, json }) => {
  test('with keepText, gets what it got', async () => {
    const url = await fake({ replies: AGENT_REPLIES })
    const app = async () => [await json(url, 'Extract it.'), await agent(url, 'Where is it?', () => 'shipped')]
    const { got, recorded, replay } = await record(app, true)
    expect(listCodes(recorded)).not.toContain('needs-text')
    expect(listCodes(await replay())).not.toContain('stand-in-text')
    expect(got).toEqual(Array(2).fill([FOUND, 'Your parcel left Zanzibar.']))
  })

  test('without it, gets JSON that fits its schema, has no word of the answer, and is said to be a stand-in', async () => {
    const url = await fake({ replies: AGENT_REPLIES })
    const { got, recorded, replay, kept } = await record(() => json(url, 'Extract it.'))
    expect(findNeed(recorded)).toMatch(/answered in JSON|called a tool/)
    const replayed = await replay()
    expect([listCodes(replayed).includes('stand-in-text'), findNeed(replayed)]).toEqual([true, undefined])
    expect(ORDER.parse(got[1])).toEqual({ order: 1000, speed: 'slow', note: 'x' })
    expect(kept).not.toMatch(/Zanz|ibar|xpre|Extract/)
  })

  test('without it, gets tool arguments that fit, and is pointed to keepText when it builds on them', async () => {
    const url = await fake({ replies: AGENT_REPLIES })
    const lookedUp = []
    const { recorded, replay, kept } = await record(() =>
      agent(url, 'Where is it?', (order) => lookedUp.push(order) && `${order.order} shipped`),
    )
    expect(findNeed(recorded)).toMatch(/called a tool.* record with keepText: true/)
    expect(await failure(replay())).toContain('record with keepText: true')
    expect(lookedUp.slice(2)).toEqual(Array(2).fill({ order: 1000, speed: 'slow', note: 'x' }))
    expect(kept).not.toMatch(/Zanz|ibar|xpre|parcel|shipped/)
  })
})

describe('an app that acts on a stand-in is pointed to keepText', () => {
  const say = (url, model, prompt = 'Hi') =>
    fetch(`${url}/api/generate`, { method: 'POST', body: JSON.stringify({ model, prompt, stream: false }) })
      .then((answer) => answer.json())
      .then(({ response }) => response)

  test.each([
    ['It left Zanzibar on Monday.', true, /^A later prompt holds the answer of "m"/],
    ['```json\n{ "team": "billing" }\n```', false, /^"m" answered in JSON/],
    ['[1] It left Zanzibar on Monday.', false, /^none$/],
  ])('while recording the answer %j, which it quotes: %s', async (text, quotes, notice) => {
    const url = await fake({ replies: [{ text }] })
    const { recorded } = await record(async () => {
      const draft = await say(url, 'm')
      await say(url, 'm', quotes ? `Shorten this: ${draft}` : 'Bye')
    })
    expect(findNeed(recorded) ?? 'none').toMatch(notice)
  })

  test.each([
    ['throws', (_url, label) => ({ billing: {} })[label].team, /The function threw: Cannot read.*stand-in/s],
    ['takes another branch', (url, label) => say(url, label === 'billing' ? 'big' : 'small'), /"model" was "big"/],
    ['answers with an error', (_url, label) => new Response('', { status: label === 'billing' ? 200 : 500 }), /500/],
  ])('when it %s', async (_what, act, expected) => {
    const url = await fake({ replies: [{ text: 'billing' }] })
    const app = async () => act(url, await say(url, 'router'))
    const options = { ...ONCE, recording: unusedPath() }
    await observe(app, { ...options, source: 'record' })
    const said = await failure(observe(app, { ...options, source: 'replay' }))
    expect([said, said]).toEqual([
      expect.stringMatching(expected),
      expect.stringContaining('record with keepText: true'),
    ])
  })
})

// Made up, with the fields that OpenAI's and Cohere's references list.
const LOGPROBS = [
  { token: 'Zanzibar', logprob: -0.25, bytes: [90, 97], top_logprobs: [{ token: 'Oslo', logprob: -2, bytes: [79] }] },
]
const CITATION = {
  type: 'url_citation',
  url: 'https://example.com/Zanzibar',
  title: 'Zanzibar',
  start_index: 0,
  end_index: 8,
}
const PART = { type: 'output_text', text: 'Zanzibar', annotations: [CITATION], logprobs: LOGPROBS }
const MESSAGE = { id: 'msg_1', type: 'message', role: 'assistant', status: 'completed', content: [PART] }
const THOUGHT = {
  id: 'rs_1',
  type: 'reasoning',
  encrypted_content: 'gAAAA',
  summary: [{ type: 'summary_text', text: 'Zanzibar?' }],
}
const RESPONSE = {
  id: 'resp_1',
  object: 'response',
  created_at: 1741476542,
  status: 'completed',
  model: 'm',
  error: null,
  service_tier: 'default',
  reasoning: { effort: 'low', summary: 'auto' },
  metadata: { team: 'a' },
  output: [THOUGHT, MESSAGE],
  usage: { input_tokens: 9, output_tokens: 3, total_tokens: 12, output_tokens_details: { reasoning_tokens: 1 } },
}

describe('keepText', () => {
  const choice = {
    index: 0,
    message: { role: 'assistant', content: 'Zanzibar' },
    logprobs: { content: LOGPROBS },
    finish_reason: 'stop',
  }
  const block = {
    type: 'tool_use',
    id: 't',
    name: 'run',
    input: { prompt: 'p', context: [1], input: 'i', user: 'u', text: { format: 'bold' } },
  }

  test.each([
    [
      '/v1/responses',
      RESPONSE,
      {
        instructions: ['PRIVATE', null],
        text: [{ format: { type: 'json_schema', schema: { PRIVATE: 1 } } }, { format: { type: 'json_schema' } }],
        tools: [[{ name: 'PRIVATE' }], []],
      },
    ],
    [
      '/v1/chat/completions',
      { id: 'c', created: 17, system_fingerprint: 'fp', choices: [choice], citations: ['https://example.com'] },
      {},
    ],
    [
      '/v1/messages',
      {
        type: 'message',
        content: [{ type: 'thinking', thinking: 'Hm', signature: 'EqQB' }, block],
        stop_reason: 'tool_use',
      },
      {},
    ],
    [
      '/api/generate',
      { created_at: '2026-01-01T00:00:00Z', response: 'Zanzibar', logprobs: LOGPROBS, done: true },
      { context: [[7, 8], []] },
    ],
    [
      '/v1/rerank',
      { meta: { api_version: { version: '2' } } },
      { results: [[{ index: 0, document: { text: 'PRIVATE' } }], [{ index: 0, document: { text: 'xxxxxxx' } }]] },
    ],
  ])('keeps every field of %s but the echoes of the request', async (path, answer, echoes) => {
    const withEchoes = (side) => ({
      ...answer,
      ...Object.fromEntries(Object.entries(echoes).map(([key, both]) => [key, both[side]])),
    })
    const { url } = await serve(({ path: asked }) => (asked === path ? withEchoes(0) : {}))
    const body = JSON.stringify({
      model: 'm',
      input: 'Hi',
      prompt: 'Hi',
      messages: [{ role: 'user', content: 'Hi' }],
      query: 'q',
      documents: ['d'],
      stream: false,
    })
    const { got, replay, kept } = await record(
      () => fetch(url + path, { method: 'POST', body }).then((given) => given.json()),
      true,
    )
    await replay()
    expect(got).toEqual([withEchoes(0), withEchoes(1)])
    expect(kept).not.toContain('PRIVATE')
  })

  test('keeps no key that an answer repeats', async () => {
    const { url } = await serve(() => ({ response: 'It is my-secret-key.', done: true }))
    const init = {
      method: 'POST',
      headers: { authorization: 'Bearer my-secret-key' },
      body: '{"model":"m","prompt":"p","stream":false}',
    }
    expect(
      (await record(() => fetch(`${url}/api/generate`, init).then((answer) => answer.text()), true)).kept,
    ).toContain('It is [key].')
  })
})

describe.each([
  ['whole', generateText],
  ['streamed', streamText],
])("@ai-sdk/openai on its default route, with all of OpenAI's fields, %s", (_how, ask) => {
  const place = { item_id: 'msg_1', output_index: 0, content_index: 0 }
  const frames = [
    ['created', { response: { ...RESPONSE, status: 'in_progress', output: [], usage: null } }],
    ['output_item.added', { output_index: 0, item: { ...MESSAGE, content: [] } }],
    ['output_text.delta', { ...place, delta: 'Zanzibar', logprobs: LOGPROBS }],
    ['output_text.annotation.added', { ...place, annotation: CITATION }],
    ['output_item.done', { output_index: 0, item: MESSAGE }],
    ['completed', { response: RESPONSE }],
  ].map(([type, frame]) => event({ type: `response.${type}`, ...frame }))

  async function recordSdk(keepText) {
    const { url } = await serve(({ body }, response) =>
      body?.stream ? handled(response.end(frames.join(''))) : RESPONSE,
    )
    const model = createOpenAI({ baseURL: `${url}/v1`, apiKey: 'k' })('m')
    const recording = await record(async () => {
      const answer = await ask({ model, prompt: 'Hi', providerOptions: { openai: { logprobs: true } } })
      const [text, metadata, { timestamp }] = await Promise.all([answer.text, answer.providerMetadata, answer.response])
      return { text, metadata, timestamp }
    }, keepText)
    await recording.replay()
    return recording
  }

  test('gets the same time and logprobs with keepText', async () => {
    const { got } = await recordSdk(true)
    expect(got[1]).toEqual(got[0])
    expect(got[1].metadata.openai.logprobs[0][0].logprob).toBe(-0.25)
  })

  test('reads a stand-in without it', async () => {
    const { got, kept } = await recordSdk(false)
    expect([got[1].text, got[1].timestamp]).toEqual(['xxxxxxxx', got[0].timestamp])
    expect(kept).not.toMatch(/Zanzibar|Oslo|90,97/)
  })
})
