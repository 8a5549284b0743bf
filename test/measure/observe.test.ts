import { HttpResponse, http } from 'msw'
import { setupServer } from 'msw/node'
import OpenAI from 'openai'
import { getGlobalDispatcher, MockAgent, setGlobalDispatcher } from 'undici'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { handlers } from '../../src/fake/msw.ts'
import { benchmark, observe } from '../../src/index.ts'
import { tapFetch } from '../../src/transport/tap/fetch.ts'
import { asReplayed, ONCE } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { codesOf, event, failure, finalOf, line } from '../support/results.ts'
import {
  ASK,
  CHAT_STREAM,
  closedPort,
  DIGEST,
  fake,
  handled,
  mockOllama,
  mockOpenAi,
  refuse,
} from '../support/servers.ts'

const plainFetch = fetch
tapFetch()

const post = (url, body = ASK, init = {}) =>
  fetch(`${url}/api/generate`, { method: 'POST', body: JSON.stringify(body), ...init })
const ask = (url, body = ASK) => post(url, body).then((answer) => answer.text())
const CHAT = { model: 'gpt-demo', messages: [{ role: 'user', content: 'Hi' }], stream: true }

test('each model call is a sample, tagged with its run, under the same conditions as a benchmark', async () => {
  const { url, calls } = await mockOllama()
  const body = { ...ASK, options: { temperature: 0.3, num_predict: 64 } }
  const result = await observe(() => ask(url, body).then(() => ask(url, body)), { runs: 2 })
  expect(result.samples.map(({ run, tokPerSec }) => [run, tokPerSec])).toEqual([
    [1, 50],
    [1, 50],
    [2, 50],
    [2, 50],
  ])
  expect(result.conditions).toMatchObject({
    provider: 'ollama',
    model: 'demo',
    digest: DIGEST,
    temperature: 0.3,
    maxTokens: 64,
    runs: 2,
    callsPerRun: 2,
    promptCache: 'allow',
    source: 'live',
  })
  expect(calls).toEqual(Array(6).fill(body))
})

test('other traffic is not a call, and gets the very same response', async () => {
  const { url } = await mockOllama()
  const fn = async () => {
    expect(Object.hasOwn(await fetch(`${url}/api/tags`), 'url')).toBe(false)
    await ask(url, { model: 'demo', keep_alive: 0 })
  }
  expect(await failure(observe(fn))).toMatch(
    /no model call that could be seen. What is watched: .*inferenceBudget\(\) plugin/s,
  )
})

test('concurrent observations see only their own calls', async () => {
  const [a, b] = [await mockOllama(), await mockOllama()]
  const results = await Promise.all([
    observe(() => ask(a.url), { runs: 3 }),
    observe(() => ask(b.url, { ...ASK, model: 'large' }), { runs: 4 }),
    ask(a.url),
  ])
  expect(results.slice(0, 2).map(({ conditions, samples }) => [conditions.model, samples.length])).toEqual([
    ['demo', 3],
    ['large', 4],
  ])
})

test("calls to several models say so, and `model` keeps one's", async () => {
  const { url } = await mockOllama()
  const both = () => ask(url).then(() => ask(url, { ...ASK, model: 'large' }))
  const [mixed, one] = [await observe(both), await observe(both, { model: 'large' })]
  expect([
    mixed.conditions.model,
    codesOf(mixed).includes('mixed-calls'),
    one.conditions.model,
    one.samples.length,
  ]).toEqual(['demo + large', true, 'large', 5])
  expect(await failure(observe(both, { model: 'nope' }))).toContain('only to demo, large')
})

