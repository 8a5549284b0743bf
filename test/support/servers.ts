// Made-up servers on loopback ports, which stop when their test ends.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { createServer as createSecureServer } from 'node:https'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { fakeDaemon } from '../../src/index.ts'
import { event, finalOf, line } from './results.ts'

/** `handle({ path, body, headers }, response)` may return a JSON answer, or write its own. */
export async function serve(handle, tls = undefined) {
  const requests = []
  const sockets = new Set()
  const server = (tls ? createSecureServer : createServer)({ ...tls }, async (incoming, response) => {
    const raw = await text(incoming).catch(() => '')
    const request = {
      path: incoming.url,
      headers: incoming.headers,
      raw,
      body: raw.startsWith('{') ? JSON.parse(raw) : undefined,
    }
    requests.push(request)
    const answer = await handle(request, response)
    if (answer && answer !== response && typeof answer === 'object') response.end(JSON.stringify(answer))
  })
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () => void server.close().closeAllConnections()
  onTestFinished(stop)
  return { url: `${tls ? 'https://localhost' : 'http://127.0.0.1'}:${server.address().port}`, requests, sockets, stop }
}

/** Gives true, so that an `intercept` can return it. */
export const refuse = (response, status, body, headers = {}) =>
  handled(response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body)))

/** For an `intercept` that has dealt with the call in its argument. */
export const handled = (_effect) => true

/** A proxy that tunnels to this machine alone, whatever host it is asked for. `login` is `user:password`. */
export async function mockProxy(login = undefined) {
  const tunnels = []
  const server = createServer().on('connect', ({ url, headers }, client) => {
    onTestFinished(() => client.destroy())
    client.on('error', () => {})
    if (login && headers['proxy-authorization'] !== `Basic ${btoa(login)}`)
      return void client.end('HTTP/1.1 407 No\r\n\r\n')
    tunnels.push(url)
    const upstream = connect({ port: url.split(':').at(-1), host: '127.0.0.1', noDelay: true }, () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n')
      client.pipe(upstream).pipe(client)
    })
    upstream.on('error', () => client.end('HTTP/1.1 502 Bad Gateway\r\n\r\n'))
    client.on('close', () => upstream.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return { url: `http://127.0.0.1:${server.address().port}`, tunnels }
}

export async function closedPort() {
  const { url, stop } = await serve(() => ({}))
  stop()
  return url
}

export const DIGEST = 'ab12'.repeat(16)

/**
 * An Ollama that holds one model at a time and answers at once, with the durations that `phases(body, n)` gives.
 * `intercept` may answer a model call itself, by returning true.
 */
export async function mockOllama({
  phases = () => ({}),
  intercept = () => false,
  system,
  unloadAfterPolls = 2,
  ps = {},
} = {}) {
  const calls = []
  const state = { resident: undefined, pollsLeft: Infinity }
  const models = ['demo:latest', 'large:latest'].map((name) => ({
    name,
    digest: DIGEST,
    details: { quantization_level: 'Q4_K_M' },
  }))
  const server = await serve(async ({ path, body }, response) => {
    if (path === '/api/version') return { version: '9.9.9' }
    if (path === '/api/tags') return { models }
    if (path === '/api/ps') {
      if (state.pollsLeft-- <= 0) Object.assign(state, { resident: undefined, pollsLeft: Infinity })
      const { model, context = 4096 } = state.resident ?? {}
      return {
        models: model
          ? [{ name: `${model}:latest`, size: 100, size_vram: 100, context_length: Math.min(context, 8192), ...ps }]
          : [],
      }
    }
    if (!['demo', 'large'].includes(body?.model))
      return refuse(response, 404, { error: `model '${body?.model}' not found` })
    if (path === '/api/show') return { system }
    if (body.keep_alive === 0 && !body.prompt) {
      state.pollsLeft = unloadAfterPolls
      return { done: true, done_reason: 'unload' }
    }
    calls.push(body)
    if (await intercept(body, response, calls.length)) return undefined
    const wanted = { model: body.model, context: body.options?.num_ctx }
    const loadMs = JSON.stringify(wanted) === JSON.stringify(state.resident) ? 5 : 900
    state.resident = wanted
    const final = { ...finalOf({ loadMs, ...phases(body, calls.length) }), model: body.model }
    return void response.end(line({ response: 'ab', done: false }) + line(final))
  })
  return { ...server, calls, state }
}

/** An Ollama whose nth model call, warm-ups included, is an HTTP 500 that says "boom". */
export const ollamaFailingAt = (nth) =>
  mockOllama({ intercept: (_body, response, n) => n === nth && refuse(response, 500, { error: 'boom' }) })

export const CHAT_STREAM =
  event({ choices: [{ delta: { content: 'the answer' } }] }) +
  event({ choices: [{ delta: {}, finish_reason: 'stop' }] }) +
  event({ choices: [], usage: { prompt_tokens: 9, completion_tokens: 40 } }) +
  event('[DONE]')

/** An OpenAI-compatible server. `intercept` may answer a model call itself, by returning true. */
export async function mockOpenAi(intercept = () => false, api = '/v1') {
  const calls = []
  const server = await serve(async (request, response) => {
    if (request.path === `${api}/models`) return { data: [{ id: 'gpt-demo' }] }
    if (!request.path.startsWith(`${api}/chat/completions`)) return refuse(response, 404, 'Not Found')
    calls.push(request)
    if (!(await intercept(request, response, calls.length)))
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end(CHAT_STREAM)
  })
  return { ...server, calls }
}

export async function fake(options = {}) {
  const source = options.finals || options.recording ? {} : { profile: { tokPerSec: 50, ttftMs: 100, loadMs: 900 } }
  const daemon = await fakeDaemon({ speed: Infinity, ...source, ...options })
  onTestFinished(daemon.close)
  return daemon.url
}

export const ASK = { model: 'demo', prompt: 'Explain recursion' }
