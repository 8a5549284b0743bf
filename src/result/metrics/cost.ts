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
  /** Dollars per million tokens written to a 12-hour cache. Without it, the cost of such a call is `null`. */
  cacheWrite12h?: number
  /**
   * The prices at other service tiers, such as `priority`, or `fast` for Anthropic's fast mode. A call that is answered
   * at a dearer tier with no price here has the cost `null`.
   */
  tiers?: Record<string, Omit<Price, 'tiers'>>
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
  const { feeUsd, usage, promptTokens, cachedTokens, cacheWriteTokens, outputTokens } = answer
  const { writtenForHour, writtenFor12Hours } = usage ?? {}
  const serviceTier = [answer.serviceTier, answer.surcharge].filter(Boolean).join('+') || null
  const own = { prompt: promptTokens, cached: cachedTokens, written: cacheWriteTokens, output: outputTokens }
  const passes = answer.passes ?? [{ ...own, writtenForHour, writtenFor12Hours }]
  return answer.hasUnpriced ? undefined : { passes, feeUsd, serviceTier }
}

function pricePass(pass: BilledPass, price: ModelPrice | undefined): number | null {
  const { prompt, cached, written, output } = pass
  const [forHour, for12Hours] = [pass.writtenForHour ?? 0, pass.writtenFor12Hours ?? 0]
  if (!price || prompt === null || output === null || (output > 0 && price.output === undefined)) return null
  if ((forHour && price.cacheWrite1h === undefined) || (for12Hours && price.cacheWrite12h === undefined)) return null
  const perMillion =
    Math.max(0, prompt - (cached ?? 0) - (written ?? 0)) * price.input +
    (cached ?? 0) * (price.cachedInput ?? price.input) +
    Math.max(0, (written ?? 0) - forHour - for12Hours) * (price.cacheWrite ?? price.input) +
    forHour * (price.cacheWrite1h ?? 0) +
    for12Hours * (price.cacheWrite12h ?? 0) +
    output * (price.output ?? 0)
  return perMillion / 1e6
}

/** `priceAt` gives the price for a prompt of that many tokens. */
export function priceBill(bill: Bill, priceAt: (promptTokens: number) => ModelPrice | undefined): number | null {
  const costs = bill.passes.map((pass) => pricePass(pass, priceAt(pass.prompt ?? 0)))
  return costs.includes(null) ? null : bill.feeUsd + sum(costs.map(Number))
}

/** The user's price also stands for a cheaper tier, since it may have been given for that tier. */
function priceAtTier(price: ModelPrice, tier: string | null): ModelPrice | undefined {
  if (tier && price.tiers && Object.hasOwn(price.tiers, tier)) return price.tiers[tier]
  return !tier || /^(flex|batch|offpeak)$/.test(tier) ? price : undefined
}

/** The whole cost, or `null`. A price overrides a stated cost of 0, which gateways report for unknown models. */
export function computeCost(answer: Answer, price: ModelPrice | undefined): number | null {
  if (answer.costUsd || !price) return answer.costUsd
  const bill = readBill(answer)
  return bill ? priceBill(bill, () => priceAtTier(price, bill.serviceTier)) : null
}
