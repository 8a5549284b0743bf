// What a backend gets through the relay, from made-up servers.

import { once } from 'node:events'
import { Agent, request } from 'node:http'
import { connect } from 'node:net'
import { buffer, text } from 'node:stream/consumers'
import { setTimeout } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { describe, expect, test, vi } from 'vitest'
import { findRelay } from '../../src/app/relay.ts'
import { observe, startRelay } from '../../src/index.ts'
import { waitLoopIterations } from '../../src/support/clock.ts'
import { chatBody, ONCE } from '../support/apps.ts'
import { relayTo } from '../support/backend.ts'
import { selfSigned } from '../support/certificate.ts'
import { scratchFile } from '../support/files.ts'
import { script } from '../support/process.ts'
import { event, failure } from '../support/results.ts'
import { CHAT_STREAM, closedPort, serve } from '../support/servers.ts'

const CHAT = '/v1/chat/completions'
const BODY = JSON.stringify(chatBody('m', 'Grüße', { stream: true }))
const CHUNK = event({ choices: [{ delta: { content: 'a' } }] })

const UNANSWERED = { status: 400, contentType: '', reads: [], whenDue: () => new Promise(() => {}) }

const post = (url, headers = {}) => request(url + CHAT, { method: 'POST', headers }).end(BODY)
const responseOf = async (sent) => (await once(sent, 'response'))[0]
const get = async (url, path, headers = {}) => text(await responseOf(request(url, { path, headers }).end()))

function gate() {
  let open = () => {}
  return { opened: new Promise<void>((resolve) => (open = resolve)), open }
}

