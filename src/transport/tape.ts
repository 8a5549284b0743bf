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

/** Collects reads as they arrive, and does nothing else: parsing waits until the call is over. */
export class Tape {
  size = 0
  #chunks: Uint8Array[] = []
  #index: number[] = []

  add(atMs: number, chunk: Uint8Array): void {
    this.#chunks.push(chunk)
    this.#index.push(atMs, chunk.length)
    this.size += chunk.length
  }

  *[Symbol.iterator](): Generator<[atMs: number, chunk: Uint8Array]> {
    for (const [i, chunk] of this.#chunks.entries()) yield [this.#index[2 * i] ?? 0, chunk]
  }

  get lastMs(): number {
    return this.#index.at(-2) ?? 0
  }

  /** From a little before that many bytes, so that a word which was split there is whole. */
  textSince(size: number): string {
    let from = this.#chunks.length
    for (let at = this.size; from > 0 && at > size - OVERLAP; ) at -= this.#chunks[--from]?.length ?? 0
    return Buffer.concat(this.#chunks.slice(from)).toString('latin1')
  }

  static unpack({ bytes, index }: PackedTape): Tape {
    const tape = new Tape()
    for (let i = 0; i < index.length; i += 2)
      tape.add(index[i] ?? 0, bytes.subarray(tape.size, tape.size + (index[i + 1] ?? 0)))
    return tape
  }

  pack(): PackedTape {
    const bytes = new Uint8Array(this.size)
    let offset = 0
    for (const chunk of this.#chunks) {
      bytes.set(chunk, offset)
      offset += chunk.length
    }
    return { bytes, index: new Float64Array(this.#index) }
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
