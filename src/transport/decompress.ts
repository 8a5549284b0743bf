import type { Transform } from 'node:stream'
import { MAX_ANSWER_BYTES, TOO_LARGE } from '../protocol/exchange.ts'
import { onDemand } from '../support/on-demand.ts'
import { TimedBytes } from './timed-bytes.ts'

function openDecoder(encoding: string): Transform | undefined {
  const zlib = onDemand('node:zlib')
  if (/^(x-)?gzip$|^deflate$/.test(encoding)) return zlib.createUnzip()
  if (encoding === 'br') return zlib.createBrotliDecompress()
  // Available from Node 22.15.
  const createZstd: unknown = Reflect.get(zlib, 'createZstdDecompress')
  return encoding === 'zstd' && typeof createZstd === 'function' ? createZstd() : undefined
}

/** Decompresses a body, giving each piece the time of the read that completed it. `undefined` if it is unreadable. */
export async function decompress(
  body: TimedBytes,
  contentEncoding: string | null | undefined,
): Promise<TimedBytes | undefined> {
  const encoding = contentEncoding?.trim().toLowerCase()
  if (!encoding || encoding === 'identity') return body
  const decoder = openDecoder(encoding)
  if (!decoder) return undefined
  const decompressed = new TimedBytes()
  let atMs = 0
  let settle: (isReadable: boolean) => void = () => {}
  decoder.on('error', () => settle(false))
  decoder.on('data', (bytes: Uint8Array) => {
    decompressed.add(atMs, bytes)
    if (decompressed.size > MAX_ANSWER_BYTES) decoder.destroy(new Error(TOO_LARGE.message))
  })
  try {
    for (const read of body) {
      atMs = read[0]
      const isReadable = await new Promise<boolean>((resolve) => {
        settle = resolve
        decoder.write(read[1], (error) => resolve(!error))
      })
      if (!isReadable) return undefined
    }
    return decompressed
  } finally {
    decoder.destroy()
  }
}
