import { asObject, isObject, type JsonObject, parseJson } from '../../support/json.ts'
import type { Redact } from '../decode.ts'
import { findDialect, generates } from '../dialects/index.ts'
import { bodyText, type Exchange, type Failure, type Read } from '../exchange.ts'
import { readAnswerConstraints } from '../fake-answers/answer-constraints.ts'
import { type Frame, frameText, splitFrames } from '../frames.ts'
import { DESCRIPTIVE } from '../prompt/prompt-text.ts'
import { Scrubber } from './scrubber.ts'

/** What is needed to remove one call's private data from a recording. */
export interface CallPrivacy {
  /** The request's body. */
  body: JsonObject
  /** Removes keys from an answer. It leaves short keys alone, since they may be ordinary words. */
  redactAnswer: Redact
  /** Removes keys and quotations of the prompt from an error. */
  redactError: Redact
}

const NO_SECRETS: CallPrivacy = { body: {}, redactAnswer: (text) => text, redactError: (text) => text }

/** Fields that are kept as they are, because clients validate their values or prices depend on them. */
const VALIDATED_FIELDS = [
  'created_at',
  'service_tier',
  'speed',
  'inference_geo',
  'phase',
  'truncation',
  'effort',
  'tool_choice',
  'system_fingerprint',
]

/** Redacts each string separately, so that the result is still valid JSON. */
const redactTexts = (value: unknown, redact: Redact) =>
  JSON.stringify(value, (_key, inner: unknown) => (typeof inner === 'string' ? redact(inner) : inner))

/**
 * Returns the exchange as a recording stores it: the same frames at the same times, without private data. Unless
 * `keepText` is set, an error's body is replaced with the message of `failure`.
 */
export function scrub(
  exchange: Exchange,
  failure: Failure | undefined,
  keepText: boolean,
  privacy = NO_SECRETS,
): Exchange {
  const dialect = findDialect(exchange.path)
  const cleanError = (value: unknown) => {
    if (keepText && typeof value === 'object') return redactTexts(value, privacy.redactError)
    const message = failure?.message ?? 'an error'
    const kind = asObject(value).event_type === 'error' ? { event_type: 'error' } : { type: 'error' }
    return JSON.stringify({ ...kind, error: dialect?.framing === 'ndjson' ? message : { message } })
  }
  const base = { ...exchange, ...(exchange.failure && failure && { failure }) }
  if (!dialect || failure?.kind === 'http')
    return { ...base, reads: [[exchange.reads.at(-1)?.[0] ?? 0, cleanError(parseJson(bodyText(exchange)))]] }

  const { frames, whole } = splitFrames(exchange, dialect.framing)
  const scrubber = new Scrubber({
    text: keepText ? privacy.redactAnswer : undefined,
    isScoring: !generates(dialect),
    fields: [...DESCRIPTIVE, ...VALIDATED_FIELDS, ...dialect.descriptive],
    wanted: readAnswerConstraints(privacy.body),
  })
  const cleanFrame = ({ data, event }: Frame) => {
    const value = parseJson(data)
    if (event === 'error' || asObject(value).error || asObject(value).type === 'error') return cleanError(value)
    const { response, interaction } = asObject(value)
    const { error } = asObject(response)
    if (error && isObject(response)) response.error = parseJson(redactTexts(error, privacy.redactError))
    for (const holder of [value, interaction].filter(isObject))
      holder.errors &&= parseJson(redactTexts(holder.errors, privacy.redactError))
    if (isObject(value) || (whole && Array.isArray(value))) return scrubber.clean(value)
    return data.trim() === '[DONE]' ? '[DONE]' : undefined
  }
  const cleaned = frames.map(cleanFrame)
  scrubber.finish()

  const reads: Read[] = []
  for (const [i, { atMs, event }] of frames.entries()) {
    const value = cleaned[i]
    if (!value) continue
    const data = typeof value === 'string' ? value : JSON.stringify(value)
    const text = whole ? data : frameText(dialect.framing, data, event)
    const last = reads.at(-1)
    if (last?.[0] === atMs) last[1] += text
    else reads.push([atMs, text])
  }
  return { ...base, reads }
}