describe('the app gets what it would without us', () => {
  const outcome = async (send, url, init) => {
    const seen = {}
    try {
      const response = await send(
        new Request(`${url}/api/generate`, { method: 'POST', body: JSON.stringify(ASK), ...init }),
      )
      Object.assign(seen, {
        status: response.status,
        url: response.clone().url,
        type: response.type,
        header: response.headers.get('x-own'),
      })
      seen.body = Buffer.from(await response.arrayBuffer()).toString('hex')
    } catch (error) {
      seen.error = [error.name, error.message]
    }
    return seen
  }

  test.each([
    [
      'bytes',
      (response) => response.writeHead(200, { 'x-own': 'kept' }).end(Buffer.from([0xef, 0xbb, 0xbf, 0xff, 0x7b])),
    ],
    ['an HTTP error', (response) => refuse(response, 500, { error: 'boom' })],
    ['no body', (response) => response.writeHead(204).end()],
    ['a reset', (response) => response.destroy()],
    ['a reset mid-stream', (response) => response.write('{', () => setTimeout(() => response.destroy(), 50))],
    ['its own timeout', () => {}, () => ({ signal: AbortSignal.timeout(100) })],
  ])('%s', async (_kind, answer, init = () => ({})) => {
    const { url } = await mockOllama({ intercept: (_body, response) => handled(answer(response)) })
    let tapped
    const { errors } = await observe(async () => (tapped = await outcome(fetch, url, init())), ONCE)
    expect(tapped).toEqual(await outcome(plainFetch, url, init()))
    expect(errors).toHaveLength(1)
  })

  test('a function that throws fails with its own error', async () => {
    const mine = new RangeError('mine')
    await expect(observe(() => Promise.reject(mine))).rejects.toBe(mine)
  })
})

describe('the server is not blamed', () => {
  test.each(['cancels', 'aborts'])('when the app %s a stream, which really ends the call', async (way) => {
    let closed = false
    const intercept = (_body, response) =>
      handled(response.on('close', () => (closed = true)).write(line({ response: 'a', done: false })))
    const { url } = await mockOllama({ intercept })
    const result = await observe(async () => {
      const stop = new AbortController()
      const reader = (await post(url, ASK, { signal: stop.signal })).body.getReader()
      await reader.read()
      if (way === 'cancels') return reader.cancel()
      stop.abort()
      await expect(reader.read()).rejects.toThrow('aborted')
    }, ONCE)
    expect(result.errors).toEqual([])
    expect(result.samples).toMatchObject([
      { finishReason: 'abandoned', ttftMs: expect.any(Number), latencyMs: null, wallMs: null },
    ])
    await vi.waitUntil(() => closed, 30_000)
  })

  test('when the app reads late, or not at all: the answer is timed as it arrives', async () => {
    const { url } = await mockOllama()
    let unread
    const { samples } = await observe(async () => (unread = await post(url)), ONCE)
    expect(samples).toMatchObject([{ outputTokens: 40, wallMs: expect.any(Number) }])
    expect(await unread.text()).toContain('"done":true')
  })

  test('when the app blocks the thread while the answer arrives', async () => {
    const url = await fake({ profile: { tokPerSec: 50, ttftMs: 1 }, speed: 1 })
    const result = await observe(async () => {
      for await (const _chunk of (await post(url, { ...ASK, options: { num_predict: 6 } })).body)
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150)
    }, ONCE)
    expect(codesOf(result)).toContain('client-busy')
  })
})

test("an SDK's retry is a call of its own, and missing usage says how to turn it on", async () => {
  const noUsage = event({ choices: [{ delta: { content: 'a' } }] }) + event('[DONE]')
  const { url } = await mockOpenAi((_request, response, n) =>
    n === 2
      ? refuse(response, 429, { error: 'my-secret-key is limited' }, { 'retry-after-ms': '1' })
      : response.end(noUsage),
  )
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'my-secret-key' })
  const result = await observe(() => client.chat.completions.create(CHAT), { runs: 2 })
  expect(result.errors).toEqual([{ run: 1, kind: 'http', status: 429, message: 'HTTP 429: [key] is limited' }])
  expect(result.conditions.callsPerRun).toBe(1.5)
  expect(result.warnings.find(({ code }) => code === 'no-token-counts').message).toContain('include_usage: true')
})

test('a call that hangs ends at timeoutMs', async () => {
  const { url } = await mockOllama({ intercept: () => true })
  expect((await observe(() => ask(url).catch(() => {}), { ...ONCE, timeoutMs: 100 })).errors).toMatchObject([
    { kind: 'timeout' },
  ])
})

test('a measurement inside an observed function is refused, since it would wait for ever', async () => {
  const { url } = await mockOllama()
  expect(await failure(observe(() => benchmark({ ...ASK, url })))).toContain('cannot run inside')
})

