// The client's rate counts only the tokens that were written between the first output and the last.

import { type Answer, countBytes, type Output } from '../../protocol/answer.ts'
import { isReasoningStreamed, splitChoices } from '../../protocol/settle.ts'
import { sum } from '../../stats/summary.ts'
import { countFlushes, FEW_FLUSHES, isBuffered, isBurst, measureSpan } from './flushes.ts'
import { rate } from './rate.ts'

/** Why a streamed and counted answer has no client rate: too much of it came at once, or it was not all streamed. */
export type RateDoubt = 'buffered' | 'unstreamed-tokens'

/** The tokens in the timed span, or why they are not known. */
type Timed = number | RateDoubt

/** The error in the rate that an estimate of the first flush may cause. */
const MOST_ERROR = 0.05
/** One token is seldom longer. */
const LONG_TOKEN_BYTES = 12

/** A token is at least one byte. A few, such as a stop token, are never streamed. */
const exceeds = (tokens: number, outputs: readonly Output[]) =>
  !outputs.some(({ unsized }) => unsized) && tokens > 1.1 * countBytes(outputs) + 4

/** The tokens of the first flush, by its share of the bytes. `null` where that cannot be told. */
function estimateFirst(outputs: readonly Output[], inFirst: number, tokens: number): number | null {
  const first = outputs.slice(0, inFirst)
  const spare = tokens - outputs.length
  if (spare <= 0) return Math.max(1, Math.round((inFirst * tokens) / outputs.length))
  if (first.some(({ unsized }) => unsized)) return null
  const areSingle = countBytes(first) <= LONG_TOKEN_BYTES * inFirst
  if (outputs.some(({ unsized }) => unsized)) return areSingle ? inFirst : null
  if (areSingle && spare < outputs.length / 2) return inFirst
  const byBytes = Math.round((tokens * countBytes(first)) / countBytes(outputs))
  return Math.min(Math.max(byBytes, inFirst), inFirst + spare)
}

function countTimed(outputs: readonly Output[], tokens: number): Timed {
  const { flushes, inFirst } = countFlushes(outputs)
  const areFew = flushes <= FEW_FLUSHES
  if (isBurst(outputs) || (areFew && isBuffered(outputs))) return 'buffered'
  const byRunningCount = (outputs.at(-1)?.counted ?? 0) - (outputs[inFirst - 1]?.counted ?? Infinity)
  const hasRunningCount = byRunningCount > 0 && byRunningCount < tokens
  if (hasRunningCount && !exceeds(byRunningCount, outputs)) return byRunningCount
  if (exceeds(tokens, outputs)) return 'unstreamed-tokens'
  const first = estimateFirst(outputs, inFirst, tokens)
  if (first === null || (areFew && tokens >= 4 * flushes)) return 'buffered'
  // The error of an estimate grows with the root of its tokens.
  return Math.sqrt(Math.max(0, first - inFirst)) > MOST_ERROR * (tokens - first) ? 'buffered' : tokens - first
}

/** A summary of uncounted reasoning shows in a count that is high for both the chunks and the bytes. */
function hidesReasoning({ outputs, reasoningSummarised, reasoningTokens }: Answer, tokens: number): boolean {
  if (!reasoningSummarised || reasoningTokens) return false
  const thinks = outputs.some(({ reasoning }) => reasoning)
  return thinks && tokens > 1.5 * outputs.length + 2 && tokens > countBytes(outputs) / 2.5
}

/** For several answers to one call, it is the rate of one. Their count is shared, so it needs one token to a chunk. */
function rateOfChoices(choices: Output[][], tokens: number): number | RateDoubt | null {
  const chunks = sum(choices.map(({ length }) => length))
  if (Math.abs(tokens - chunks) > MOST_ERROR * tokens + choices.length) return 'unstreamed-tokens'
  const timed = choices.map((outputs) => countTimed(outputs, outputs.length))
  const doubt = timed.find((one) => typeof one === 'string')
  return doubt ?? rate(sum(timed.map(Number)), sum(choices.map(measureSpan)))
}

export function clientRate(answer: Answer): number | RateDoubt | null {
  const { outputs, outputTokens, reasoningTokens } = answer
  if (outputTokens === null) return null
  const isAllStreamed = isReasoningStreamed(answer)
  const timed = isAllStreamed ? outputs : outputs.filter(({ reasoning }) => !reasoning)
  const tokens = isAllStreamed ? outputTokens : outputTokens - (reasoningTokens ?? 0)
  // So short an answer has no pace to lose.
  if (timed.length === 0 || (tokens <= 2 && isBurst(timed))) return null
  if (hidesReasoning(answer, tokens)) return 'unstreamed-tokens'
  const choices = splitChoices(timed)
  if (choices.length > 1) return rateOfChoices(choices, tokens)
  const counted = countTimed(timed, tokens)
  return typeof counted === 'number' ? rate(counted, measureSpan(timed)) : counted
}

/** A recording of format 1 did not keep the sizes of its chunks, and gives the rate that it gave when it was made. */
export function unsizedRate({ outputs, outputTokens, reasoningTokens, reasoningSummarised }: Answer): number | null {
  const isAllStreamed = !reasoningTokens || (!reasoningSummarised && outputs.some(({ reasoning }) => reasoning))
  const timed = isAllStreamed ? outputs : outputs.filter(({ reasoning }) => !reasoning)
  const tokens = (outputTokens ?? 0) - (isAllStreamed ? 0 : reasoningTokens)
  return isBurst(timed) ? null : rate(tokens - 1, measureSpan(timed))
}
