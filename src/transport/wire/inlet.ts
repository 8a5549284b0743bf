import type { OnReadOpts, Socket } from 'node:net'
import { now } from '../../support/clock.ts'
import { Tape } from '../tape.ts'

const MOST_HELD_MS = 200
const MOST_HELD_BYTES = 16_384

/** Only such an answer is held, since its end shows without parsing. A wrong guess delays a call's end, and moves no stamp. */
const CHUNKED = /^HTTP\/1\.1 200 .*\r\ntransfer-encoding: chunked\r\n/is
const HEAD_BYTES = 4096
const EMPTY_LINE = 0x0d0a0d0a

/** A chunked body ends in an empty line. If that is split between reads, the last of them is short. */
const mayEndChunks = (bytes: Buffer) => bytes.length < 4 || bytes.readUInt32BE(bytes.length - 4) === EMPTY_LINE

/** Every read is copied out at once, so all sockets can share it. */
const buffer = Buffer.allocUnsafeSlow(65_536)

/**
 * Stamps a socket's reads before undici sees them, and holds a stream's back for a moment. Parsing them together costs
 * much less than parsing each between those of hundreds of other streams, whose stamps would wait for that.
 */
export class Inlet {
  /** When the bytes came that undici is parsing, or has parsed last. */
  readMs = 0
  /** For a socket that is yet to be made, which then allocates nothing for a read. */
  readonly onread: OnReadOpts = { buffer, callback: (size) => this.#take(now(), buffer.subarray(0, size)) }
  #isHolding = false
  #held = new Tape()
  #timer: NodeJS.Timeout | undefined
  #parse: (bytes: Uint8Array) => void = () => {}

  attach(socket: Socket): void {
    const [push, destroy] = [socket.push.bind(socket), socket.destroy.bind(socket)]
    this.#parse = (bytes) => {
      push(bytes)
      socket.emit('readable')
    }
    // The end comes this way, and so do the reads of a tunnel.
    socket.push = (bytes: Buffer | null) => {
      const atMs = now()
      if (bytes) return this.#take(atMs, bytes)
      this.release()
      this.readMs = atMs
      return push(null)
    }
    // undici parses nothing from a socket that has been reset.
    socket.destroy = (error) => {
      this.release()
      return destroy(error)
    }
  }

  /** Has all that is held parsed, and holds no more of this answer. */
  release(): void {
    this.#isHolding = false
    this.#pass()
  }

  #take(atMs: number, bytes: Buffer): true {
    this.#held.add(atMs, bytes)
    this.#isHolding ||= CHUNKED.test(bytes.toString('latin1', 0, HEAD_BYTES))
    if (!this.#isHolding || mayEndChunks(bytes) || this.#held.size > MOST_HELD_BYTES) this.#pass()
    else this.#timer ??= setTimeout(() => this.#pass(), MOST_HELD_MS)
    return true
  }

  #pass(): void {
    clearTimeout(this.#timer)
    this.#timer = undefined
    for (const [atMs, bytes] of this.#held.takeAll()) {
      this.readMs = atMs
      this.#parse(bytes)
    }
  }
}
