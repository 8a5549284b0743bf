// The client's rate counts only the tokens that were generated between the first output and the last.

import { type Answer, countBytes, type Output } from '../../protocol/answer.ts'
import { isReasoningStreamed, splitChoices } from '../../protocol/finish-answer.ts'
import { sum } from '../../stats/summary.ts'
import { countFlushes, FEW_FLUSHES, isBuffered, isBurst, measureSpan } from './flushes.ts'
import { rate } from './rate.ts'

/**
 * Why a stream with token counts has no client rate: too much of it arrived at once, or some tokens were not streamed.
 */
export type RateDoubt = 'buffered' | 'unstreamed-tokens'

/** The number of tokens between the first flush and the last, or why it is unknown. */
type TimedTokens = number | RateDoubt

/** The largest relative error in the rate that estimating the first flush may cause. */
const MAX_RATE_ERROR = 0.05
const LONG_TOKEN_BYTES = 12

/**
 * Whether more tokens were counted than the text can hold. A token is at least one byte, but a few are never streamed.
 */
const exceeds = (tokens: number, outputs: readonly Output[]) =>
  !outputs.some(({ unsized }) => unsized) && tokens > 1.1 * countBytes(outputs) + 4

/** Estimates the tokens in the first flush from its fraction of the bytes; `null` if sizes are unknown. */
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

function countTimed(outputs: readonly Output[], tokens: number): TimedTokens {
  const { flushes, inFirst } = countFlushes(outputs)
  const areFew = flushes <= FEW_FLUSHES
  if (isBurst(outputs) || (areFew && isBuffered(outputs))) return 'buffered'
  const byRunningCount = (outputs.at(-1)?.counted ?? 0) - (outputs[inFirst - 1]?.counted ?? Infinity)
  const hasRunningCount = byRunningCount > 0 && byRunningCount < tokens
  if (hasRunningCount && !exceeds(byRunningCount, outputs)) return byRunningCount
  if (exceeds(tokens, outputs)) return 'unstreamed-tokens'
  const first = estimateFirst(outputs, inFirst, tokens)
  if (first === null || (areFew && tokens >= 4 * flushes)) return 'buffered'
  // The estimate's error grows with the square root of the tokens estimated.
  return Math.sqrt(Math.max(0, first - inFirst)) > MAX_RATE_ERROR * (tokens - first) ? 'buffered' : tokens - first
}

/**
 * Detects reasoning that was summarised and not counted separately: the count is too high for both chunks and bytes.
 */
function hidesReasoning({ outputs, reasoningSummarised, reasoningTokens }: Answer, tokens: number): boolean {
  if (!reasoningSummarised || reasoningTokens) return false
  const thinks = outputs.some(({ reasoning }) => reasoning)
  return thinks && tokens > 1.5 * outputs.length + 2 && tokens > countBytes(outputs) / 2.5
}

/** The rate of one choice, when a call has several. They share one token count, so each chunk must be one token. */
function rateOfChoices(choices: Output[][], tokens: number): number | RateDoubt | null {
  const chunks = sum(choices.map(({ length }) => length))
  if (Math.abs(tokens - chunks) > MAX_RATE_ERROR * tokens + choices.length) return 'unstreamed-tokens'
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
  // Two tokens in one burst have no rate, but are no sign of buffering either.
  if (timed.length === 0 || (tokens <= 2 && isBurst(timed))) return null
  if (hidesReasoning(answer, tokens)) return 'unstreamed-tokens'
  const choices = splitChoices(timed)
  if (choices.length > 1) return rateOfChoices(choices, tokens)
  const counted = countTimed(timed, tokens)
  return typeof counted === 'number' ? rate(counted, measureSpan(timed)) : counted
}

/** The rate for a format 1 recording, which has no chunk sizes. It must stay what that release reported. */
export function unsizedRate({ outputs, outputTokens, reasoningTokens, reasoningSummarised }: Answer): number | null {
  const isAllStreamed = !reasoningTokens || (!reasoningSummarised && outputs.some(({ reasoning }) => reasoning))
  const timed = isAllStreamed ? outputs : outputs.filter(({ reasoning }) => !reasoning)
  const tokens = (outputTokens ?? 0) - (isAllStreamed ? 0 : reasoningTokens)
  return isBurst(timed) ? null : rate(tokens - 1, measureSpan(timed))
}
