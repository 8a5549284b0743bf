// A failure is the server's own, and its remedy is one that helps.

import { once } from 'node:events'
import { createServer } from 'node:https'
import { describe, expect, onTestFinished, test } from 'vitest'
import { benchmark } from '../../src/index.ts'
import { readRetryAfter } from '../../src/protocol/retry-after.ts'
import { selfSigned } from '../support/certificate.ts'
import { failure } from '../support/results.ts'
import { CHAT_STREAM, handled, mockOpenAi, refuse } from '../support/servers.ts'

const on = ({ url }, more = {}) =>
  benchmark({ provider: 'openai', url: `${url}/v1`, model: 'gpt-demo', prompt: 'Explain recursion', ...more })

describe('a server that closes its sockets unannounced', () => {
  test.each([[{}], [{ warmup: 0 }], [{ concurrency: 3 }]])(
    'a moment after each answer loses no call: %j',
    // On a busy machine, the mock's own timer can fire after the client has stopped watching for the close.
    { retry: 3 },
    async (more) => {
      const server = await mockOpenAi((_request, response, n) => {
        const { socket } = response
        // A call that comes meanwhile is never read.
        return handled(
          response.end(
            CHAT_STREAM,
            () => socket.removeAllListeners('data').pause() && setTimeout(() => socket.destroy(), 1 + (n % 3)),
          ),
        )
      })
      const { errors, samples } = await on(server, { runs: 30, ...more })
      expect([errors, samples.length]).toEqual([[], 30])
    },
  )

  test('too late to be seen doing so loses no call, and is not trusted again', async () => {
    const seen = new Set()
    const server = await mockOpenAi((_request, response) => {
      const { socket } = response
      return seen.has(socket) ? handled(socket.resetAndDestroy()) : !seen.add(socket)
    })
    expect([(await on(server)).errors, server.calls.length]).toEqual([[], 7])
  })

  test('after it has kept them is at fault', async () => {
    const server = await mockOpenAi((_request, response, n) => n === 4 && handled(response.socket.resetAndDestroy()))
    expect((await on(server)).errors).toMatchObject([{ run: 3, kind: 'network' }])
  })

  test('just as an idle one is used again loses no call', async () => {
    const server = await mockOpenAi((_request, response, n) => n === 3 && handled(response.destroy()))
    const pause = ({ done }) => done === 1 && Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600)
    expect((await on(server, { onProgress: pause })).errors).toEqual([])
  })
})

describe('a warm-up that is asked to wait', () => {
  test('does so', async () => {
    const askedMs = []
    const server = await mockOpenAi(
      (_request, response) =>
        askedMs.push(performance.now()) === 1 && refuse(response, 429, { error: 'Slow down' }, { 'retry-after': '1' }),
    )
    expect((await on(server)).samples).toHaveLength(5)
    expect(askedMs[1] - askedMs[0]).toBeGreaterThanOrEqual(1000)
  })

  test('for longer than a call may take says so at once', async () => {
    const server = await mockOpenAi((_request, response) =>
      refuse(response, 429, { error: 'Slow down' }, { 'retry-after': '3600' }),
    )
    expect(await failure(on(server))).toContain('It asks for a wait of 60 min')
    expect(server.calls).toHaveLength(1)
  })

  test.each([
    [{ 'retry-after': '1.5' }, 1500],
    [{ 'retry-after': '2', 'retry-after-ms': '1200' }, 1200],
    [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:09 GMT' }, 4000],
    [{ 'retry-after': 'soon' }, undefined],
    [{}, undefined],
  ])('reads %j', (headers, waitMs) => expect(readRetryAfter(headers, 5000)).toBe(waitMs))
})

test.each([
  [502, '<html><title>502 Bad Gateway</title></html>', "Check the server's log."],
  [503, '<html><h1>Service Unavailable</h1></html>', "Check the server's log."],
  [404, { error: { message: 'NotFoundError: the backend has no such deployment' } }, 'no such deployment.'],
  [404, '404 page not found', 'is what it speaks.'],
  [404, { detail: 'Not Found' }, 'is what it speaks.'],
  [402, { error: 'Insufficient credits' }, "Check the account's credit and billing."],
  [403, { error: 'Country not supported' }, 'Country not supported.'],
  [500, { error: "'SSLContext' object has no attribute" }, "Check the server's log."],
  [500, { error: 'context deadline exceeded' }, "Check the server's log."],
  [400, { error: 'the request exceeds the available context size' }, 'or use a longer context.'],
  [400, { error: 'Bad request' }, 'Check the options.'],
])('the remedy for HTTP %i, %j is only what is known', async (status, body, ending) => {
  const said = await failure(on(await mockOpenAi((_request, response) => refuse(response, status, body))))
  expect(said.slice(-ending.length)).toBe(ending)
})

test('a certificate that is not trusted, or no TLS at all, is not blamed on a server that is down', async () => {
  const server = createServer(selfSigned()).listen(0, '127.0.0.1')
  onTestFinished(() => server.close())
  await once(server, 'listening')
  expect(await failure(on({ url: `https://127.0.0.1:${server.address().port}` }))).toMatch(
    /failed \(self.signed certificate.*NODE_EXTRA_CA_CERTS\.$/,
  )
  expect(await failure(on({ url: (await mockOpenAi()).url.replace('http', 'https') }))).toMatch(
    /write http:\/\/ in `url`\.$/,
  )
})