describe.each([
  { name: 'outside a measurement', during: (_relay, work) => work() },
  {
    name: 'while it is observed',
    during: (relay, work) => observe(() => work().then(() => {}), { relay, ...ONCE, maxErrorRate: 1 }),
  },
])('$name', ({ during }) => {
  test('the status, headers and bytes are the same in both directions', async () => {
    const headers = ['X-Request-ID', 'a', 'Set-Cookie', 'b=1', 'Set-Cookie', 'c=2', 'Content-Encoding', 'gzip']
    const server = await serve((_request, response) => {
      response.sendDate = false
      response.writeHead(200, 'Quite Fine', headers).end(gzipSync(CHAT_STREAM))
    })
    const relay = await relayTo(server.url)
    const exchange = async (url) => {
      const response = await responseOf(post(url, { authorization: 'Bearer sk-own', 'x-stainless-lang': 'python' }))
      const { statusCode, statusMessage, rawHeaders } = response
      const endToEnd = rawHeaders.filter((_, i) => rawHeaders[i - (i % 2)] !== 'Keep-Alive')
      return { statusCode, statusMessage, endToEnd, bytes: await buffer(response) }
    }
    const direct = await exchange(server.url)
    await during(relay, async () => expect(await exchange(relay.url)).toEqual(direct))
    expect(server.requests[1]).toEqual(server.requests[0])
  })

  test('the headers and each chunk arrive before the server writes the next', async () => {
    const gates = [gate(), gate(), gate()]
    const server = await serve(async (_request, response) => {
      response.flushHeaders()
      for (const { opened } of gates.slice(0, 2)) await opened.then(() => response.write(CHUNK))
      await gates[2].opened.then(() => response.end(CHAT_STREAM))
    })
    const relay = await relayTo(server.url)
    const chunks = []
    await during(relay, async () => {
      const response = await responseOf(post(relay.url))
      gates[0].open()
      for await (const chunk of response) gates[chunks.push(String(chunk))]?.open()
    })
    expect(chunks).toEqual([CHUNK, CHUNK, CHAT_STREAM])
  })

  test('a backend that stops reading holds the server back', async () => {
    const padding = Buffer.from(`: ${'a'.repeat(2 ** 16)}\n\n`)
    const MOST = 400
    let written = 0
    const server = await serve(async (_request, response) => {
      while (written++ < MOST) if (!response.write(padding)) await once(response, 'drain')
      response.end(CHAT_STREAM)
    })
    const relay = await relayTo(server.url)
    await during(relay, async () => {
      const response = await responseOf(post(relay.url))
      // Wait until the server stalls. A timer alone would not do, because a busy machine can pause the whole process.
      for (let before = -1; before !== written; await waitLoopIterations(500)) before = await setTimeout(50, written)
      expect(written).toBeLessThan(MOST)
      expect((await buffer(response)).length).toBe(MOST * padding.length + CHAT_STREAM.length)
    })
  })

  test.each(['before', 'after'])('an abort %s the first chunk reaches the server', async (when) => {
    const [arrived, closed] = [gate(), gate()]
    const server = await serve(({ body }, response) => {
      if (!body) return {}
      if (when === 'after') response.write(CHUNK)
      response.on('close', closed.open)
      return arrived.open()
    })
    const relay = await relayTo(server.url)
    const result = await during(relay, async () => {
      const sent = post(relay.url).on('error', () => {})
      await (when === 'after' ? once(await responseOf(sent), 'data') : arrived.opened)
      sent.destroy()
      await closed.opened
    })
    expect(result?.runs[0].calls ?? server.requests.length).toBe(1)
  })

  test('a server that breaks off, or is down, breaks the connection', async () => {
    const server = await serve((_request, response) => void response.write(CHUNK, () => response.destroy()))
    const [breaking, down] = [await relayTo(server.url), await relayTo(await closedPort())]
    let received = ''
    await during(breaking, async () => {
      const response = (await responseOf(post(breaking.url))).on('data', (chunk) => (received += chunk))
      await expect(once(response, 'end')).rejects.toThrow('aborted')
    })
    expect(received).toBe(CHUNK)
    await during(down, () => expect(responseOf(post(down.url))).rejects.toThrow('socket hang up'))
  })

  test.each(['HTTP/1.1 042 Odd\r\n\r\n', 'not HTTP\r\n\r\n'])('the answer %j breaks only its own call', async (raw) => {
    const server = await serve((_request, response) => void response.socket.end(raw))
    const relay = await relayTo(server.url)
    await during(relay, () => expect(responseOf(post(relay.url))).rejects.toThrow('socket hang up'))
  })

  test("the server's connections are reused only if the backend's are", async () => {
    const ports = []
    const server = await serve(({ path }, response) => {
      if (path === CHAT) ports.push(response.socket.remotePort)
      response.end(CHAT_STREAM)
    })
    const relay = await relayTo(server.url)
    const kept = new Agent({ keepAlive: true })
    await during(relay, async () => {
      for (const agent of [kept, kept, new Agent({ keepAlive: true })])
        await text(await responseOf(request(relay.url + CHAT, { method: 'POST', agent }).end(BODY)))
    })
    expect(ports.map((port) => port === ports[0])).toEqual([true, true, false])
  })

  test('other routes pass through, with any method, status and body', async () => {
    const server = await serve(({ path, raw }, response) => {
      if (path === CHAT) response.end(CHAT_STREAM)
      else response.writeHead(418, { 'content-length': 4 }).end(raw.slice(-4).padStart(4))
    })
    const relay = await relayTo(server.url)
    const result = await during(relay, async () => {
      await text(await responseOf(post(relay.url)))
      for (const method of ['PUT', 'DELETE', 'POST']) {
        const sent = request(`${relay.url}/v1/files?a=%2F`, { method, headers: { 'transfer-encoding': 'chunked' } })
        sent.write('one ')
        const response = await responseOf(sent.end('more'))
        expect([response.statusCode, await text(response)]).toEqual([418, 'more'])
      }
      const { headers } = await fetch(`${relay.url}/v1/models`, { method: 'HEAD' })
      expect(headers.get('content-length')).toBe('4')
    })
    expect(server.requests.slice(1, 4)).toMatchObject(Array(3).fill({ path: '/v1/files?a=%2F', raw: 'one more' }))
    expect(result?.runs[0].calls ?? 1).toBe(1)
  })
})

test('an https server is reached only if its certificate is trusted', async () => {
  const tls = selfSigned()
  const server = await serve(({ body }, response) => void response.end(body ? CHAT_STREAM : '{}'), tls)
  const untrusting = await relayTo(server.url)
  await expect(responseOf(post(untrusting.url))).rejects.toThrow()
  expect(server.requests).toEqual([])

  const code = `const relay = await lib.startRelay({ to: '${server.url}' })
    const ask = () => fetch(relay.url + '${CHAT}', { method: 'POST', body: ${JSON.stringify(BODY)} })
    const { samples, conditions } = await lib.observe(ask, { relay, runs: 1 })
    console.log(samples[0].outputTokens, conditions.url)
    await relay.close()`
  const { output } = await script(code, { env: { NODE_EXTRA_CA_CERTS: scratchFile(tls.cert, 'ca.pem') } }).done
  expect(output).toBe(`40 ${server.url}\n`)
})

