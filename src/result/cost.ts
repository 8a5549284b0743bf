import type { Answer } from '../protocol/answer.ts'

/** USD per million tokens. */
export interface Price {
  input: number
  output: number
  /** @default input */
  cachedInput?: number
  /** @default input */
  cacheWrite?: number
}

export function computeCost(answer: Answer, price: Price | undefined): number | null {
  const { costUsd, promptTokens, outputTokens } = answer
  if (costUsd !== null || !price || promptTokens === null || outputTokens === null) return costUsd
  const cached = answer.cachedTokens ?? 0
  const written = answer.cacheWriteTokens ?? 0
  const perMillion =
    Math.max(0, promptTokens - cached - written) * price.input +
    cached * (price.cachedInput ?? price.input) +
    written * (price.cacheWrite ?? price.input) +
    outputTokens * price.output
  return perMillion / 1e6
}
