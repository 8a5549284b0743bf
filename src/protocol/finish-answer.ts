// The last step of decoding in every dialect: what can be worked out only after all frames have arrived.

import { type Answer, countBytes, type Output, updateAnswer } from './answer.ts'
import { markInlineReasoning } from './think-tags.ts'
import { sumUsage } from './usage.ts'

const GAVE_UP =
  /abort|interrupt|cancel|error|fail|insufficient|overload|unavailable|time_?d?_?out|malformed|unexpected|too_many|missing_/i

/** A filter may stop an answer midway. It is a failure only if nothing came through. */
const FILTERED =
  /filter|refusal|safety|prohibited|recitation|blocklist|spii|escalation|^(language|no_image|image_other|pup_)/i

/** An error message if the finish reason means that the server aborted the answer. Servers word this in many ways. */
export const describeGivingUp = (reason: string | null): string | null =>
  reason && GAVE_UP.test(reason) ? `The server gave up on the answer: its finish reason is "${reason}".` : null

/** Groups the chunks by choice, for a call that asked for several answers. */
export function splitChoices(outputs: readonly Output[]): Output[][] {
  if (outputs.every(({ choice }) => choice === undefined)) return outputs.length > 0 ? [outputs.slice()] : []
  const choices = [...new Set(outputs.map(({ choice }) => choice))]
  return choices.map((choice) => outputs.filter((output) => output.choice === choice))
}

/** Bytes per token: no text averages more than `most`, and few average less than `usual`. */
const TOKEN_BYTES = { most: 24, usual: 2.5 }

/** Whether the counted reasoning was streamed, and not hidden or summarised. */
export function isReasoningStreamed({ outputs, reasoningTokens, reasoningSummarised }: Answer): boolean {
  const thoughts = outputs.filter(({ reasoning }) => reasoning)
  if (!reasoningTokens || thoughts.length >= 0.8 * reasoningTokens) return true
  return !reasoningSummarised && countBytes(thoughts) >= TOKEN_BYTES.usual * reasoningTokens
}

/** Whether a token count is too low for the streamed output, which means that it is a placeholder or incomplete. */
function isTooLow(tokens: number, outputs: readonly Output[]): boolean {
  const chunks = outputs.length
  const bytes = countBytes(outputs.filter(({ unsized }) => !unsized))
  if (tokens === 0 || bytes > TOKEN_BYTES.most * (tokens + 1)) return chunks > 0
  // Gateways that smooth a stream send one character per chunk, so the number of chunks proves nothing.
  if (bytes < 2 * chunks) return false
  return chunks > (outputs.some(({ reasoning }) => reasoning) ? 1.05 : 1.5) * tokens + 2
}

export function finishAnswer(answer: Answer): void {
  if (answer.usage) {
    const { prompt, cached, written, output, reasoning } = sumUsage(answer.usage)
    updateAnswer(answer, { promptTokens: prompt, cacheWriteTokens: written, reasoningTokens: reasoning })
    answer.cachedTokens = cached || (answer.cachedTokens ?? cached)
    answer.outputTokens = output || (answer.outputTokens ?? output)
  }
  answer.promptTokens ||= null
  answer.hasUnpriced ||= /-search-(preview|api)|:online$/.test(answer.model ?? '')
  if (answer.items !== null) return
  for (const outputs of splitChoices(answer.outputs)) markInlineReasoning(outputs)
  if (FILTERED.test(answer.finishReason ?? '') && answer.outputs.every(({ reasoning }) => reasoning))
    answer.error ??= `The answer was blocked: its finish reason is "${answer.finishReason}".`
  if (answer.outputs.some(({ reasoning }) => reasoning)) answer.reasoningTokens ||= null
  if (!isReasoningStreamed(answer)) answer.outputs = answer.outputs.filter(({ summary }) => !summary)
  if (answer.outputTokens !== null && isTooLow(answer.outputTokens, answer.outputs)) answer.outputTokens = null
  if (answer.promptTokens === null || answer.outputTokens === null) answer.costUsd ||= null
}
