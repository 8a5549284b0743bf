import type { Decoded } from '../../protocol/decode.ts'
import type { Prompt } from '../../protocol/dialect.ts'
import { withoutEchoes } from '../../protocol/echoes.ts'
import { scrub } from '../../protocol/scrub.ts'
import { type Call, type RawCall, readCall, readRecordedCall, type Terms } from '../../result/call.ts'
import type { Session } from '../session.ts'

/** A call that has just ended, in the form that a run holds it. `prompt` is to be kept out of a recorded error. */
export function takeCall(raw: RawCall, decoded: Decoded, prompt: Prompt, terms: Terms, { recorder }: Session): Call {
  if (recorder.source !== 'record') return readCall(raw, decoded, terms)
  const failure = decoded.failure && { ...decoded.failure, message: withoutEchoes(decoded.failure.message, prompt) }
  const kept = { ...raw, failure, exchange: scrub(raw.exchange, failure, recorder.keepText) }
  // A recording's result is read from what it keeps, so that it cannot differ from its replay.
  return { ...readRecordedCall(kept, terms), raw: kept }
}
