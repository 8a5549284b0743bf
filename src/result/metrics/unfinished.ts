import type { Output } from '../../protocol/answer.ts'
import type { Exchange, Failure } from '../../protocol/exchange.ts'
import { findLongestGap, measureSilence } from '../../protocol/hang-up.ts'
import { toMicros } from '../../support/micros.ts'
import { rate } from './rate.ts'

/** How far a call got that failed, or that the app hung up on. It is in no statistic, but may be known to break a limit. */
export interface Unfinished {
  /** `null` when no true clock saw it. */
  afterMs: number | null
  timedOut: boolean
  /** It is one of the errors. Otherwise it is a sample, whose TTFT and gaps count already. */
  failed: boolean
  /** These two are `null` with no streamed output. The silence at its end is a gap too. */
  firstOutputMs: number | null
  longestGapMs: number | null
  maxTokens: number | null
}

export function describeUnfinished(
  exchange: Exchange,
  outputs: Output[],
  failure: Failure | undefined,
  maxTokens: number | null,
): Unfinished {
  const isTimed = exchange.fake !== 'scaled'
  const firstOutputMs = (isTimed && exchange.streamed ? outputs[0]?.atMs : null) ?? null
  const longestGapMs = toMicros(Math.max(findLongestGap(outputs), measureSilence(exchange, outputs)))
  return {
    afterMs: isTimed ? exchange.endMs : null,
    timedOut: failure?.kind === 'timeout',
    failed: failure !== undefined,
    firstOutputMs,
    longestGapMs: firstOutputMs === null ? null : longestGapMs,
    maxTokens,
  }
}

/** `null` where a sample has it already. */
export const waitForOutput = ({ failed, firstOutputMs, afterMs }: Unfinished) =>
  failed || firstOutputMs === null ? (firstOutputMs ?? afterMs) : null

/** It cannot have written more than its cap. */
export const fastestRate = ({ timedOut, firstOutputMs, afterMs, maxTokens }: Unfinished) =>
  timedOut && firstOutputMs !== null && afterMs !== null ? rate(maxTokens, afterMs - firstOutputMs) : null
