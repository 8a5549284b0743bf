// Adds up and prices the prompts of a run. Both sides of a comparison are priced by the same table.

import { findCacheRules } from '../../protocol/costs/cache-rules.ts'
import {
  AMOUNTS,
  type Amount,
  CACHE_PARTS,
  type CallSummary,
  type InputSummary,
  PROMPT_PARTS,
  type StepSummary,
  type StepUsage,
} from '../../result/call-summary.ts'
import { findPrice, type ModelPrice, type Prices } from '../../result/metrics/cost.ts'
import { findListPrice } from '../../result/metrics/price-list.ts'
import { type Extent, measureExtent } from '../../stats/extent.ts'
import { sum } from '../../stats/summary.ts'

export type PriceOf = (step: StepSummary) => ModelPrice | undefined

/** The user's own `prices`, and the bundled list for every other model. */
export const pricesOrList =
  (prices?: Prices): PriceOf =>
  ({ model, provider }) =>
    findPrice(prices, model) ?? findListPrice({ model, provider })

/** Models with no price count as equal, and a cached token as a tenth of a fresh one. */
const NO_PRICE: ModelPrice = { input: 1, cachedInput: 0.1 }

/** The sums that are judged. `unpricedTokens` is the cost of the models with no price, in fresh tokens. */
export const TOTALS = ['calls', 'generation', 'embedding', 'rerank', 'usd', 'unpricedTokens'] as const

type RunTotals = Record<(typeof TOTALS)[number] | 'cachedTokens', number>

/** Returns a function that adds up one run of an input, at the low end, the middle or the high end of its range. */
export function totalsFor({ steps }: CallSummary, priceOf: PriceOf) {
  const rates = new Map(
    steps.map((step) => {
      const price = priceOf(step)
      const { input, cachedInput = input, cacheWrite, cacheWrite1h } = price ?? NO_PRICE
      const { writeFactor, longWriteFactor } = findCacheRules(step, step.model)
      const perToken: Partial<Record<Amount, number>> = {
        cacheReadTokens: cachedInput,
        cacheWriteTokens: cacheWrite ?? input * writeFactor,
        longCacheWriteTokens: cacheWrite1h ?? input * longWriteFactor,
        uncachedTokens: input,
      }
      return [step.step, { kind: step.kind, isPriced: price !== undefined, perToken }]
    }),
  )
  return ({ usage }: InputSummary, end: keyof Extent): RunTotals => {
    const totals = { calls: 0, generation: 0, embedding: 0, rerank: 0, usd: 0, unpricedTokens: 0, cachedTokens: 0 }
    for (const [step, used] of Object.entries(usage)) {
      const { kind = 'generation', isPriced, perToken = {} } = rates.get(step) ?? {}
      const cost = sum(CACHE_PARTS.map((part) => used[part][end] * (perToken[part] ?? 0)))
      totals.calls += used.calls[end]
      totals[kind] += countTokens(used, end)
      totals.cachedTokens += used.cacheReadTokens[end]
      if (isPriced) totals.usd += cost / 1e6
      else totals.unpricedTokens += cost
    }
    return totals
  }
}

const countTokens = (used: Record<Amount, Extent>, end: keyof Extent): number =>
  sum(PROMPT_PARTS.map((part) => used[part][end]))

/** Keeps each input's largest run, for an app whose other runs were answered from its own cache. */
export function withoutCacheHits({ steps, inputs }: CallSummary): CallSummary {
  const largest = (used: StepUsage): StepUsage => ({
    ...used,
    ...Object.fromEntries(AMOUNTS.map((amount) => [amount, measureExtent([used[amount].max])])),
  })
  const usageOf = ({ usage }: InputSummary) => Object.entries(usage).map(([step, used]) => [step, largest(used)])
  return { steps, inputs: inputs.map((input) => ({ ...input, runs: 1, usage: Object.fromEntries(usageOf(input)) })) }
}

/** A typical run. Tokens are estimates. */
export interface MeanTotals {
  calls: number
  promptTokens: number
  /** The prompt tokens that a cache could serve. */
  cachedTokens: number
  /** The cost of its prompts, or `null` if any of its models has no price. */
  costUsd: number | null
}

/** The mean over the inputs. */
export function meanTotals(summary: CallSummary, priceOf: PriceOf): MeanTotals {
  const totalsOf = totalsFor(summary, priceOf)
  const all = summary.inputs.map((input) => totalsOf(input, 'median'))
  const mean = (...names: (keyof RunTotals)[]) =>
    sum(all.flatMap((one) => names.map((name) => one[name]))) / (all.length || 1)
  return {
    calls: mean('calls'),
    promptTokens: mean('generation', 'embedding', 'rerank'),
    cachedTokens: mean('cachedTokens'),
    costUsd: mean('unpricedTokens') > 0 ? null : mean('usd'),
  }
}
