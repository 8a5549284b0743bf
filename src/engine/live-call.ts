import { type Decoded, decode } from '../protocol/decode.ts'
import type { Dialect } from '../protocol/dialect.ts'
import type { Failure } from '../protocol/exchange.ts'
import { withoutEchoes } from '../protocol/privacy/echoes.ts'
import { type CallPrivacy, scrub } from '../protocol/privacy/scrub.ts'
import type { Endpoint } from '../providers/endpoint.ts'
import { type Call, type MetricOptions, type RawCall, readCall, readRecordedCall } from '../result/call.ts'
import type { JsonObject } from '../support/json.ts'
import type { Session } from './session.ts'

/** A decoded live call. Secrets and prompt text have been removed from its error message. */
export type RedactedCall = Decoded & { privacy: CallPrivacy }

export function decodeAndRedact(
  { exchange }: Pick<RawCall, 'exchange'>,
  endpoint: Endpoint,
  dialect: Dialect,
  body: JsonObject,
): RedactedCall {
  const redactError = (text: string) => withoutEchoes(endpoint.redact(text), dialect.prompt(body))
  return { ...decode(exchange, redactError), privacy: { body, redactError, redactAnswer: endpoint.redactAnswer } }
}

/** A protocol error quotes the unreadable response. That may be answer text, so a recording must not store it. */
const withoutQuote = (failure: Failure): Failure =>
  failure.kind === 'protocol'
    ? { ...failure, message: failure.message.replace(/but got ".*/s, 'but got other text.') }
    : failure

/** Builds a finished call's entry in its run. When recording, the entry also has the scrubbed exchange to store. */
export function finishLiveCall(raw: RawCall, decoded: RedactedCall, terms: MetricOptions, { recorder }: Session): Call {
  if (recorder.source !== 'record') return readCall(raw, decoded, terms)
  const failure = decoded.failure && withoutQuote(decoded.failure)
  const kept = { ...raw, failure, exchange: scrub(raw.exchange, failure, recorder.keepText, decoded.privacy) }
  // The metrics come from the scrubbed exchange, so that recording and replaying give identical results.
  return { ...readRecordedCall(kept, terms), raw: kept }
}
