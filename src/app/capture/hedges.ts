// A hedged request sends the same prompt twice, and cancels the slower attempt once the other has answered.

import type { Decoded } from '../../protocol/decode.ts'
import { type CallToName, isSameRequest } from '../../steps/step-book.ts'
import type { TimedResponse } from '../../transport/tap/stopwatch.ts'

export type HedgeAttempt = CallToName &
  Pick<TimedResponse, 'exchange' | 'headersAtMs' | 'closedByApp'> & { decoded: Decoded }

/** An app that closes a call later than this after the other attempt's end did so for another reason. */
const MAX_CANCEL_DELAY_MS = 1000

/** Whether the app closed `call` because another attempt at the same request had begun to answer. */
export function isSuperseded(call: HedgeAttempt, all: readonly HedgeAttempt[]): boolean {
  if (!call.closedByApp || call.decoded.answer?.done) return false
  const [startMs, closedMs] = call.span
  return all.some((other) => {
    const { span, headersAtMs = Infinity, decoded } = other
    const hasWon = decoded.answer?.done || (decoded.answer?.outputs.length && span[1] > closedMs)
    const isInTime = headersAtMs <= closedMs && closedMs <= span[1] + MAX_CANCEL_DELAY_MS + call.exchange.lagMs
    if (!hasWon || !isInTime || span[1] <= startMs) return false
    return span[0] < startMs ? isSameRequest(other, call) : isSameRequest(call, other)
  })
}
