import { type Decoded, decode } from '../protocol/decode.ts'
import type { Dialect } from '../protocol/dialect.ts'
import type { Failure } from '../protocol/exchange.ts'
import { withoutEchoes } from '../protocol/privacy/echoes.ts'
import { type Privacy, scrub } from '../protocol/privacy/scrub.ts'
import type { Endpoint } from '../providers/endpoint.ts'
import { type Call, type RawCall, readCall, readRecordedCall, type Terms } from '../result/call.ts'
import type { JsonObject } from '../support/json.ts'
import type { Session } from './session.ts'

/** A live call, decoded. Its failure holds no key, and nothing of the prompt. */
export type Heard = Decoded & { privacy: Privacy }

export function decodePrivately(
  { exchange }: Pick<RawCall, 'exchange'>,
  endpoint: Endpoint,
  dialect: Dialect,
  body: JsonObject,
): Heard {
  const redactError = (text: string) => withoutEchoes(endpoint.redact(text), dialect.prompt(body))
  return { ...decode(exchange, redactError), privacy: { body, redactError, redactAnswer: endpoint.redactAnswer } }
}

/** What could not be read is quoted for the user's eyes, but may be the answer's text. */
const withoutQuote = (failure: Failure): Failure =>
  failure.kind === 'protocol'
    ? { ...failure, message: failure.message.replace(/but got ".*/s, 'but got other text.') }
    : failure

/** A call that has just ended, in the form that a run holds it. */
export function takeCall(raw: RawCall, heard: Heard, terms: Terms, { recorder }: Session): Call {
  if (recorder.source !== 'record') return readCall(raw, heard, terms)
  const failure = heard.failure && withoutQuote(heard.failure)
  const kept = { ...raw, failure, exchange: scrub(raw.exchange, failure, recorder.keepText, heard.privacy) }
  // A recording's result is read from what it keeps, so that it cannot differ from its replay.
  return { ...readRecordedCall(kept, terms), raw: kept }
}
