import type { OnReadOpts, Socket } from 'node:net'
import { now } from '../../support/clock.ts'
import { TimedBytes } from '../timed-bytes.ts'
import { betweenReads } from './between-reads.ts'

const MAX_BUFFER_MS = 200
const MAX_BUFFER_BYTES = 16_384

/** Only chunked responses are buffered, because their end shows without parsing. A wrong guess changes no timestamp. */
const CHUNKED = /^HTTP\/1\.1 200 .*\r\ntransfer-encoding: chunked\r\n/is
const HEAD_BYTES = 4096
const EMPTY_LINE = 0x0d0a0d0a

/** A chunked body ends in an empty line. If that is split between reads, the last of them is short. */
const mayEndChunks = (bytes: Buffer) => bytes.length < 4 || bytes.readUInt32BE(bytes.length - 4) === EMPTY_LINE

/** All sockets share this buffer, because every read is copied out at once. */
const buffer = Buffer.allocUnsafeSlow(65_536)

/**
 * Timestamps a socket's reads before undici sees them, and briefly buffers those of a stream. Parsing reads in batches
 * is much cheaper than parsing each one, which would delay the timestamps of hundreds of other streams.
 */
export class ReadTimestamper {
  /** The arrival time of the bytes that undici is parsing, or parsed last. */
  readMs = 0
  /** Pass this when creating the socket, so that it allocates nothing for each read. */
  readonly onread: OnReadOpts = { buffer, callback: (size) => this.#take(now(), buffer.subarray(0, size)) }
  #isBuffering = false
  #buffered = new TimedBytes()
  #timer: NodeJS.Timeout | undefined
  #parse: (bytes: Uint8Array) => void = () => {}

  attach(socket: Socket): void {
    const [push, destroy] = [socket.push.bind(socket), socket.destroy.bind(socket)]
    this.#parse = (bytes) => {
      push(bytes)
      socket.emit('readable')
    }
    // The end of the stream arrives through `push`, and so do the reads of a proxy tunnel.
    socket.push = (bytes: Buffer | null) => {
      const atMs = now()
      if (bytes) return this.#take(atMs, bytes)
      this.release()
      this.readMs = atMs
      return push(null)
    }
    // undici does not parse what remains on a socket after a reset.
    socket.destroy = (error) => {
      this.release()
      return destroy(error)
    }
  }

  /** Passes the buffered reads to undici, and stops buffering this response. */
  release(): void {
    this.#isBuffering = false
    this.#flush()
  }

  #take(atMs: number, bytes: Buffer): true {
    this.#buffered.add(atMs, bytes)
    this.#isBuffering ||= CHUNKED.test(bytes.toString('latin1', 0, HEAD_BYTES))
    if (!this.#isBuffering || this.#buffered.size > MAX_BUFFER_BYTES) this.#flush()
    else if (mayEndChunks(bytes)) betweenReads(this.#flush)
    else this.#timer ??= setTimeout(betweenReads, MAX_BUFFER_MS, this.#flush)
    return true
  }

  #flush = (): void => {
    clearTimeout(this.#timer)
    this.#timer = undefined
    for (const [atMs, bytes] of this.#buffered.takeAll()) {
      this.readMs = atMs
      this.#parse(bytes)
    }
  }
}
