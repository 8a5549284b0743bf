// What can be told of an answer only once all its frames are in. It holds for every dialect.

import { type Answer, countBytes, learn, type Output } from './answer.ts'
import { markInlineReasoning } from './think-tags.ts'
import { sumUsage } from './usage.ts'

const GAVE_UP = /abort|interrupt|cancel|error|fail|insufficient|overload|unavailable|time_?d?_?out|malformed/i

/** A finish reason that says the server gave up, in any of the words that servers have for it. */
export const describeGivingUp = (reason: string | null): string | null =>
  reason && GAVE_UP.test(reason) ? `The server gave up on the answer: its finish reason is "${reason}".` : null

/** The chunks of each answer, where one call has several. */
export function splitChoices(outputs: readonly Output[]): Output[][] {
  if (outputs.every(({ choice }) => choice === undefined)) return outputs.length > 0 ? [outputs.slice()] : []
  const choices = [...new Set(outputs.map(({ choice }) => choice))]
  return choices.map((choice) => outputs.filter((output) => output.choice === choice))
}

/** Bytes to a token: no text has more on average, and little has fewer. */
const TOKEN_BYTES = { most: 24, usual: 2.5 }

/** Whether the counted reasoning was streamed, and not hidden or summarised. */
export function isReasoningStreamed({ outputs, reasoningTokens, reasoningSummarised }: Answer): boolean {
  const thoughts = outputs.filter(({ reasoning }) => reasoning)
  if (!reasoningTokens || thoughts.length >= 0.8 * reasoningTokens) return true
  return !reasoningSummarised && countBytes(thoughts) >= TOKEN_BYTES.usual * reasoningTokens
}

/** A count that cannot cover what was streamed is a placeholder, or leaves something out. */
function isTooLow(tokens: number, outputs: readonly Output[]): boolean {
  const chunks = outputs.length
  const bytes = countBytes(outputs.filter(({ unsized }) => !unsized))
  if (tokens === 0 || bytes > TOKEN_BYTES.most * (tokens + 1)) return chunks > 0
  // A gateway that smooths a stream sends it letter by letter.
  if (bytes < 2 * chunks) return false
  return chunks > (outputs.some(({ reasoning }) => reasoning) ? 1.05 : 1.5) * tokens + 2
}

function settleCounts(answer: Answer): void {
  if (answer.usage) {
    const { prompt, cached, written, output, reasoning } = sumUsage(answer.usage)
    learn(answer, { promptTokens: prompt, cacheWriteTokens: written, reasoningTokens: reasoning })
    answer.cachedTokens = cached || (answer.cachedTokens ?? cached)
    answer.outputTokens = output || (answer.outputTokens ?? output)
  }
  answer.promptTokens ||= null
}

export function settle(answer: Answer): void {
  settleCounts(answer)
  if (answer.items !== null) return
  for (const outputs of splitChoices(answer.outputs)) markInlineReasoning(outputs)
  if (answer.outputs.some(({ reasoning }) => reasoning)) answer.reasoningTokens ||= null
  if (!isReasoningStreamed(answer)) answer.outputs = answer.outputs.filter(({ summary }) => !summary)
  if (answer.outputTokens !== null && isTooLow(answer.outputTokens, answer.outputs)) answer.outputTokens = null
  if (answer.promptTokens === null || answer.outputTokens === null) answer.costUsd ||= null
}
