// A made-up backend in a process of its own, which calls its model server through a relay.
import { once } from 'node:events'
import { onTestFinished } from 'vitest'
import { startRelay } from '../../src/index.ts'
import { start } from './process.ts'

export async function relayTo(to = undefined) {
  const relay = await startRelay({ to })
  onTestFinished(relay.close)
  return relay
}

export const BACKEND_KEY = 'sk-backend-0123456789abcdef'

/** Serves `handlers`, the source of an object of `async (response) => …` by path. It prints its port. */
export const backendSource = (handlers) => `
  import { createServer } from 'node:http'
  import { setTimeout as sleep } from 'node:timers/promises'
  const open = (model, more) => fetch(process.env.OPENAI_BASE_URL + '/chat/completions', {
    method: 'POST',
    headers: { authorization: 'Bearer ${BACKEND_KEY}' },
    body: JSON.stringify({ model, messages: [{ role: 'user', content: 'Hi, ' + model }], ...more }),
  })
  const chat = async (model, more) => (await open(model, more)).text()
  const handlers = ${handlers}
  const server = createServer((request, response) =>
    handlers[request.url](response).then((text) => response.end(text), () => response.writeHead(500).end()),
  ).listen(0, '127.0.0.1', () => console.log(server.address().port))
  process.stdin.on('end', () => process.exit()).resume()`

/** `route(path)` gives a function for `observe`. */
export async function startBackend(relay, handlers) {
  const { child } = start(process.execPath, ['--input-type=module', '-e', backendSource(handlers)], { env: relay.env })
  onTestFinished(() => void child.kill())
  const url = `http://127.0.0.1:${Number(await once(child.stdout, 'data'))}`
  return { url, route: (path, init) => () => fetch(url + path, init) }
}
