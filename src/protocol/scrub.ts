import { asObject, isObject, parseJson } from '../support/json.ts'
import { findDialect, generates } from './dialects/index.ts'
import type { Exchange, Failure, Read } from './exchange.ts'
import { type Frame, frameText, splitFrames } from './frames.ts'
import { DESCRIPTIVE } from './prompt-text.ts'

/** Echoes of the request, token ids, and what changes on every call for no reason. */
const DROPPED = new Set(
  [
    'context tokens token_ids prompt_token_ids logprobs prompt_logprobs prompt instructions input tools tool_choice',
    'metadata user safety_identifier prompt_cache_key __verbose obfuscation created_at error request_sha256',
  ].flatMap((names) => names.split(' ')),
)

const ARGUMENTS = new Set(['arguments', 'partial_json'])

const PLACEHOLDER = 'x '

interface Keeping {
  text: boolean
  /** Lists of numbers: vectors, on which retrieval depends; but in generated output, token ids. */
  numbers: boolean
  fields: readonly string[]
}

function scrubString(value: string, key: string): string {
  if (!ARGUMENTS.has(key)) return PLACEHOLDER
  // Clients parse tool arguments, so these stay valid JSON where they were, and blank where they were a fragment.
  return isObject(parseJson(value)) ? '{}' : ' '
}

function scrubValue(value: unknown, key: string, keep: Keeping): unknown {
  if (typeof value === 'string')
    return keep.text || value === '' || keep.fields.includes(key) ? value : scrubString(value, key)
  if (Array.isArray(value))
    return value.filter((item) => keep.numbers || typeof item !== 'number').map((item) => scrubValue(item, '', keep))
  if (!isObject(value)) return value
  // A tool call's arguments, as an object, are the model's text down to their keys and numbers.
  if (key === 'arguments' || key === 'input') return keep.text ? value : {}
  const isDropped = (name: string, inner: unknown) =>
    (DROPPED.has(name) && inner !== null && !(name === 'input' && value.type === 'tool_use')) ||
    // The Responses API echoes the request's output schema under `text`.
    (name === 'text' && isObject(inner))
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, inner]) =>
      isDropped(name, inner) ? [] : [[name, scrubValue(inner, name, keep)]],
    ),
  )
}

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
  const keep = {
    text: keepText && generates(dialect),
    numbers: keepText || !generates(dialect),
    fields: [...DESCRIPTIVE, ...dialect.descriptive],
  }
  const scrubFrame = ({ data, event }: Frame) => {
    const value = parseJson(data)
    if (event === 'error' || asObject(value).error || asObject(value).type === 'error') return error
    if (isObject(value) || (whole && Array.isArray(value))) return JSON.stringify(scrubValue(value, '', keep))
    return data.trim() === '[DONE]' ? '[DONE]' : undefined
  }
  for (const frame of frames) {
    const kept = scrubFrame(frame)
    if (kept) add(frame.atMs, whole ? kept : frameText(dialect.framing, kept, frame.event))
  }
  return { ...base, reads }
}
