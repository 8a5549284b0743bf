import type { Transform } from 'node:stream'
import { MAX_ANSWER_BYTES } from '../protocol/exchange.ts'
import { onDemand } from '../support/on-demand.ts'
import { TimedBytes } from './timed-bytes.ts'

function openTransform(encoding: string): Transform | undefined {
  const zlib = onDemand('node:zlib')
  if (/^(x-)?gzip$|^deflate$/.test(encoding)) return zlib.createUnzip()
  if (encoding === 'br') return zlib.createBrotliDecompress()
  // Available from Node 22.15.
  const createZstd: unknown = Reflect.get(zlib, 'createZstdDecompress')
  return encoding === 'zstd' && typeof createZstd === 'function' ? createZstd() : undefined
}

interface Decoder {
  /** The bytes that this chunk completes. `undefined` from the moment that the body is unreadable or too large. */
  decode(chunk: Uint8Array): Promise<Uint8Array[] | undefined>
  close(): void
}

/** Decompresses a body one chunk at a time. `undefined` if the body is not compressed. */
export function openDecoder(contentEncoding: string | null | undefined): Decoder | undefined {
  const encoding = contentEncoding?.trim().toLowerCase()
  if (!encoding || encoding === 'identity') return undefined
  const transform = openTransform(encoding)
  const pieces: Uint8Array[] = []
  let size = 0
  let giveUp = () => {}
  transform?.on('error', () => {}).on('close', () => giveUp())
  transform?.on('data', (bytes: Uint8Array) => {
    pieces.push(bytes)
    size += bytes.length
    if (size > MAX_ANSWER_BYTES) transform.destroy()
  })
  return {
    decode: (chunk) =>
      new Promise((resolve) => {
        giveUp = () => resolve(undefined)
        if (!transform || transform.destroyed) return giveUp()
        transform.write(chunk, (error) => resolve(error || size > MAX_ANSWER_BYTES ? undefined : pieces.splice(0)))
      }),
    close: () => transform?.destroy(),
  }
}

/** Decompresses a body, giving each piece the time of the read that completed it. `undefined` if it is unreadable. */
export async function decompress(
  body: TimedBytes,
  contentEncoding: string | null | undefined,
): Promise<TimedBytes | undefined> {
  const decoder = openDecoder(contentEncoding)
  if (!decoder) return body
  const decompressed = new TimedBytes()
  try {
    for (const [atMs, chunk] of body) {
      const pieces = await decoder.decode(chunk)
      if (!pieces) return undefined
      for (const piece of pieces) decompressed.add(atMs, piece)
    }
    return decompressed
  } finally {
    decoder.close()
  }
}
