import { type Decoded, decode } from '../protocol/decode.ts'
import type { Dialect } from '../protocol/dialect.ts'
import type { Failure } from '../protocol/exchange.ts'
import { withoutEchoes } from '../protocol/privacy/echoes.ts'
import { type Privacy, scrub } from '../protocol/privacy/scrub.ts'
import type { Endpoint } from '../providers/endpoint.ts'
import { type Call, type RawCall, readCall, readRecordedCall, type Terms } from '../result/call.ts'
import type { JsonObject } from '../support/json.ts'
import type { Session } from './session.ts'

/** A decoded live call. Secrets and prompt text have been removed from its error message. */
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

/** A protocol error quotes the unreadable response. That may be answer text, so a recording must not store it. */
const withoutQuote = (failure: Failure): Failure =>
  failure.kind === 'protocol'
    ? { ...failure, message: failure.message.replace(/but got ".*/s, 'but got other text.') }
    : failure

/** Builds a finished call's entry in its run. When recording, the entry also has the scrubbed exchange to store. */
export function takeCall(raw: RawCall, decoded: Heard, terms: Terms, { recorder }: Session): Call {
  if (recorder.source !== 'record') return readCall(raw, decoded, terms)
  const failure = decoded.failure && withoutQuote(decoded.failure)
  const kept = { ...raw, failure, exchange: scrub(raw.exchange, failure, recorder.keepText, decoded.privacy) }
  // The metrics come from the scrubbed exchange, so that recording and replaying give identical results.
  return { ...readRecordedCall(kept, terms), raw: kept }
}
