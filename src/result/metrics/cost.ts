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

/** `'list'` for the bundled price list, or a price for each model by its name. `list: true` adds the list to those. */
export type Prices = 'list' | Record<string, ModelPrice> | { list: boolean; [model: string]: ModelPrice | boolean }

/** The user's own price for a model. It does not look in the bundled list. */
export function findPrice(prices: Prices | undefined, model: string | null | undefined): ModelPrice | undefined {
  if (typeof prices !== 'object' || !model) return undefined
  const [, price] = Object.entries(prices).find(([name]) => isSameModel(name, model)) ?? []
  return typeof price === 'object' ? price : undefined
}

export const usesPriceList = (prices: Prices | undefined): boolean => prices === 'list' || prices?.list === true

/** What a call is charged for. */
export interface Bill extends Pick<Answer, 'feeUsd' | 'serviceTier'> {
  passes: BilledPass[]
}

/** Returns `undefined` if the call was also charged for something other than tokens. */
export function readBill(answer: Answer): Bill | undefined {
  const { feeUsd, serviceTier, promptTokens, cachedTokens, cacheWriteTokens, outputTokens } = answer
  const own = { prompt: promptTokens, cached: cachedTokens, written: cacheWriteTokens, output: outputTokens }
  const passes = answer.passes ?? [{ ...own, writtenForHour: answer.usage?.writtenForHour }]
  return answer.hasUnpriced ? undefined : { passes, feeUsd, serviceTier }
}

function pricePass(pass: BilledPass, price: ModelPrice | undefined): number | null {
  const { prompt, cached, written, writtenForHour, output } = pass
  if (!price || prompt === null || output === null || (output > 0 && price.output === undefined)) return null
  if (writtenForHour && price.cacheWrite1h === undefined) return null
  const perMillion =
    Math.max(0, prompt - (cached ?? 0) - (written ?? 0)) * price.input +
    (cached ?? 0) * (price.cachedInput ?? price.input) +
    Math.max(0, (written ?? 0) - (writtenForHour ?? 0)) * (price.cacheWrite ?? price.input) +
    (writtenForHour ?? 0) * (price.cacheWrite1h ?? 0) +
    output * (price.output ?? 0)
  return perMillion / 1e6
}

/** `priceAt` gives the price for a prompt of that many tokens. */
export function priceBill(bill: Bill, priceAt: (promptTokens: number) => ModelPrice | undefined): number | null {
  const costs = bill.passes.map((pass) => pricePass(pass, priceAt(pass.prompt ?? 0)))
  return costs.includes(null) ? null : bill.feeUsd + sum(costs.map(Number))
}

/** The whole cost, or `null`. A price overrides a stated cost of 0, which gateways report for unknown models. */
export function computeCost(answer: Answer, price: ModelPrice | undefined): number | null {
  if (answer.costUsd || !price) return answer.costUsd
  const bill = readBill(answer)
  return bill ? priceBill(bill, () => price) : null
}
