// Every client is seen, and gets what it would without the tap.
import { once } from 'node:events'
import { Agent, ClientRequest, request } from 'node:http'
import { connect, createServer as createHttp2Server } from 'node:http2'
import { Readable } from 'node:stream'
import { buffer, text } from 'node:stream/consumers'
import { brotliCompressSync, createGzip } from 'node:zlib'
import axios from 'axios'
import got from 'got'
import { HttpResponse, http } from 'msw'
import { setupServer } from 'msw/node'
import nodeFetch from 'node-fetch'
import * as undici from 'undici'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { observe } from '../../src/index.ts'
import { chatBody, mockModels, ONCE } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { codesOf, event, failure } from '../support/results.ts'
import { CHAT_STREAM, closedPort, handled, refuse } from '../support/servers.ts'

const earlyFetch = fetch
const headers = { 'content-type': 'application/json', authorization: 'Bearer my-secret-key' }
const ROUTE = '/v1/chat/completions'
const BODY = JSON.stringify(chatBody('demo', 'Be brief.', { stream: true }))

const viaFetch =
  (send, wrapBody = (body) => body) =>
  async (url, body, signal) => {
    const answer = await send(url, { method: 'POST', headers, body: wrapBody(body), signal, duplex: 'half' })
    // The response too, since Node cancels the body of one that is collected.
    return { status: answer.status, stream: answer.body, answer }
  }

const viaUndici =
  (wrapBody, more = () => ({})) =>
  async (url, body, signal) => {
    const answer = await undici.request(url, { method: 'POST', headers, body: wrapBody(body), signal, ...more() })
    return { status: answer.statusCode, stream: answer.body }
  }

const viaHttp =
  (write, more = () => ({})) =>
  async (url, body, signal) => {
    const sending = request(url, { method: 'POST', headers, signal, ...more(body) })
    write(sending, body)
    const [answer] = await once(
      sending.on('error', () => {}),
      'response',
    )
    return { status: answer.statusCode, stream: answer }
  }

/** Each gives the status and the body's stream. */
const CLIENTS = {
  fetch: viaFetch((...args) => fetch(...args)),
  'a fetch that was taken before the tap': viaFetch(earlyFetch),
  'fetch with a streamed body': viaFetch(
    (...args) => fetch(...args),
    (body) => new Blob([body]).stream(),
  ),
  'node-fetch': viaFetch(nodeFetch),
  'undici.fetch': viaFetch(undici.fetch),
  'undici.request': viaUndici(String),
  "undici.request with a Readable and the app's own agent": viaUndici(
    (body) => Readable.from([body]),
    () => ({ dispatcher: new undici.Agent() }),
  ),
  'a named import of node:http': viaHttp((sending, body) => sending.end(body)),
  'node:http in pieces, with a length and its own agent': viaHttp(
    (sending, body) => {
      sending.write(Buffer.from(body.slice(0, 9)))
      sending.write(body.slice(9), 'utf8', () => sending.end())
    },
    (body) => ({ agent: new Agent({ keepAlive: true }), headers: { ...headers, 'content-length': body.length } }),
  ),
  async axios(url, body, signal) {
    const { status, data } = await axios.post(url, body, {
      headers,
      signal,
      responseType: 'stream',
      validateStatus: null,
      proxy: false,
    })
    return { status, stream: data }
  },
  async got(url, body, signal) {
    const stream = got.stream.post(url, { body, headers, signal, throwHttpErrors: false })
    return { status: (await once(stream, 'response'))[0].statusCode, stream }
  },
}

