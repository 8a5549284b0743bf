// Some gateways leave the body open after an answer's last frame. Such a call is over, and must not wait for its timeout.

import { decode } from '../protocol/decode.ts'
import { findDialect } from '../protocol/dialects/index.ts'
import type { Exchange } from '../protocol/exchange.ts'
import { ifStillRunning } from '../support/clock.ts'
import { decompress } from './decompress.ts'
import { type Tape, unpackReads } from './tape.ts'

/** An answer that ends as it should is closed between two looks, and so is never parsed while other streams are timed. */
const LOOK_MS = 400

interface Flowing extends Pick<Exchange, 'path' | 'streamed'> {
  tape: Tape
  encoding: string | null | undefined
}

async function isWhole({ path, streamed, tape, encoding }: Flowing): Promise<boolean> {
  const plainTape = await decompress(tape, encoding)
  const reads = plainTape ? unpackReads(plainTape.pack()) : []
  // As of a call that was hung up on, so that the end of the reads is not taken for the end of the body.
  const exchange = { path, streamed, status: 200, contentType: '', startMs: 0, endMs: 0, lagMs: 0, abandoned: true }
  return decode({ ...exchange, reads }).answer?.done === true
}

/** Calls `onWhole` when an answer has been whole for a while. Returns the function that stops looking. */
export function watchEnding(flowing: Flowing, onWhole: () => void): () => void {
  const { tape, encoding } = flowing
  const ending = findDialect(flowing.path)?.ending
  let [seen, parsed, mayHaveEnded, isOver] = [0, 0, false, false]
  const look = async () => {
    const size = tape.size
    if (mayHaveEnded && size > parsed) {
      parsed = size
      if ((await isWhole(flowing)) && !isOver) return onWhole()
    }
    // Of a compressed answer, only a silence says that it may have ended.
    if (encoding) mayHaveEnded = size === seen
    else mayHaveEnded ||= size > seen && ending?.test(tape.textSince(seen)) === true
    seen = size
    if (!isOver) cancel = ifStillRunning(LOOK_MS, look)
  }
  let cancel = ending ? ifStillRunning(LOOK_MS, look) : () => {}
  return () => {
    isOver = true
    cancel()
  }
}
