import type { Answer, BilledPass } from '../../protocol/answer.ts'
import { isSameModel } from '../../protocol/model-name.ts'
import { sum } from '../../stats/summary.ts'

/** A model's price, in US dollars per million tokens. */
export interface Price {
  /** Dollars per million prompt tokens. */
  input: number
  /** Dollars per million output tokens. */
  output: number
  /** Dollars per million prompt tokens read from the cache. @default input */
  cachedInput?: number
  /** Dollars per million prompt tokens written to the cache. @default input */
  cacheWrite?: number
  /** Dollars per million tokens written to a one-hour cache. Without it, the cost of such a call is `null`. */
  cacheWrite1h?: number
}

/** An embedding or rerank model has no output to price. */
export type ModelPrice = Omit<Price, 'output'> & { output?: number }

/** A price for each model, by its name. */
export type Prices = Record<string, ModelPrice>

export function findPrice(prices: Prices | undefined, model: string | null | undefined): ModelPrice | undefined {
  if (!prices || !model) return undefined
  return Object.entries(prices).find(([name]) => isSameModel(name, model))?.[1]
}

function pricePass({ prompt, cached, written, writtenForHour, output }: BilledPass, price: ModelPrice): number | null {
  if (prompt === null || output === null || (output > 0 && price.output === undefined)) return null
  if (writtenForHour && price.cacheWrite1h === undefined) return null
  const perMillion =
    Math.max(0, prompt - (cached ?? 0) - (written ?? 0)) * price.input +
    (cached ?? 0) * (price.cachedInput ?? price.input) +
    Math.max(0, (written ?? 0) - (writtenForHour ?? 0)) * (price.cacheWrite ?? price.input) +
    (writtenForHour ?? 0) * (price.cacheWrite1h ?? 0) +
    output * (price.output ?? 0)
  return perMillion / 1e6
}

/**
 * The whole cost, or `null`. A price overrides a stated cost of 0, which gateways report for models they do not know.
 */
export function computeCost(answer: Answer, price: ModelPrice | undefined): number | null {
  const { costUsd, feeUsd, hasUnpriced, promptTokens, cachedTokens, cacheWriteTokens, outputTokens } = answer
  if (costUsd || !price) return costUsd
  const own = { prompt: promptTokens, cached: cachedTokens, written: cacheWriteTokens, output: outputTokens }
  const writtenForHour = answer.usage?.writtenForHour
  const costs = (answer.passes ?? [{ ...own, writtenForHour }]).map((pass) => pricePass(pass, price))
  return hasUnpriced || costs.includes(null) ? null : feeUsd + sum(costs.map(Number))
}
