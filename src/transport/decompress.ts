import type { Transform } from 'node:stream'
import { MAX_ANSWER_BYTES, TOO_LARGE } from '../protocol/exchange.ts'
import { onDemand } from '../support/on-demand.ts'
import { Tape } from './tape.ts'

function openDecoder(encoding: string): Transform | undefined {
  const zlib = onDemand('node:zlib')
  if (/^(x-)?gzip$|^deflate$/.test(encoding)) return zlib.createUnzip()
  if (encoding === 'br') return zlib.createBrotliDecompress()
  // From Node 22.15.
  const createZstd: unknown = Reflect.get(zlib, 'createZstdDecompress')
  return encoding === 'zstd' && typeof createZstd === 'function' ? createZstd() : undefined
}

/** The tape's plain bytes, each at the time of the read that completed it; `undefined` if they cannot be had. */
export async function decompress(tape: Tape, contentEncoding: string | null | undefined): Promise<Tape | undefined> {
  const encoding = contentEncoding?.trim().toLowerCase()
  if (!encoding || encoding === 'identity') return tape
  const decoder = openDecoder(encoding)
  if (!decoder) return undefined
  const plainTape = new Tape()
  let atMs = 0
  let settle: (isReadable: boolean) => void = () => {}
  decoder.on('error', () => settle(false))
  decoder.on('data', (bytes: Uint8Array) => {
    plainTape.add(atMs, bytes)
    if (plainTape.size > MAX_ANSWER_BYTES) decoder.destroy(new Error(TOO_LARGE.message))
  })
  try {
    for (const read of tape) {
      atMs = read[0]
      const isReadable = await new Promise<boolean>((resolve) => {
        settle = resolve
        decoder.write(read[1], (error) => resolve(!error))
      })
      if (!isReadable) return undefined
    }
    return plainTape
  } finally {
    decoder.destroy()
  }
}
