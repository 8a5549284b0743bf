import { type Decoded, decode, type Redact } from '../../protocol/decode.ts'
import type { Prompt } from '../../protocol/dialect.ts'
import { withoutEchoes } from '../../protocol/echoes.ts'
import type { Exchange, Failure } from '../../protocol/exchange.ts'
import { scrub } from '../../protocol/scrub.ts'
import { type Call, type RawCall, readCall, readRecordedCall, type Terms } from '../../result/call.ts'
import type { Session } from '../session.ts'

/** Decodes a live call. Its failure holds no key, and nothing of `prompt`. */
export const decodePrivately = (exchange: Exchange, redact: Redact, prompt: Prompt): Decoded =>
  decode(exchange, (text) => withoutEchoes(redact(text), prompt))

/** What could not be read is quoted for the user's eyes, but may be the answer's text. */
const withoutQuote = (failure: Failure): Failure =>
  failure.kind === 'protocol'
    ? { ...failure, message: failure.message.replace(/but got ".*/s, 'but got other text.') }
    : failure

/** A call that has just ended, in the form that a run holds it. */
export function takeCall(raw: RawCall, decoded: Decoded, terms: Terms, { recorder }: Session): Call {
  if (recorder.source !== 'record') return readCall(raw, decoded, terms)
  const failure = decoded.failure && withoutQuote(decoded.failure)
  const kept = { ...raw, failure, exchange: scrub(raw.exchange, failure, recorder.keepText) }
  // A recording's result is read from what it keeps, so that it cannot differ from its replay.
  return { ...readRecordedCall(kept, terms), raw: kept }
}
