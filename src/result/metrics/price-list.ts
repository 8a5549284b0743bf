// Looks up prices in the list that @pydantic/genai-prices bundles. It uses no network.

import type { PriceCalculation } from '@pydantic/genai-prices'
import { describeProvider, type ProviderName } from '../../protocol/provider-names.ts'
import { withoutUndefined } from '../../support/json.ts'
import { onDemand } from '../../support/on-demand.ts'
import type { ModelPrice } from './cost.ts'

/** The date of the pinned version of the list, which does not state its own. Change the two together. */
export const PRICE_LIST_DATE = '2026-10-15'

/** Some prices depend on the day or the hour. Asking for one moment gives the same cost whenever a test runs. */
const PRICED_AT = new Date(`${PRICE_LIST_DATE}T12:00:00Z`)

/** What is known of a call. Only `model` is required. */
interface PriceQuery {
  model: string | null | undefined
  provider?: ProviderName
  /** The server's address. */
  url?: string | null
  /** The software that answered, as in `Conditions`. */
  server?: string | null
  /** A tier other than the standard one, such as `'flex'`. */
  serviceTier?: string | null
  /** Selects the long-context price. @default 0 */
  promptTokens?: number
}

const LOCAL_SERVERS = ['Ollama', 'llama.cpp', 'bankML']

/** A tag, a file name or a parameter count marks open weights, whose price depends on who hosts them. */
const OPEN_WEIGHTS = /^(?!ft:).*:|\.gguf$|\d[bm]\b|\bgpt-oss/i

/** The vendor whose API each provider speaks. */
const API_VENDORS: Partial<Record<ProviderName, string>> = {
  openai: 'openai',
  'openai-responses': 'openai',
  anthropic: 'anthropic',
  gemini: 'google',
}

/** A model with one of these charges for more than the tokens that a `Price` describes. */
const OTHER_CHARGES = ['requests_kcount', 'output_reasoning_mtok', 'output_citation_mtok', 'output_image_mtok']

/** Takes the seller from the address if the list knows it, or else from the name's prefix, the name or the API. */
function findEntry(model: string, { provider, url, serviceTier }: PriceQuery): PriceCalculation | null {
  const { calcPrice, findProvider } = onDemand('@pydantic/genai-prices')
  const priceContext = serviceTier ? { service_tier: serviceTier } : undefined
  const lookUp = (name: string, providerId: string | undefined) =>
    providerId ? calcPrice({}, name, { providerId, priceContext, timestamp: PRICED_AT }) : null

  const [, prefix, name = model] = /^([^/]+)\/(.+)$/.exec(model) ?? []
  const host = url ? findProvider({ providerApiUrl: url }) : undefined
  if (host) return lookUp(model, host.id) ?? lookUp(name, host.id)
  if (OPEN_WEIGHTS.test(name)) return null
  // Gemini's own API writes a name as `models/gemini-…`.
  if (prefix && prefix !== 'models') return lookUp(name, findProvider({ providerId: prefix })?.id)
  return lookUp(name, findProvider({ modelId: name })?.id ?? API_VENDORS[provider ?? 'openai'])
}

function findRates(model: string, query: PriceQuery): PriceCalculation['model_price'] | undefined {
  const entry = findEntry(model, query)
  if (!entry || OTHER_CHARGES.some((charge) => entry.model_price[charge])) return undefined
  // For a tier that it does not have, the library answers with the standard price.
  const hasTier = entry.model.price_variants?.some(({ when }) => when.service_tier === query.serviceTier)
  return query.serviceTier && !hasTier ? undefined : entry.model_price
}

const ratesByQuery = new Map<string, ReturnType<typeof findRates>>()

/** The list price of a call; `undefined` for a local model, and for a model or a tier that the list does not have. */
export function findListPrice(query: PriceQuery): ModelPrice | undefined {
  const { model, provider, url, server, serviceTier, promptTokens = 0 } = query
  if (!model || (provider && !describeProvider(provider).isApi) || LOCAL_SERVERS.includes(server ?? ''))
    return undefined
  const key = JSON.stringify([model, provider, url, serviceTier])
  if (!ratesByQuery.has(key)) ratesByQuery.set(key, findRates(model, query))
  const rateOf = (name: string) => {
    const rate = ratesByQuery.get(key)?.[`${name}_mtok`]
    return typeof rate === 'object'
      ? (rate.tiers.findLast(({ start }) => promptTokens > start)?.price ?? rate.base)
      : rate
  }
  const input = rateOf('input')
  if (input === undefined) return undefined
  return withoutUndefined({
    input,
    output: rateOf('output'),
    cachedInput: rateOf('cache_read'),
    cacheWrite: rateOf('cache_write'),
    cacheWrite1h: rateOf('cache_write_1h'),
  })
}
