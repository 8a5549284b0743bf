import { TextDecoder } from 'node:util'
import type { Read } from '../protocol/exchange.ts'
import { roundMs } from '../support/round-ms.ts'

/** A response's bytes and their arrival times, in a form that is cheap to pass between threads. */
export interface PackedBytes {
  bytes: Uint8Array
  /** Two numbers for each read: its time, then its length. */
  index: Float64Array
}

const OVERLAP_BYTES = 32

const INITIAL_CAPACITY = 8192
const NO_BYTES = new Uint8Array(0)

function* eachRead(bytes: Uint8Array, index: ArrayLike<number>): Generator<[atMs: number, chunk: Uint8Array]> {
  for (let i = 0, start = 0; i < index.length; i += 2) {
    const end = start + (index[i + 1] ?? 0)
    yield [index[i] ?? 0, bytes.subarray(start, end)]
    start = end
  }
}

/**
 * Collects a response's reads with their arrival times, without parsing them. They are copied into one buffer, because
 * keeping an object for each read would lengthen garbage collection pauses.
 */
export class TimedBytes {
  size = 0
  #bytes: Uint8Array = NO_BYTES
  #index: number[] = []

  add(atMs: number, chunk: Uint8Array): void {
    const size = this.size + chunk.length
    if (size > this.#bytes.length) {
      const old = this.#bytes
      this.#bytes = new Uint8Array(Math.max(INITIAL_CAPACITY, size, 2 * old.length))
      this.#bytes.set(old)
    }
    this.#bytes.set(chunk, this.size)
    this.#index.push(atMs, chunk.length)
    this.size = size
  }

  [Symbol.iterator]() {
    return eachRead(this.#bytes, this.#index)
  }

  /** Keeps the buffer for reuse. */
  clear(): void {
    this.size = 0
    this.#index = []
  }

  /** Moves the contents to a new instance. */
  takeAll(): TimedBytes {
    const taken = new TimedBytes()
    taken.size = this.size
    taken.#bytes = Buffer.from(this.#bytes.subarray(0, this.size))
    taken.#index = this.#index
    this.clear()
    return taken
  }

  get lastMs(): number {
    return this.#index.at(-2) ?? 0
  }

  /** The text from just before byte `size`, so that a word that was split there is complete. */
  textSince(size: number): string {
    return Buffer.from(this.#bytes.buffer).toString('latin1', Math.max(0, size - OVERLAP_BYTES), this.size)
  }

  static unpack({ bytes, index }: PackedBytes): TimedBytes {
    const tape = new TimedBytes()
    for (const [atMs, chunk] of eachRead(bytes, index)) tape.add(atMs, chunk)
    return tape
  }

  pack(): PackedBytes {
    return { bytes: this.#bytes.slice(0, this.size), index: new Float64Array(this.#index) }
  }
}

/** Decodes the reads as UTF-8. A character that was split between reads belongs to the read that completed it. */
export function unpackReads({ bytes, index }: PackedBytes): Read[] {
  const decoder = new TextDecoder()
  const reads: Read[] = []
  for (const [atMs, chunk] of eachRead(bytes, index)) {
    const text = decoder.decode(chunk, { stream: true })
    if (text) reads.push([roundMs(atMs), text])
  }
  return reads
}
