// A replay gives the app the error that it had.

import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import axios from 'axios'
import got from 'got'
import OpenAI from 'openai'
import * as undici from 'undici'
import { describe, expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { chatBody, mockModels, ONCE } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { event } from '../support/results.ts'
import { closedPort, serve } from '../support/servers.ts'

const ROUTE = '/v1/chat/completions'
const LIMIT_MS = 100
const body = JSON.stringify(chatBody('slow', undefined, { stream: true }))

const post = (url, signal) => fetch(url + ROUTE, { method: 'POST', body, signal }).then((answer) => answer.text())

function abortLater(reason) {
  const aborter = new AbortController()
  setTimeout(() => aborter.abort(reason), LIMIT_MS)
  return aborter.signal
}

class OverBudget extends Error {}

const viaHttp = (url, options) =>
  new Promise((resolve, reject) => {
    request(url + ROUTE, { method: 'POST', ...options }, resolve)
      .on('error', reject)
      .end(body)
  }).then(text)

const WITH_LIMIT = {
  'AbortSignal.timeout': (url) => post(url, AbortSignal.timeout(LIMIT_MS)),
  AbortController: (url) => post(url, abortLater()),
  'a reason of its own': (url) => post(url, abortLater(new OverBudget())),
  'node:http': (url) => viaHttp(url, { signal: AbortSignal.timeout(LIMIT_MS) }),
  axios: (url) => axios.post(url + ROUTE, body, { timeout: LIMIT_MS, proxy: false }),
  got: (url) => got.post(url + ROUTE, { body, timeout: { request: LIMIT_MS } }),
  undici: (url) => undici.request(url + ROUTE, { method: 'POST', body, signal: AbortSignal.timeout(LIMIT_MS) }),
  "OpenAI's SDK": (url) =>
    new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k', timeout: LIMIT_MS, maxRetries: 0 }).chat.completions.create(
      chatBody('slow'),
    ),
}

const identify = (error) => [error.constructor.name, error.name, error.code, error.cause?.code]

/** Returns what `call` threw while it was recorded, and in the replay. */
async function errorsOf(call, options = {}) {
  const { chat } = await mockModels()
  const errors = []
  const app = async () => {
    errors.push(await call().then(() => 'no error', identify))
    return chat('fast')
  }
  const recording = unusedPath()
  for (const source of ['record', 'replay']) await observe(app, { ...ONCE, ...options, source, recording })
  expect(errors[0]).not.toBe('no error')
  return errors
}

describe('a server that never answers', () => {
  test.each(Object.entries(WITH_LIMIT))('with %s', async (_name, call) => {
    const { url } = await serve(() => undefined)
    const [recorded, replayed] = await errorsOf(() => call(url))
    expect(replayed).toEqual(recorded)
  })

  test('a service in alsoRecord', async () => {
    const { url } = await serve(() => undefined)
    const search = () => fetch(`${url}/search`, { signal: AbortSignal.timeout(LIMIT_MS) })
    const [recorded, replayed] = await errorsOf(search, { alsoRecord: ['/search'] })
    expect(replayed).toEqual(recorded)
  })
})

test.each(['AbortSignal.timeout', 'AbortController'])('a stream that stalls, with %s', async (name) => {
  const { url } = await serve((request, response) => {
    // Only the call stalls. A stalled request for the server's conditions would wait out its whole timeout.
    if (request.path === ROUTE) response.write(event({ choices: [{ delta: { content: 'a' } }] }))
    else response.writeHead(404).end()
  })
  const [recorded, replayed] = await errorsOf(() => WITH_LIMIT[name](url))
  expect(replayed).toEqual(recorded)
})

test.each([
  ['fetch', post],
  ['node:http', viaHttp],
])('a refused connection, with %s', async (_name, call) => {
  const url = await closedPort()
  const [recorded, replayed] = await errorsOf(() => call(url))
  expect(recorded).toContain('ECONNREFUSED')
  expect(replayed).toEqual(recorded)
})

test('if the app no longer gives up, the replay still ends, with the recorded error', async () => {
  const { url } = await serve(() => undefined)
  const signals = [() => AbortSignal.timeout(LIMIT_MS), () => undefined]
  const [recorded, replayed] = await errorsOf(() => post(url, signals.shift()()))
  expect(replayed).toEqual(recorded)
})
