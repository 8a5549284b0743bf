import { dialectOf } from '../providers/dialects/index.ts'
import { framesOf, frameText } from '../providers/frames.ts'
import { isObject, parseJson } from '../support/json.ts'
import type { Exchange, Failure, Read } from '../transport/exchange.ts'

/** The strings that describe an answer and are no part of it. Every other string is taken to be someone's text. */
const DESCRIPTIVE = new Set(
  'type object role model status id item_id call_id finish_reason done_reason stop_reason reason model_sha256'.split(
    ' ',
  ),
)

/** Echoes of the request, token ids, and what changes on every call for no reason. */
const DROPPED = new Set(
  [
    'context tokens token_ids prompt_token_ids logprobs prompt_logprobs prompt instructions input tools tool_choice',
    'metadata user safety_identifier prompt_cache_key __verbose obfuscation created_at error request_sha256',
  ].flatMap((names) => names.split(' ')),
)

const ARGUMENTS = new Set(['arguments', 'partial_json'])

const PLACEHOLDER = 'x '

function scrubValue(value: unknown, key: string, keepText: boolean): unknown {
  if (typeof value === 'string') {
    if (keepText || value === '' || DESCRIPTIVE.has(key)) return value
    // Clients parse tool arguments, so these stay valid JSON where they were, and blank where they were a fragment.
    return ARGUMENTS.has(key) ? (isObject(parseJson(value)) ? '{}' : ' ') : PLACEHOLDER
  }
  if (Array.isArray(value))
    return value.flatMap((item) => (keepText || typeof item !== 'number' ? [scrubValue(item, '', keepText)] : []))
  if (!isObject(value)) return value
  // A tool call's arguments, as an object, are the model's text down to their keys and numbers.
  if (key === 'arguments' || key === 'input') return keepText ? value : {}
  const isDropped = (name: string, inner: unknown) =>
    (DROPPED.has(name) && inner !== null && !(name === 'input' && value.type === 'tool_use')) ||
    // The Responses API echoes the request's output schema under `text`.
    (name === 'text' && isObject(inner))
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, inner]) =>
      isDropped(name, inner) ? [] : [[name, scrubValue(inner, name, keepText)]],
    ),
  )
}

/**
 * The exchange as a recording keeps it: the same frames at the same times, with nothing that is private.
 * `failure` is what it decoded to, which stands in for the error text on the wire.
 */
export function scrub(exchange: Exchange, failure: Failure | undefined, keepText: boolean): Exchange {
  const dialect = dialectOf(exchange.path)
  const error = JSON.stringify({
    type: 'error',
    error: dialect?.framing === 'ndjson' ? failure?.message : { message: failure?.message },
  })
  const base = { ...exchange, ...(exchange.failure && failure && { failure }) }
  if (!dialect || failure?.kind === 'http') return { ...base, reads: [[exchange.reads.at(-1)?.[0] ?? 0, error]] }

  const { frames, whole } = framesOf(exchange, dialect)
  const reads: Read[] = []
  const add = (atMs: number, text: string) => {
    const last = reads.at(-1)
    if (last?.[0] === atMs) last[1] += text
    else reads.push([atMs, text])
  }
  for (const { atMs, data, event } of frames) {
    const value = parseJson(data)
    const isError = event === 'error' || (isObject(value) && (value.error || value.type === 'error'))
    const kept = isError ? error : isObject(value) ? JSON.stringify(scrubValue(value, '', keepText)) : data.trim()
    if (isError || isObject(value) || kept === '[DONE]')
      add(atMs, whole ? kept : frameText(dialect.framing, kept, event))
  }
  return { ...base, reads }
}

/** Shorter runs of the prompt cannot be told from ordinary words. */
const ECHO_LENGTH = 16

function stringsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  if (Array.isArray(value)) return value.flatMap(stringsIn)
  return isObject(value)
    ? Object.entries(value).flatMap(([key, inner]) => (DESCRIPTIVE.has(key) ? [] : stringsIn(inner)))
    : []
}

/** Some servers quote the request in their errors. This takes out what `message` repeats of `prompt`. */
export function withoutEchoes(message: string, prompt: unknown): string {
  const texts = stringsIn(prompt)
  const isEcho = (from: number, to: number) =>
    to <= message.length && texts.some((text) => text.includes(message.slice(from, to)))
  let kept = ''
  for (let i = 0; i < message.length; ) {
    let end = i + ECHO_LENGTH
    if (isEcho(i, end)) while (isEcho(i, end + 1)) end++
    else end = i + (texts.find((text) => text.length > 3 && message.startsWith(text, i))?.length ?? 0)
    kept += end > i ? '[prompt]' : message[i]
    i = Math.max(end, i + 1)
  }
  return kept
}