describe.each(Object.entries(CLIENTS))('%s', (_name, client) => {
  const ask = async (url, body = BODY) => text((await client(url + ROUTE, body)).stream)

  test('is one sample for each call, and sends its request untouched', async () => {
    const { url, requests } = await mockModels()
    const { samples, runs, conditions } = await observe(() => ask(url), { runs: 2 })
    expect(samples).toMatchObject([1, 2].map((run) => ({ run, model: 'demo', outputTokens: 40 })))
    expect([runs.map(({ calls }) => calls), conditions.source, samples[0].ttftMs >= 14]).toEqual([[1, 1], 'live', true])
    await ask(url)
    const [tapped, plain] = [requests[0], requests.at(-1)]
    expect([tapped.raw, tapped.headers]).toEqual([BODY, plain.headers])
  })

  test("takes the cache prefix under promptCache: 'miss'", async () => {
    const { url, calls } = await mockModels()
    const { samples, conditions } = await observe(() => ask(url), { ...ONCE, promptCache: 'miss' })
    expect([samples.length, conditions.cachePrefix]).toEqual([1, true])
    expect(calls[0].messages[0].content).toMatch(/^\d{10}\nBe brief\.$/)
  })

  const outcome = async (url, signal) => {
    const seen = {}
    try {
      const { status, stream } = await client(url + ROUTE, BODY, signal)
      seen.status = status
      seen.body = (await buffer(stream)).toString('hex')
    } catch (error) {
      seen.error = [error.name, error.code, error.message]
    }
    return seen
  }

  test.each([
    ['odd bytes', (response) => response.end(Buffer.from([0xef, 0xbb, 0xbf, 0xff, 0x7b])), 'protocol'],
    ['an HTTP error', (response) => refuse(response, 500, { error: 'my-secret-key is bad' }), 'http'],
    ['a reset', (response) => response.destroy(), 'network'],
    [
      'a reset in mid-stream',
      (response) => response.write(': wait\n\n', () => setTimeout(() => response.destroy(), 30)),
      'stream',
    ],
    ['its own abort', (_response, stop) => stop.abort(), 'timeout'],
  ])('gets %s as without the tap', async (_kind, answer, kind) => {
    let stop
    const { url } = await mockModels((_request, response) => handled(answer(response, stop)))
    const attempt = () => {
      stop = new AbortController()
      return outcome(url, stop.signal)
    }
    let tapped
    const result = await observe(async () => (tapped = await attempt()), ONCE)
    expect(tapped).toEqual(await attempt())
    expect(result.errors.map((error) => error.kind)).toEqual([kind])
    expect(JSON.stringify(result)).not.toContain('my-secret-key')
  })

  test('that cannot connect has a network error, and has spent nothing', async () => {
    const url = await closedPort()
    const { errors, runs } = await observe(() => outcome(url).then(() => {}), ONCE)
    expect([errors[0].kind, runs[0].runPromptTokens]).toEqual(['network', 0])
  })

  test('that stops reading has no error, and really ends the call', async () => {
    let closed = false
    const { url } = await mockModels((_request, response) =>
      handled(response.on('close', () => (closed = true)).write(event({ choices: [{ delta: { content: 'a' } }] }))),
    )
    const { samples, errors } = await observe(async () => {
      const stop = new AbortController()
      const { stream } = await client(url + ROUTE, BODY, stop.signal)
      stream.on?.('error', () => {})
      for await (const _chunk of stream) break
      // node-fetch leaves its socket open otherwise.
      stop.abort()
    }, ONCE)
    expect([errors, samples.map(({ finishReason }) => finishReason)]).toEqual([[], ['abandoned']])
    await vi.waitUntil(() => closed, 30_000)
  })

  test('that hangs is ended at timeoutMs', async () => {
    const { url } = await mockModels(() => true)
    const { errors } = await observe(() => ask(url).catch(() => {}), { ...ONCE, timeoutMs: 50 })
    expect(errors).toMatchObject([{ kind: 'timeout', message: expect.stringContaining('within 50 ms') }])
  })

  test('is timed to the end of a long answer that the app has not begun to read', async () => {
    const padding = `: ${'-'.repeat(2 ** 20)}\n\n`
    const { url } = await mockModels((_request, response) => handled(response.end(padding + CHAT_STREAM)))
    let unread
    const { samples } = await observe(async () => (unread = await client(url + ROUTE, BODY)), ONCE)
    expect(samples).toMatchObject([{ outputTokens: 40, wallMs: expect.any(Number) }])
    expect(await text(unread.stream)).toBe(padding + CHAT_STREAM)
  })

  test('is answered from a recording, errors included, and sends nothing', async () => {
    const server = await mockModels((_request, response, n) => {
      if (n === 2) return refuse(response, 429, { error: 'busy' })
      if (n === 3) return handled(response.destroy())
      return n === 4 && handled(response.write(': wait\n\n', () => setTimeout(() => response.destroy(), 30)))
    })
    const seen = []
    const app = async () => {
      const { status, body, error } = await outcome(server.url)
      seen.push(error ? 'error' : [status, Buffer.from(body, 'hex').includes('[DONE]')].join())
    }
    const options = { runs: 4, recording: unusedPath() }
    const recorded = await observe(app, { ...options, source: 'record' })
    const replay = () => observe(app, { ...options, source: 'replay' })
    expect(await replay()).toStrictEqual({
      ...recorded,
      conditions: { ...recorded.conditions, source: 'replay' },
      notices: [{ code: 'stand-in-text', message: expect.any(String) }],
    })
    expect(server.calls).toHaveLength(5)
    server.stop()
    await replay()
    expect(seen).toEqual(Array(3).fill(['200,true', '429,false', 'error', 'error', '200,true']).flat())
    expect(read(options.recording)).not.toMatch(/my-secret-key|Be brief/)
  })

  test("passes an app's own /api/chat on, live and in a replay", async () => {
    const models = await mockModels()
    const own = await mockModels()
    const app = async () => {
      expect((await client(`${own.url}/api/chat`, '{"messages":[{"role":"user"}]}')).status).toBe(404)
      await ask(models.url)
    }
    const options = { ...ONCE, promptCache: 'miss', recording: unusedPath() }
    for (const source of ['record', 'replay'])
      expect((await observe(app, { ...options, source })).runs[0].calls).toBe(1)
    expect(own.requests.map(({ raw }) => raw)).toEqual(Array(2).fill('{"messages":[{"role":"user"}]}'))
  })
})