test("a replay's late call gets no answer, and is closed when the replay ends", async () => {
  const server = await serve((_request, response) => void response.end(CHAT_STREAM))
  const relay = await relayTo(server.url)
  const [watcher, ended] = [{ wants: () => true, take: vi.fn(() => ({ canned: UNANSWERED })) }, new AbortController()]
  findRelay(relay).listener = { watcher, signal: ended.signal }
  const late = expect(responseOf(post(relay.url))).rejects.toThrow('socket hang up')
  await vi.waitFor(() => expect(watcher.take).toHaveBeenCalled(), 60_000)
  ended.abort()
  await late
  expect(server.requests).toEqual([])
})

describe('it is no open proxy', () => {
  test('a request cannot choose its server, or leave the path of "to"', async () => {
    const [server, other] = [await serve(() => ({})), await serve(() => ({}))]
    const { host } = new URL(other.url)
    const relay = await relayTo(`${server.url}/team`)
    expect(await get(relay.url, `${other.url}/a`)).toContain('The relay is not a proxy')
    await get(relay.url, '/b', { host, 'x-forwarded-host': host })
    for (const path of [`//${host}/c`, `/\\${host}/d`, `/@${host}/e`, '/../f', '/%2e%2e/g']) await get(relay.url, path)
    const tunnel = connect(Number(new URL(relay.url).port), '127.0.0.1')
    expect(await text(tunnel.end(`CONNECT ${host} HTTP/1.1\r\nHost: ${host}\r\n\r\n`))).toBe('')

    const paths = ['/b', `//${host}/c`, `//${host}/d`, `/@${host}/e`, '/f', '/g']
    expect(server.requests.map(({ path }) => path)).toEqual(paths.map((path) => `/team${path}`))
    expect(server.requests[0].headers.host).toBe(new URL(server.url).host)
    expect(other.sockets.size + other.requests.length).toBe(0)
  })

  test('it listens on loopback only', async () => {
    const listen = vi.spyOn((await import('node:net')).Server.prototype, 'listen')
    await relayTo()
    expect(listen.mock.contexts[0].address().address).toBe('127.0.0.1')
  })
})

describe('addresses', () => {
  test("each provider's variables lead to its own server, and one that is left out leads nowhere", async () => {
    const [first, second] = [await serve(() => ({})), await serve(() => ({}))]
    const { env, url } = await relayTo({ openai: `${first.url}/v1/`, anthropic: second.url, groq: `${first.url}/groq` })
    await fetch(`${env.OPENAI_BASE_URL}/models`)
    await fetch(`${url}/groq/v1/models`)
    await fetch(`${env.ANTHROPIC_BASE_URL}/v1/messages?beta=true`)
    await fetch(`${env.ANTHROPIC_BASE_URL}/messages`)
    for (const base of [env.OLLAMA_HOST, env.GOOGLE_GEMINI_BASE_URL, `${url}/constructor`])
      expect(await (await fetch(`${base}/models`)).text()).toContain('The relay has no server for this request')
    expect([first, second].map(({ requests }) => requests.map(({ path }) => path))).toEqual([
      ['/v1/models', '/groq/v1/models'],
      ['/v1/messages?beta=true', '/v1/messages'],
    ])
  })

  test.each([
    ['', '/v1/models'],
    ['/api/v1', '/api/v1/models'],
    ['/v1beta/openai/', '/v1beta/openai/models'],
  ])('with the path "%s" in "to", the OpenAI SDK reaches %s', async (base, path) => {
    const server = await serve(() => ({}))
    const { env, url } = await relayTo(server.url + base)
    await fetch(`${env.OPENAI_BASE_URL}/models`)
    expect(server.requests[0].path).toBe(path)
    expect(Object.values(env).filter((value) => ![url, `${url}/v1`].includes(value))).toEqual([])
  })

  test('a fixed port is used, refused while it is taken, and freed', async () => {
    const port = Number(new URL(await closedPort()).port)
    const relay = await startRelay({ port })
    expect(relay.url).toBe(`http://127.0.0.1:${port}`)
    expect(await failure(startRelay({ port }))).toContain(`cannot listen on port ${port} (EADDRINUSE)`)
    await relay.close()
    await relay.close()
    await (await startRelay({ port })).close()
  })

  test.each([
    'localhost:11434',
    'ftp://localhost',
    'http://me:hunter2@localhost',
    'http://localhost?key=hunter2',
    {},
    { openai: 'hunter2' },
  ])('"to" cannot be %j, and the error does not show it', async (to) => {
    const message = await failure(startRelay({ to }))
    expect(message).toMatch(/^startRelay\(\): "to(\.openai)?" must be an http or https address/)
    expect(message).not.toContain('hunter2')
  })
})
