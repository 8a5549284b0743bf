import { createServer } from 'node:http'
import Anthropic from '@anthropic-ai/sdk'
import axios from 'axios'
import OpenAI from 'openai'
import { request } from 'undici'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { mustBlock } from '../../src/app/fake-server.ts'
import { compare, observe } from '../../src/index.ts'
import { failure } from '../support/results.ts'

const ONCE = { fake: true, runs: 1, warmup: 0 }
const chat = (more = {}) => ({ model: 'gpt-4o', messages: [{ role: 'user', content: 'Hi' }], ...more })

/** A real server that the fake must keep every request from. */
async function listen() {
  const seen = []
  const server = createServer((incoming, outgoing) => {
    seen.push(incoming.url)
    outgoing.end('{}')
  })
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => void server.close().closeAllConnections())
  return { seen, url: `http://127.0.0.1:${server.address().port}` }
}

/** Replaces `fetch` beneath the tap, so that no request to an outside address can be sent. */
function mockNetwork() {
  const sent = []
  vi.stubGlobal('fetch', async (url) => {
    sent.push(String(url))
    return Response.json({})
  })
  onTestFinished(() => void vi.unstubAllGlobals())
  return sent
}

const URL_OF_CHAT = 'https://api.example.test/v1/chat/completions'
const post = (body, url = URL_OF_CHAT, signal = undefined) =>
  fetch(url, { method: 'POST', body: JSON.stringify(body), signal })
const textOf = async (body) => (await (await post(body)).json()).choices[0].message.content

const CLIENTS = {
  fetch: async (url, body) => (await post(body, url)).text(),
  'node:http': async (url, body) => (await axios.post(url, body, { responseType: 'text', proxy: false })).data,
  undici: async (url, body) => (await request(url, { method: 'POST', body: JSON.stringify(body) })).body.text(),
}

describe.each(Object.entries(CLIENTS))('on %s', (_name, send) => {
  test('calls are answered and timed, and the server sees neither them nor a probe', async () => {
    const { url, seen } = await listen()
    const answers = []
    const ask = async () => answers.push(await send(`${url}/api/chat`, chat({ model: 'llama3.2' })))
    const { samples, conditions } = await observe(ask, { fake: true, runs: 2 })
    expect(answers[0]).toContain('"done":true')
    expect(samples).toMatchObject(Array(2).fill({ outputTokens: 12, cut: false }))
    expect(samples[0].latencyMs).toBeGreaterThan(30)
    expect([conditions.source, seen]).toEqual(['fake', []])
  })

  test.each([
    [{ type: 'rate-limit' }, 'http'],
    [{ type: 'drop', afterChunks: 0 }, 'network'],
    [{ type: 'drop', afterChunks: 2 }, 'stream'],
    [{ type: 'stall' }, 'timeout'],
  ])('the fault %j is a %s error', async (fault, kind) => {
    const { url } = await listen()
    const ask = () => send(`${url}/v1/chat/completions`, chat({ stream: true })).catch(() => {})
    const timeoutMs = kind === 'timeout' ? 300 : 20_000
    const { errors } = await observe(ask, { ...ONCE, timeoutMs, fake: { faults: [fault] } })
    expect(errors).toMatchObject([{ kind }])
  })
})

test('the SDKs keep their production addresses, whatever INFERENCE_BUDGET_SOURCE says', async () => {
  const sent = mockNetwork()
  vi.stubEnv('INFERENCE_BUDGET_SOURCE', 'replay')
  onTestFinished(() => void vi.unstubAllEnvs())
  const ask = async () => {
    const openai = new OpenAI({ apiKey: 'none' })
    await openai.embeddings.create({ model: 'text-embedding-3-small', input: 'Hi' })
    await openai.chat.completions.stream(chat()).finalContent()
    await new Anthropic({ apiKey: 'none' }).messages.create(chat({ model: 'claude-haiku-4-5', max_tokens: 999 }))
  }
  const { runs } = await observe(ask, ONCE)
  expect([runs[0].timeline.map(({ error }) => error), sent]).toEqual([[null, null, null], []])
})

