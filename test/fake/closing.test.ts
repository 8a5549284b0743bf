// Terminating a worker while it parses HTTP can abort the process. That is too rare to provoke, so these check the cause.
import { once } from 'node:events'
import { connect } from 'node:net'
import { Worker } from 'node:worker_threads'
import { expect, onTestFinished, test, vi } from 'vitest'
import { benchmark, fakeDaemon, shouldSkip } from '../../src/index.ts'
import { ASK, mockOllama } from '../support/servers.ts'

function watchTerminate() {
  const terminate = vi.spyOn(Worker.prototype, 'terminate')
  onTestFinished(() => terminate.mockRestore())
  return terminate
}

test('the fake daemon closes a half-sent request and its port, and exits by itself', async () => {
  const terminate = watchTerminate()
  const daemon = await fakeDaemon({ profile: { tokPerSec: 100, ttftMs: 1 } })
  const socket = connect(Number(new URL(daemon.url).port), '127.0.0.1').on('error', () => {})
  await once(socket, 'connect')
  socket.resume().write('POST /api/chat HTTP/1.1\r\nHost: fake\r\nContent-Length: 99\r\n\r\n{')
  await Promise.all([daemon.close(), daemon.close(), new Promise((resolve) => socket.on('close', resolve))])
  await daemon.close()
  await expect(fetch(daemon.url)).rejects.toThrow('fetch failed')
  expect(terminate).not.toHaveBeenCalled()
})

test('an aborted measurement closes its open call, and shouldSkip its probe, without terminating a thread', async () => {
  const terminate = watchTerminate()
  const { url, calls, sockets } = await mockOllama({ intercept: () => true })
  vi.stubEnv('CI', 'false')
  shouldSkip({ url })
  const stop = new AbortController()
  const measuring = benchmark({ ...ASK, url, signal: stop.signal })
  await vi.waitUntil(() => calls.length > 0, 60_000)
  stop.abort()
  await expect(measuring).rejects.toThrow('aborted')
  await vi.waitUntil(() => sockets.size === 0, 60_000)
  expect(terminate).not.toHaveBeenCalled()
})
