import { asObject, isObject, parseJson } from '../support/json.ts'
import { findDialect, generates } from './dialects/index.ts'
import type { Exchange, Failure, Read } from './exchange.ts'
import { type Frame, frameText, splitFrames } from './frames.ts'
import { DESCRIPTIVE } from './prompt-text.ts'
import { Scrubber } from './scrubber.ts'

/**
 * The exchange as a recording keeps it: the same frames at the same times, with nothing that is private.
 * `failure` is what it decoded to, which stands in for the error text on the wire.
 */
export function scrub(exchange: Exchange, failure: Failure | undefined, keepText: boolean): Exchange {
  const dialect = findDialect(exchange.path)
  const error = JSON.stringify({
    type: 'error',
    error: dialect?.framing === 'ndjson' ? failure?.message : { message: failure?.message },
  })
  const base = { ...exchange, ...(exchange.failure && failure && { failure }) }
  if (!dialect || failure?.kind === 'http') return { ...base, reads: [[exchange.reads.at(-1)?.[0] ?? 0, error]] }

  const { frames, whole } = splitFrames(exchange, dialect.framing)
  const reads: Read[] = []
  const add = (atMs: number, text: string) => {
    const last = reads.at(-1)
    if (last?.[0] === atMs) last[1] += text
    else reads.push([atMs, text])
  }
  // The only text in an answer of scores is an echo of the request.
  const scrubber = new Scrubber({
    text: keepText && generates(dialect),
    numbers: keepText || !generates(dialect),
    fields: [...DESCRIPTIVE, ...dialect.descriptive],
  })
  const cleanFrame = ({ data, event }: Frame) => {
    const value = parseJson(data)
    if (event === 'error' || asObject(value).error || asObject(value).type === 'error') return error
    if (isObject(value) || (whole && Array.isArray(value))) return scrubber.clean(value)
    return data.trim() === '[DONE]' ? '[DONE]' : undefined
  }
  const cleaned = frames.map(cleanFrame)
  scrubber.finish()
  for (const [i, { atMs, event }] of frames.entries()) {
    const value = cleaned[i]
    const data = typeof value === 'string' ? value : JSON.stringify(value)
    if (value) add(atMs, whole ? data : frameText(dialect.framing, data, event))
  }
  return { ...base, reads }
}
