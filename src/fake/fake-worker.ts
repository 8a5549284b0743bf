// The fake daemon runs in this worker thread, so that a busy test thread cannot delay its responses.

import { once } from 'node:events'
import { createServer, request as httpRequest, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { FAKE_HEADER, WARMUP_HEADER } from '../protocol/exchange.ts'
import { now } from '../support/clock.ts'
import { codeOf, fail } from '../support/errors.ts'
import { serveMethods } from '../support/threads/thread.ts'
import type { FakeConfig } from './config.ts'
import { createRoutes, type FakeRoute } from './routes.ts'

const HOST = '127.0.0.1'

/** The request headers that change a response. */
const READ_HEADERS = new RegExp(`^(ai-|${WARMUP_HEADER})`)

/** Keeps open requests from being garbage collected, after which their abort signals would no longer fire. */
const inFlight = new Set<Request>()

async function serve(routes: FakeRoute[], incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
  const arrivedMs = now()
  const gone = new AbortController()
  outgoing.once('close', () => gone.abort())
  const { method = 'GET', url = '/' } = incoming
  const request = new Request(`http://${HOST}${url}`, {
    method,
    headers: Object.entries(incoming.headers).flatMap(([name, value]): [string, string][] =>
      READ_HEADERS.test(name) ? [[name, String(value)]] : [],
    ),
    body: method === 'POST' ? await text(incoming) : undefined,
    signal: gone.signal,
  })
  inFlight.add(request)
  gone.signal.addEventListener('abort', () => setImmediate(() => inFlight.delete(request)))
  const address = request.url.replace(/\?.*/, '')
  const route = routes.find((route) => route.method === method.toLowerCase() && route.pattern.test(address))
  const response =
    (await route?.answer(request, arrivedMs)) ??
    Response.json(
      { error: `The fake daemon does not serve ${method} ${url}, or the body is not JSON with a "model".` },
      { status: 404, headers: { [FAKE_HEADER]: '1' } },
    )
  if (response.type === 'error') throw new Error('dropped')
  outgoing.writeHead(response.status, Object.fromEntries(response.headers))
  for await (const chunk of response.body ?? []) outgoing.write(chunk)
  outgoing.end()
}

async function listen(config: FakeConfig, port: number) {
  const routes = createRoutes(config)
  const server = createServer({ noDelay: true, keepAliveTimeout: 60_000 }, (incoming, outgoing) => {
    // `destroySoon` flushes what was already written before it drops the connection.
    serve(routes, incoming, outgoing).catch(() => outgoing.socket?.destroySoon())
  })
  await once(server.listen({ host: HOST, port, backlog: 4096 }), 'listening').catch((error: unknown) =>
    fail(`The fake daemon cannot listen on port ${port} (${codeOf(error)}). Choose another port.`),
  )
  return { server, url: `http://${HOST}:${(server.address() as AddressInfo).port}` }
}

/** A new thread's first response is tens of milliseconds late, so the worker sends itself one request first. */
async function warmUp(config: FakeConfig): Promise<void> {
  const { server, url } = await listen(
    { ...config, profile: { tokPerSec: 1, ttftMs: 0 }, models: [], replies: [], faults: [], speed: Infinity },
    0,
  )
  const call = httpRequest(`${url}/api/generate`, { method: 'POST', agent: false }).end('{"model":"m","prompt":"p"}')
  await text(((await once(call, 'response')) as [IncomingMessage])[0])
  server.close()
}

let daemon: Server | undefined

const methods = {
  async start({ config, port }: { config: FakeConfig; port: number }): Promise<string> {
    await warmUp(config)
    const { server, url } = await listen(config, port)
    daemon = server
    return url
  },
}

export type FakeMethods = typeof methods

serveMethods(methods, async () => {
  if (!daemon) return
  daemon.close().closeAllConnections()
  await once(daemon, 'close')
})