test('the default answer shows whether a route streams, and parallel calls do not queue', async () => {
  mockNetwork()
  const streams = () => post(chat({ stream: true }))
  const buffers = async () => new Response(await (await streams()).text())
  expect((await observe(streams, ONCE)).shape.streamsThrough).toBe(true)
  expect((await observe(buffers, ONCE)).shape.streamsThrough).toBe(false)
  const { runs } = await observe(() => Promise.all([buffers(), buffers(), buffers()]), ONCE)
  const { timeline } = runs[0]
  expect(Math.max(...timeline.map((call) => call.firstOutputMs))).toBeLessThan(timeline[0].endMs)
})

test('a call that the app aborts frees its slot', async () => {
  mockNetwork()
  const ask = async () => {
    const aborter = new AbortController()
    await post(chat({ stream: true }), URL_OF_CHAT, aborter.signal)
    aborter.abort()
    await textOf(chat({ max_tokens: 2 }))
  }
  const fake = { profile: { tokPerSec: 100, ttftMs: 1 }, faults: [{ type: 'stall', calls: [1] }] }
  expect((await observe(ask, { ...ONCE, fake })).samples.at(-1).outputTokens).toBe(2)
})

test('a reply is chosen by the system prompt or by an offered tool', async () => {
  mockNetwork()
  const replies = [
    { when: { system: /judge/ }, text: 'by system' },
    { when: { tool: 'search' }, text: 'by tool' },
    { text: 'by default' },
  ]
  const offering = (name) => chat({ tools: [{ type: 'function', function: { name } }] })
  const saying = (role) => chat({ messages: [{ role, content: 'You judge.' }, ...chat().messages] })
  let texts
  const bodies = [saying('system'), saying('user'), offering('search'), offering('other')]
  await observe(async () => (texts = await Promise.all(bodies.map(textOf))), { ...ONCE, fake: { replies } })
  expect(texts).toEqual(['by system', 'by default', 'by tool', 'by default'])
})

test('a request that names a model on an unknown route is blocked and reported, and others go on', async () => {
  const sent = mockNetwork()
  let status
  const ask = async () => {
    await textOf(chat())
    status = (await post({ model: 'm' }, 'https://api.example.test/v9/think')).status
    await post({ query: 'shoes' }, 'https://api.example.test/search')
  }
  const { warnings } = await observe(ask, ONCE)
  expect([status, sent]).toEqual([400, ['https://api.example.test/search']])
  expect(warnings.find(({ code }) => code === 'unseen-calls').message).toContain('api.example.test/v9/think')
})

test('a call that belongs to no run is not sent either', async () => {
  const sent = mockNetwork()
  let begin
  const stray = new Promise((resolve) => (begin = resolve)).then(() => textOf(chat()))
  await observe(async () => Promise.all([begin(), textOf(chat()), stray]), ONCE)
  expect([await stray, sent]).toEqual([expect.stringContaining('fake daemon'), []])
})

test.each([
  ['https://a.test/new', '{"model":"m"}', true],
  ['https://a.test/new', '{"model_id":"m"}', true],
  ['https://a.test/listen?model=m', null, true],
  ['https://a.test/upload', '--x\r\nContent-Disposition: form-data; name="model"\r\n\r\nm', true],
  ['https://a.test/model/m/converse', null, true],
  ['https://a.test/search', '{"query":"a model"}', false],
  ['http://127.0.0.1:3000/new', '{"model":"m"}', false],
])('POST %s with %j is blocked: %s', (url, body, isBlocked) => {
  const asked = { client: 'fetch', method: 'POST', url: new URL(url), headers: {}, body, rewritable: true }
  expect(mustBlock(asked)).toBe(isBlocked)
})

test('both function sides of a comparison use it', async () => {
  const sent = mockNetwork()
  const base = () => textOf(chat())
  const head = () => base().then(base)
  const fake = { speed: Infinity }
  const { verdict } = await compare({ base, head, fake, metrics: ['calls'], maxPairs: 10 })
  expect([verdict, sent]).toEqual(['regressed', []])
})

test.each([
  [{ fake: 'yes' }, '"fake" must be'],
  [{ fake: { replys: [] } }, 'Did you mean "replies"?'],
  [{ fake: true, source: 'record' }, 'nothing to record'],
])('%j is refused', async (options, message) => {
  expect(await failure(observe(() => {}, options))).toContain(message)
})
