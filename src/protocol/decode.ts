import { asList, asObject, asText, isObject, parseJson } from '../support/json.ts'
import { clip, quote } from '../support/text.ts'
import { type Answer, emptyAnswer, errorText, type Output, QUEUED } from './answer.ts'
import type { Dialect } from './dialect.ts'
import { findDialect } from './dialects/index.ts'
import { bodyText, type Exchange, type Failure } from './exchange.ts'
import { describeGivingUp, finishAnswer } from './finish-answer.ts'
import { type Frame, splitFrames } from './frames.ts'
import { describeStall } from './hang-up.ts'
import { readServiceTier } from './usage.ts'

export type Decoded = { answer: Answer; failure?: undefined } | { answer?: undefined; failure: Failure }

/** Removes secrets from a server's text. Apply it before shortening the text, which could cut a secret in half. */
export type Redact = (text: string) => string

const MAX_MESSAGE_LENGTH = 400

const EMPTY_STREAM_MESSAGE = 'The server ended the stream with no output, no finish reason and no counts.'

const isEmpty = ({ outputs, finishReason, promptTokens, outputTokens }: Answer) =>
  outputs.length === 0 && finishReason === null && promptTokens === null && !outputTokens

/** Decodes an exchange into an answer, or into exactly one failure. */
export function decode(exchange: Exchange, redact: Redact = (text) => text): Decoded {
  const { status, failure, abandoned } = exchange
  const dialect = findDialect(exchange.path)
  const failed = (kind: Failure['kind'], message: string): Decoded => ({
    failure: { kind, message: clip(redact(message), MAX_MESSAGE_LENGTH), ...(kind === 'http' && status && { status }) },
  })
  if (!dialect) return failed('protocol', `${exchange.path} is not a model's route.`)
  if (status !== null && (status < 200 || status > 299)) {
    return failed('http', `HTTP ${status}: ${httpMessage(exchange, dialect, redact)}`)
  }

  const { answer, recognised, garbage } = readFrames(exchange, dialect)
  if (answer.error) return failed('stream', answer.error)
  const unexpected = (text: string) => `Expected ${dialect.label}, but got ${describeBody(text, redact)}.`
  if (garbage !== undefined && recognised) return failed('protocol', unexpected(garbage))
  if (answer.finishReason === QUEUED) return { answer }
  // After the final frame, an error while closing the connection does not fail the call.
  const isWhole =
    answer.done || (answer.finishReason !== null && answer.openChoices.length === 0 && !failure && !abandoned)
  if (isWhole && recognised)
    return isEmpty(answer) ? failed('stream', EMPTY_STREAM_MESSAGE) : { answer: { ...answer, done: true } }
  const stall = abandoned && describeStall(exchange, answer.outputs)
  if (abandoned) return stall ? failed('timeout', stall) : { answer }
  if (failure?.kind === 'network' && status !== null) {
    return failed('stream', `The connection was lost before the answer ended: ${failure.message}`)
  }
  if (failure) return failed(failure.kind, failure.message)
  if (recognised) return failed('stream', 'The stream ended before its final frame. The server may have crashed.')
  return failed('protocol', unexpected(bodyText(exchange)))
}

/** The output that a call gave before it failed. */
export function listPartialOutputs(exchange: Exchange): Output[] {
  const dialect = findDialect(exchange.path)
  if (!dialect || (exchange.status ?? 500) > 299) return []
  return readFrames(exchange, dialect).answer.outputs
}

/** Whether an unparsable frame may have held output. Keep-alives and events with unknown names did not. */
const isGarbage = ({ data, event, unterminated }: Frame) =>
  !unterminated && /^\s*\{|"\s*:/.test(data) && (!event || /^(message|content_block|response)/.test(event))

function readError({ data, event }: Frame, value: unknown): string | null {
  const { error, type, object } = asObject(value)
  const isError = event === 'error' || type === 'error' || object === 'error'
  return errorText(error) ?? (isError ? (errorText(value ?? data) ?? 'an error') : null)
}

/** Without `alt=sse`, Gemini streams its frames as one JSON array. They then all get the same timestamp. */
function listFrames(exchange: Exchange, { framing }: Dialect): Frame[] {
  const { frames, whole } = splitFrames(exchange, framing)
  const [first] = frames
  if (!first || !whole || framing === 'json' || !first.data.trimStart().startsWith('[')) return frames
  return asList(parseJson(first.data)).map((value) => ({ ...first, data: JSON.stringify(value) }))
}

function readFrames(exchange: Exchange, dialect: Dialect) {
  const answer = emptyAnswer()
  let recognised = false
  let garbage: string | undefined
  for (const frame of listFrames(exchange, dialect)) {
    if (frame.data.trim() === '[DONE]') {
      answer.done ||= dialect.endsWithDone === true
      recognised ||= answer.done
      continue
    }
    const parsed = parseJson(frame.data)
    const value = dialect.framing === 'json' && Array.isArray(parsed) ? { list: parsed } : parsed
    const { done, outputs, finishReason } = answer
    const chunks = outputs.length
    const error = readError(frame, value)
    if (error) answer.error = error
    else if (isObject(value)) recognised = dialect.read(value, frame.atMs, answer) || recognised
    else if (!done && isGarbage(frame)) garbage ??= frame.data
    if (isObject(value)) readServiceTier([value.response, value.interaction].find(isObject) ?? value, answer)
    answer.error ??= describeGivingUp(answer.finishReason)
    // Frames after the end of an answer can only add counts and costs.
    if (done) Object.assign(answer, { finishReason, error: null, outputs: outputs.slice(0, chunks) })
    if (answer.error) break
  }
  finishAnswer(answer)
  return { answer, recognised, garbage }
}

function httpMessage(exchange: Exchange, dialect: Dialect, redact: Redact): string {
  const text = bodyText(exchange)
  const value = parseJson(text)
  const body = asObject(asList(value)[0] ?? value)
  const said = errorText(body.error) ?? asText(body.message) ?? asText(body.detail)
  return said ?? `expected ${dialect.label}, but got ${describeBody(text, redact)}.`
}

function describeBody(body: string, redact: Redact): string {
  const text = redact(body.trimStart().slice(0, 10_000)).trim()
  if (!text) return 'an empty body'
  if (!text.startsWith('<')) return quote(text)
  const title = /<(?:title|h1)[^<>]*>([^<]+)/i.exec(text)?.[1]
  return title ? `an HTML page titled ${quote(title.trim())}` : 'an HTML page'
}
