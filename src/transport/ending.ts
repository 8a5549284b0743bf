// Some gateways leave the response open after its last frame. This ends such a call without waiting for its timeout.

import { decode } from '../protocol/decode.ts'
import { findDialect } from '../protocol/dialects/index.ts'
import type { Exchange } from '../protocol/exchange.ts'
import { setUnrefTimeout } from '../support/clock.ts'
import { decompress } from './decompress.ts'
import { type TimedBytes, unpackReads } from './timed-bytes.ts'

/** A normal response closes between two checks, so it is never parsed while other streams are being timed. */
const CHECK_INTERVAL_MS = 400

interface OpenResponse extends Pick<Exchange, 'path' | 'streamed'> {
  tape: TimedBytes
  encoding: string | null | undefined
}

async function isComplete({ path, streamed, tape, encoding }: OpenResponse): Promise<boolean> {
  const decompressed = await decompress(tape, encoding)
  const reads = decompressed ? unpackReads(decompressed.pack()) : []
  // `abandoned` stops the decoder from treating the end of the reads as the end of the body.
  const exchange = { path, streamed, status: 200, contentType: '', startMs: 0, endMs: 0, lagMs: 0, abandoned: true }
  return decode({ ...exchange, reads }).answer?.done === true
}

/** Calls `onComplete` when a complete answer has been left open for a while. Returns a function that stops watching. */
export function watchEnding(response: OpenResponse, onComplete: () => void): () => void {
  const { tape, encoding } = response
  const ending = findDialect(response.path)?.ending
  let [seen, parsed, mayHaveEnded, isOver] = [0, 0, false, false]
  const check = async () => {
    const size = tape.size
    if (mayHaveEnded && size > parsed) {
      parsed = size
      if ((await isComplete(response)) && !isOver) return onComplete()
    }
    // Compressed bytes cannot be searched for the last frame, so only a pause suggests that the answer has ended.
    if (encoding) mayHaveEnded = size === seen
    else mayHaveEnded ||= size > seen && ending?.test(tape.textSince(seen)) === true
    seen = size
    if (!isOver) cancel = setUnrefTimeout(CHECK_INTERVAL_MS, check)
  }
  let cancel = ending ? setUnrefTimeout(CHECK_INTERVAL_MS, check) : () => {}
  return () => {
    isOver = true
    cancel()
  }
}