describe('a compressed answer', () => {
  const ask = (url) => axios.post(url + ROUTE, BODY, { headers, proxy: false }).then(({ data }) => data)

  test('is read, with each chunk at the time of its own bytes', async () => {
    const { url } = await mockModels(async (_request, response) => {
      const gzip = createGzip()
      gzip.pipe(response.writeHead(200, { 'content-encoding': 'gzip' }))
      gzip.write(event({ choices: [{ delta: { content: 'a' } }] }))
      gzip.flush()
      await firstChunk
      return handled(setTimeout(() => gzip.end(CHAT_STREAM), 50))
    })
    let got
    const firstChunk = new Promise((resolve) => (got = resolve))
    const { samples } = await observe(async () => {
      for await (const _chunk of (await CLIENTS.axios(url + ROUTE, BODY)).stream) got()
    }, ONCE)
    expect([samples[0].outputTokens, samples[0].latencyMs - samples[0].ttftMs > 45]).toEqual([40, true])
  })

  test('in Brotli is read, and one in an unknown encoding is named as unseen', async () => {
    const { url } = await mockModels((_request, response, n) =>
      handled(
        response.writeHead(200, { 'content-encoding': n === 1 ? 'br' : 'novel' }).end(brotliCompressSync(CHAT_STREAM)),
      ),
    )
    const { samples, runs } = await observe(() => ask(url).then(() => ask(url)), ONCE)
    expect([samples.length, runs[0].unseen]).toEqual([1, [expect.stringContaining('/chat/completions (compressed')]])
  })
})

test('a call from the callback of a socket that a tapped fetch opened is not lost', async () => {
  const { url } = await mockModels()
  const dispatcher = new undici.Client(url)
  const post = { method: 'POST', body: BODY, dispatcher }
  const app = async () => {
    await fetch(url + ROUTE, post).then((answer) => answer.text())
    const { body } = await undici.request(url + ROUTE, post)
    await new Promise((resolve) =>
      body.on('end', () => resolve(CLIENTS.axios(url + ROUTE, BODY).then(({ stream }) => text(stream)))).resume(),
    )
  }
  expect((await observe(app, { ...ONCE, scope: 'process' })).runs[0].calls).toBe(3)
})

test('a redirect that the client follows is one call', async () => {
  const { url } = await mockModels(
    (_request, response, n) => n === 1 && refuse(response, 307, '', { location: `/next${ROUTE}` }),
  )
  const { samples, errors } = await observe(
    () => CLIENTS.axios(url + ROUTE, BODY).then(({ stream }) => text(stream)),
    ONCE,
  )
  expect([samples.length, errors]).toEqual([1, []])
})

test('a request that nobody listens to is still timed', async () => {
  const { url } = await mockModels()
  const { samples } = await observe(() => void request(url + ROUTE, { method: 'POST' }).end(BODY), ONCE)
  expect(samples).toMatchObject([{ outputTokens: 40 }])
})

test('a request whose length has gone out keeps its body, and the conditions say that the cache was allowed', async () => {
  const { url, requests } = await mockModels()
  const client = viaHttp(
    (sending, body) => sending.end(sending.flushHeaders() ?? body),
    (body) => ({ headers: { 'content-length': body.length } }),
  )
  const { conditions, notices } = await observe(() => client(url + ROUTE, BODY).then(({ stream }) => text(stream)), {
    ...ONCE,
    promptCache: 'miss',
  })
  expect([requests[0].raw, conditions.promptCache, conditions.cachePrefix]).toEqual([BODY, 'allow', false])
  expect(notices).toContainEqual({
    code: 'unused-option',
    message: expect.stringContaining('could not add its prefix'),
  })
})

test("a call through node:http that the user's msw answers never passes for live, and one that it lets through does", async () => {
  const [{ url }, mockedUrl] = [await mockModels(), await closedPort()]
  const server = setupServer(http.post(mockedUrl + ROUTE, () => new HttpResponse(CHAT_STREAM)))
  server.listen({ onUnhandledRequest: 'bypass' })
  onTestFinished(() => server.close())
  const measure = (base) => observe(() => CLIENTS.axios(base + ROUTE, BODY).then(({ stream }) => text(stream)), ONCE)
  expect(await measure(mockedUrl)).toMatchObject({ samples: [{}], conditions: { source: 'fake' } })
  expect(await measure(url)).toMatchObject({ samples: [{}], conditions: { source: 'live' } })
})

