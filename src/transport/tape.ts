import { TextDecoder } from 'node:util'
import type { Read } from '../protocol/exchange.ts'
import { toMicros } from '../support/micros.ts'

/** An answer's bytes with their arrival times, packed so that they cross between threads cheaply. */
export interface PackedTape {
  bytes: Uint8Array
  /** For each read: its time, then its length. */
  index: Float64Array
}

const OVERLAP = 32

const FIRST_ROOM = 8192
const NO_BYTES = new Uint8Array(0)

/**
 * Collects reads as they arrive, and does nothing else: parsing waits until the call is over. It copies them, since a
 * kept object for each would make the garbage collector's pauses long.
 */
export class Tape {
  size = 0
  #bytes: Uint8Array = NO_BYTES
  #index: number[] = []

  add(atMs: number, chunk: Uint8Array): void {
    const size = this.size + chunk.length
    if (size > this.#bytes.length) {
      const old = this.#bytes
      this.#bytes = new Uint8Array(Math.max(FIRST_ROOM, size, 2 * old.length))
      this.#bytes.set(old)
    }
    this.#bytes.set(chunk, this.size)
    this.#index.push(atMs, chunk.length)
    this.size = size
  }

  *[Symbol.iterator](): Generator<[atMs: number, chunk: Uint8Array]> {
    for (let i = 0, offset = 0; i < this.#index.length; i += 2) {
      const end = offset + (this.#index[i + 1] ?? 0)
      yield [this.#index[i] ?? 0, this.#bytes.subarray(offset, end)]
      offset = end
    }
  }

  /** It keeps its room. */
  clear(): void {
    this.size = 0
    this.#index = []
  }

  /** Clears this tape, and gives one with what it held. */
  takeAll(): Tape {
    const taken = new Tape()
    taken.size = this.size
    taken.#bytes = Buffer.from(this.#bytes.subarray(0, this.size))
    taken.#index = this.#index
    this.clear()
    return taken
  }

  get lastMs(): number {
    return this.#index.at(-2) ?? 0
  }

  /** From a little before that many bytes, so that a word which was split there is whole. */
  textSince(size: number): string {
    return Buffer.from(this.#bytes.buffer).toString('latin1', Math.max(0, size - OVERLAP), this.size)
  }

  static unpack({ bytes, index }: PackedTape): Tape {
    const tape = new Tape()
    for (let i = 0; i < index.length; i += 2)
      tape.add(index[i] ?? 0, bytes.subarray(tape.size, tape.size + (index[i + 1] ?? 0)))
    return tape
  }

  pack(): PackedTape {
    return { bytes: this.#bytes.slice(0, this.size), index: new Float64Array(this.#index) }
  }
}

/** A character that was split between reads belongs to the read that completed it. */
export function unpackReads({ bytes, index }: PackedTape): Read[] {
  const decoder = new TextDecoder()
  const reads: Read[] = []
  for (let i = 0, offset = 0; i < index.length; i += 2) {
    const end = offset + (index[i + 1] ?? 0)
    const text = decoder.decode(bytes.subarray(offset, end), { stream: true })
    if (text) reads.push([toMicros(index[i] ?? 0), text])
    offset = end
  }
  return reads
}
