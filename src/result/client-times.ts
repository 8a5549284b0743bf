import type { Answer, Output } from '../protocol/answer.ts'
import { toMicros } from '../support/micros.ts'

/** Tokens a second, or `null` over no time. */
export function rate(tokens: number | null, ms: number | null): number | null {
  const perSecond = tokens && ms && tokens > 0 && ms > 0 ? (tokens * 1000) / ms : Number.NaN
  return Number.isFinite(perSecond) ? perSecond : null
}

const spanOf = (outputs: Output[]) => toMicros((outputs.at(-1)?.atMs ?? 0) - (outputs[0]?.atMs ?? 0))

/**
 * A buffer that is flushed at once still reaches us as several reads, microseconds apart. So a burst is output that
 * took no time, came faster than any model writes, or came quickly after a wait that dwarfs it.
 */
function isBurst(outputs: Output[]): boolean {
  const spanMs = spanOf(outputs)
  const meanGapMs = spanMs / Math.max(1, outputs.length - 1)
  return spanMs <= 1 || meanGapMs < 0.05 || (meanGapMs < 0.5 && spanMs < 0.02 * (outputs[0]?.atMs ?? 0))
}

/** The first token opens the timed span, so it is not counted; nor is reasoning that was not streamed in full. */
export function clientRate({ outputs, outputTokens, reasoningTokens, reasoningSummarised }: Answer): number | null {
  if (outputTokens === null) return null
  const allStreamed = !reasoningTokens || (!reasoningSummarised && outputs.some(({ reasoning }) => reasoning))
  const timed = allStreamed ? outputs : outputs.filter(({ reasoning }) => !reasoning)
  const tokens = allStreamed ? outputTokens : outputTokens - reasoningTokens
  return isBurst(timed) ? null : rate(tokens - 1, spanOf(timed))
}

export const listGaps = (outputs: Output[]): number[] =>
  isBurst(outputs) ? [] : outputs.slice(1).map(({ atMs }, i) => toMicros(atMs - (outputs[i]?.atMs ?? 0)))
