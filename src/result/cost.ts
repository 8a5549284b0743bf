import type { Answer } from '../protocol/answer.ts'
import { isSameModel } from '../protocol/model-name.ts'

/** USD per million tokens. */
export interface Price {
  input: number
  output: number
  /** @default input */
  cachedInput?: number
  /** @default input */
  cacheWrite?: number
}

/** An embedding or rerank model has no output to price. */
export type ModelPrice = Omit<Price, 'output'> & { output?: number }

/** A price for each model, by its name. */
export type Prices = Record<string, ModelPrice>

export function findPrice(prices: Prices | undefined, model: string | null | undefined): ModelPrice | undefined {
  if (!prices || !model) return undefined
  return Object.entries(prices).find(([name]) => isSameModel(name, model))?.[1]
}

export function computeCost(answer: Answer, price: ModelPrice | undefined): number | null {
  const { costUsd, promptTokens, outputTokens } = answer
  if (costUsd !== null || !price || promptTokens === null || outputTokens === null) return costUsd
  if (outputTokens > 0 && price.output === undefined) return null
  const cached = answer.cachedTokens ?? 0
  const written = answer.cacheWriteTokens ?? 0
  const perMillion =
    Math.max(0, promptTokens - cached - written) * price.input +
    cached * (price.cachedInput ?? price.input) +
    written * (price.cacheWrite ?? price.input) +
    outputTokens * (price.output ?? 0)
  return perMillion / 1e6
}
