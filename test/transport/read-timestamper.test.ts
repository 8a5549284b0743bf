import { Readable } from 'node:stream'
import { setImmediate } from 'node:timers/promises'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { TimedBytes } from '../../src/transport/timed-bytes.ts'
import { betweenReads } from '../../src/transport/wire/between-reads.ts'
import { ReadTimestamper } from '../../src/transport/wire/read-timestamper.ts'
import { timedCall } from '../../src/transport/wire/timed-call.ts'
import { ASK, mockOllama } from '../support/servers.ts'

const HEAD = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n'
const CHUNK = '1\r\nb\r\n'

const queueDrained = () => new Promise<void>((resolve) => betweenReads(resolve))

/** A timestamper before a parser that, as undici does, keeps views of its input and takes nothing from a destroyed socket. */
function attached() {
  const timestamper = new ReadTimestamper()
  const socket = new Readable({ read() {} }).on('error', () => {})
  const parsed = []
  socket.on('readable', () => {
    const bytes = !socket.destroyed && socket.read()
    if (bytes) parsed.push({ atMs: timestamper.readMs, bytes })
  })
  timestamper.attach(socket)
  const { buffer, callback } = timestamper.onread
  const receive = (...reads) => reads.map((text) => [performance.now(), callback(buffer.write(text), buffer)][0])
  return { timestamper, socket, receive, parsed, texts: () => parsed.map(({ bytes }) => String(bytes)) }
}

describe('reads that are held back', () => {
  beforeEach(() => vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }))
  afterEach(() => vi.useRealTimers())

  test('keep their own times and bytes', async () => {
    const { receive, parsed, texts } = attached()
    const sentMs = receive(HEAD, CHUNK)
    expect(texts()).toEqual([])
    vi.runAllTimers()
    await queueDrained()
    expect(texts()).toEqual([HEAD, CHUNK])
    sentMs.push(...receive('1\r\nc\r\n', '0\r\n\r\n'), performance.now())
    await queueDrained()

    expect(texts()).toEqual([HEAD, CHUNK, '1\r\nc\r\n', '0\r\n\r\n'])
    for (const [i, { atMs }] of parsed.entries()) {
      expect(atMs).toBeGreaterThanOrEqual(sentMs[i])
      expect(atMs).toBeLessThanOrEqual(sentMs[i + 1])
    }
  })

  test.each([0, 1, 2, 3, 4])('are parsed soon after the last chunk, split after %i bytes', async (at) => {
    const { receive, texts } = attached()
    const reads = [HEAD, CHUNK + '0\r\n\r\n'.slice(0, at), '0\r\n\r\n'.slice(at)]
    receive(...reads)
    expect(texts()).toEqual([])
    await queueDrained()
    expect(texts()).toEqual(reads)
  })

  test.each([
    ['the socket ends', ({ socket }) => socket.push(null)],
    ['the socket is reset', ({ socket }) => socket.destroy(new Error('reset'))],
    ['they grow large', ({ receive }) => receive('x'.repeat(20_000))],
  ])('are parsed when %s', (_when, happen) => {
    const line = attached()
    line.receive(HEAD, CHUNK)
    happen(line)
    expect(line.texts().slice(0, 2)).toEqual([HEAD, CHUNK])
  })

  test('are only those of a chunked answer, and not the next one’s', () => {
    const { timestamper, receive, texts } = attached()
    const sized = 'HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello'
    receive(HEAD)
    timestamper.release()
    receive(sized)
    expect(texts()).toEqual([HEAD, sized])
  })

  test('count in a call that times out before they are parsed', async () => {
    const { url } = await mockOllama({ intercept: (_body, response) => response.write('the first token') })
    const hasCome = new Promise((resolve) => {
      const add = vi.spyOn(TimedBytes.prototype, 'add').mockImplementation(function (...read) {
        add.mockRestore()
        resolve(this.add(...read))
      })
    })
    const body = JSON.stringify(ASK)
    const call = timedCall({
      origin: url,
      connectionOptions: {},
      path: '/api/generate',
      headers: {},
      body,
      timeoutMs: 50,
    })
    await hasCome
    vi.advanceTimersByTime(50)

    const { status, failure, tape } = await call
    expect([status, failure.kind, Buffer.from(tape.bytes).toString()]).toEqual([200, 'timeout', 'the first token'])
  })
})

test('the event loop turns between long tasks, which run in order and once each', async () => {
  const events = []
  const startMs = performance.now()
  const tasks = ['a', 'b'].map((name) => () => {
    events.push(name)
    void setImmediate().then(() => events.push(`turn after ${name}`))
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2 + performance.now() - startMs)
  })
  for (const task of [...tasks, ...tasks]) betweenReads(task)
  await queueDrained()
  expect(events).toEqual(['a', 'turn after a', 'b', 'turn after b'])
})
