import { Readable } from 'node:stream'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { TimedBytes } from '../../src/transport/timed-bytes.ts'
import { ReadTimestamper } from '../../src/transport/wire/read-timestamper.ts'
import { timedCall } from '../../src/transport/wire/timed-call.ts'
import { ASK, mockOllama } from '../support/servers.ts'

const HEAD = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n'
const CHUNK = '1\r\nb\r\n'

/** An inlet before a parser that, as undici does, keeps views of its input and takes nothing from a destroyed socket. */
function attached() {
  const inlet = new ReadTimestamper()
  const socket = new Readable({ read() {} }).on('error', () => {})
  const parsed = []
  socket.on('readable', () => {
    const bytes = !socket.destroyed && socket.read()
    if (bytes) parsed.push({ atMs: inlet.readMs, bytes })
  })
  inlet.attach(socket)
  const { buffer, callback } = inlet.onread
  const receive = (...reads) => reads.map((text) => [performance.now(), callback(buffer.write(text), buffer)][0])
  return { inlet, socket, receive, parsed, texts: () => parsed.map(({ bytes }) => String(bytes)) }
}

describe('reads that are held back', () => {
  beforeEach(() => vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }))
  afterEach(() => vi.useRealTimers())

  test('keep their own times and bytes', () => {
    const { receive, parsed, texts } = attached()
    const sentMs = receive(HEAD, CHUNK)
    expect(texts()).toEqual([])
    vi.runAllTimers()
    sentMs.push(...receive('1\r\nc\r\n', '0\r\n\r\n'), performance.now())

    expect(texts()).toEqual([HEAD, CHUNK, '1\r\nc\r\n', '0\r\n\r\n'])
    for (const [i, { atMs }] of parsed.entries()) {
      expect(atMs).toBeGreaterThanOrEqual(sentMs[i])
      expect(atMs).toBeLessThanOrEqual(sentMs[i + 1])
    }
  })

  test.each([0, 1, 2, 3, 4])('are parsed at once when the last chunk comes, split after %i bytes', (at) => {
    const { receive, texts } = attached()
    const reads = [HEAD, CHUNK + '0\r\n\r\n'.slice(0, at), '0\r\n\r\n'.slice(at)]
    receive(...reads)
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
    const { inlet, receive, texts } = attached()
    const sized = 'HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello'
    receive(HEAD)
    inlet.release()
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