describe("beside the user's own msw", () => {
  function listen(...some) {
    const server = setupServer(...some)
    server.listen({ onUnhandledRequest: 'bypass' })
    onTestFinished(() => server.close())
  }

  test('a call that it lets through is one live sample', async () => {
    const { url } = await mockOllama()
    listen()
    expect(await observe(() => ask(url), ONCE)).toMatchObject({
      samples: [{}],
      conditions: { source: 'live', digest: DIGEST },
    })
  })

  test("a call that it mocks never passes for live, or takes the real server's identity", async () => {
    const { url, requests } = await mockOllama()
    listen(http.post(`${url}/api/generate`, () => HttpResponse.json({ ...finalOf(), response: 'a' })))
    expect((await observe(() => ask(url), ONCE)).conditions).toMatchObject({ source: 'fake', digest: null })
    expect(requests).toEqual([])
  })

  test('our handlers give their identity', async () => {
    const url = await closedPort()
    listen(...handlers({ profile: { tokPerSec: 50, ttftMs: 9 }, speed: Infinity, conditions: { digest: 'feed' } }))
    expect((await observe(() => ask(url), ONCE)).conditions).toMatchObject({ source: 'fake', digest: 'feed' })
  })
})

test("under undici's MockAgent, only a call that reaches a server is live", async () => {
  const [{ url }, mockedUrl, before, agent] = [
    await mockOllama(),
    await closedPort(),
    getGlobalDispatcher(),
    new MockAgent(),
  ]
  agent
    .get(mockedUrl)
    .intercept({ method: 'POST', path: '/api/generate' })
    .reply(200, { ...finalOf(), response: 'a' })
    .persist()
  const askAgent = () =>
    fetch(`${mockedUrl}/api/generate`, { method: 'POST', body: '{"model":"m","prompt":"p"}', dispatcher: agent })
  expect((await observe(askAgent, ONCE)).conditions.source).toBe('fake')
  setGlobalDispatcher(agent)
  onTestFinished(() => setGlobalDispatcher(before))
  expect((await observe(() => ask(mockedUrl), ONCE)).conditions.source).toBe('fake')
  expect((await observe(() => ask(url), ONCE)).conditions.source).toBe('live')
})

describe('record and replay', () => {
  async function recorded(options = {}) {
    const server = await mockOpenAi((_request, response, n) =>
      n === 2 ? refuse(response, 500, { error: 'boom' }, { 'retry-after-ms': '1' }) : response.end(CHAT_STREAM),
    )
    const client = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'my-secret-key' })
    const answers = []
    const app =
      (content = 'PRIVATE') =>
      async () => {
        for await (const { choices } of await client.chat.completions.create({
          ...CHAT,
          messages: [{ role: 'user', content }],
        }))
          answers.push(choices[0]?.delta.content ?? '')
      }
    const shared = { runs: 3, recording: unusedPath(), promptCache: 'miss', ...options }
    const result = await observe(app(), { ...shared, source: 'record' })
    server.requests.length = 0
    answers.length = 0
    return { ...server, ...shared, result, answers, app, replay: (fn) => observe(fn, { ...shared, source: 'replay' }) }
  }

  test("run the app offline, with the recorded samples and the SDK's retries", async () => {
    const { replay, app, result, requests, answers, recording } = await recorded({ keepText: true })
    expect(await replay(app())).toStrictEqual({
      ...result,
      shape: asReplayed(result.shape),
      conditions: { ...result.conditions, source: 'replay' },
    })
    expect([requests, answers.join(''), result.errors.length]).toEqual([[], 'the answer'.repeat(4), 1])
    expect(read(recording)).not.toMatch(/PRIVATE|my-secret-key/)
  })

  test('fail on a changed request, a call too many and a call too few, whatever the app catches', async () => {
    const { replay, app } = await recorded()
    expect(await failure(replay(() => app('Other')().catch(() => {})))).toMatch(
      /"messages\[0\]" has other content.*keepText/,
    )
    expect(await failure(replay(() => app()().then(app())))).toContain('more than the 1 call recorded')
    expect(await failure(replay(() => {}))).toContain('made 0 of the 1 call recorded')
  })
})