test("Node's own prototypes are as they were once nothing is observed", async () => {
  const { chat } = await mockModels()
  const before = Object.getOwnPropertyDescriptors(ClientRequest.prototype)
  await Promise.all([
    observe(() => chat('a'), { ...ONCE, lock: false }),
    observe(() => chat('b'), { runs: 3, lock: false }),
  ])
  expect(Object.getOwnPropertyDescriptors(ClientRequest.prototype)).toEqual(before)
})

describe('a model call that cannot be decoded is named', () => {
  test.each([
    ['/model/anthropic.claude-v2%3A1/converse-stream', {}, '/…/converse-stream'],
    ['/model/arn:aws:bedrock:1234/invoke', {}, '/…/invoke'],
    ['/v1beta/models/imagen:predict?key=my-secret-key', {}, '/…:predict'],
    ['/v1/moderations', {}, '/…/moderations'],
    ['/v2/chat', { model: 'command' }, '/v2/chat'],
    ['/completion', { prompt: 'Hi' }, '/completion'],
  ])('on %s', async (path, body, name) => {
    const { url, chat } = await mockModels()
    const other = () => CLIENTS.axios(url + path, JSON.stringify(body)).then(({ stream }) => text(stream))
    const result = await observe(() => chat('demo').then(other), ONCE)
    expect(result.runs[0]).toMatchObject({ calls: null, unseen: [url.slice(7) + name] })
    expect(result.warnings).toContainEqual({ code: 'unseen-calls', message: expect.stringContaining(name) })
    expect(await failure(observe(other, ONCE))).toContain(`only what cannot be measured: ${url.slice(7)}${name}`)
  })

  test.each(['/v1/chat', '/api/completion', '/generate', '/search', '/surveys/7/responses', '/v1/messages'])(
    "but not an app's own %s",
    async (path) => {
      const { url, chat } = await mockModels()
      const body = JSON.stringify({ prompt: 'Hi', input: 'Hi', messages: [{ to: '555' }] })
      const result = await observe(() => chat('demo').then(() => fetch(url + path, { method: 'POST', body })), ONCE)
      expect([result.runs[0].calls, codesOf(result).includes('unseen-calls')]).toEqual([1, false])
    },
  )

  test('over HTTP/2, on a session that was open before', async () => {
    const { chat } = await mockModels()
    const server = createHttp2Server((_request, response) => response.end('{}')).listen(0, '127.0.0.1')
    await once(server, 'listening')
    const host = `127.0.0.1:${server.address().port}`
    const session = connect(`http://${host}`)
    onTestFinished(() => void [session.destroy(), server.close()])
    const post = (path) => text(session.request({ ':method': 'POST', ':path': path }).end(BODY))
    const { runs } = await observe(() => Promise.all([chat('demo'), post('/model/m/converse'), post(ROUTE)]), ONCE)
    expect(runs[0].unseen).toEqual([`${host}/…/converse`, `${host}/chat/completions (over HTTP/2)`])
  })
})

test.each([
  [
    'a chat call with no model',
    ROUTE,
    { messages: [{ role: 'user', content: 'Hi' }] },
    { model: 'served', choices: [{ message: { content: 'a' } }] },
    'generation',
  ],
  [
    'a stored prompt',
    '/v1/responses',
    { prompt: { id: 'pmpt_1' } },
    { object: 'response', model: 'served', output: [] },
    'generation',
  ],
  [
    "Ollama's older embeddings",
    '/embed/api/embeddings',
    { model: 'served', prompt: 'Hi' },
    { embedding: [1] },
    'embedding',
  ],
  ["llama-server's own embeddings", '/embeddings', { content: 'Hi' }, [{ embedding: [[1]] }], 'embedding'],
  [
    'a rerank',
    '/v1/rerank',
    { model: 'served', query: 'q', documents: ['a'] },
    { results: [], usage: { total_tokens: 5 } },
    'rerank',
  ],
  ['a rerank whose answer is a bare list', '/rerank', { query: 'q', texts: ['a'] }, [{ index: 0, score: 1 }], 'rerank'],
])('%s is recognised', async (_kind, path, body, answer, kind) => {
  const { url } = await mockModels((_request, response) => handled(response.end(JSON.stringify(answer))))
  const { runs } = await observe(() => fetch(url + path, { method: 'POST', body: JSON.stringify(body) }), {
    ...ONCE,
    promptCache: 'miss',
  })
  expect(runs[0].timeline).toMatchObject([{ kind, error: null, model: body.model ?? answer.model ?? null }])
})
