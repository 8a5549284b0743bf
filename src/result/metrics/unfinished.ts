import type { Output } from '../../protocol/answer.ts'
import type { Exchange, Failure } from '../../protocol/exchange.ts'
import { findLongestGap, measureSilence } from '../../protocol/hang-up.ts'
import { roundMs } from '../../support/round-ms.ts'
import { rate } from './rate.ts'

/** How far a failed or cancelled call got. Statistics omit it, but it may already have broken a limit. */
export interface Unfinished {
  /** When the call ended; `null` if a fake answered at a scaled speed. */
  afterMs: number | null
  timedOut: boolean
  /** If false, the app cancelled the call, and it is a sample whose TTFT and gaps are already counted. */
  failed: boolean
  /** `null` if no output was streamed. */
  firstOutputMs: number | null
  /** Includes the silence before the call ended. */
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
  const longestGapMs = roundMs(Math.max(findLongestGap(outputs), measureSilence(exchange, outputs)))
  return {
    afterMs: isTimed ? exchange.endMs : null,
    timedOut: failure?.kind === 'timeout',
    failed: failure !== undefined,
    firstOutputMs,
    longestGapMs: firstOutputMs === null ? null : longestGapMs,
    maxTokens,
  }
}

/** The lowest TTFT that the call could have had; `null` if its sample has the real one. */
export const waitForOutput = ({ failed, firstOutputMs, afterMs }: Unfinished) =>
  failed || firstOutputMs === null ? (firstOutputMs ?? afterMs) : null

/** The highest rate that a timed-out call could have had, given its token limit. */
export const fastestRate = ({ timedOut, firstOutputMs, afterMs, maxTokens }: Unfinished) =>
  timedOut && firstOutputMs !== null && afterMs !== null ? rate(maxTokens, afterMs - firstOutputMs) : null
