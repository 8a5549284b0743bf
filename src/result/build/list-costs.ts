import { isNameOf } from '../../protocol/model-name.ts'
import type { Call } from '../call.ts'
import { priceBill } from '../metrics/cost.ts'
import { findListPrice } from '../metrics/price-list.ts'
import type { Run } from '../run.ts'
import type { Setup } from '../setup.ts'

function findListCost(setup: Setup, { bill, place, servedModel, fake }: Call): number | undefined {
  if (!bill) return undefined
  const asked = place?.model ?? setup.model
  const ofStep = setup.steps?.filter(({ step, conditions }) => step === place?.step && conditions.model === asked)
  const costs = (ofStep?.length ? ofStep.map(({ conditions }) => conditions) : [setup]).map(
    ({ provider, url, server }) => {
      // The fake daemon calls itself Ollama, but stands in for any server.
      const where = { provider, url, server: fake ? null : server, serviceTier: bill.serviceTier }
      const costAs = (model: string | null) =>
        priceBill(bill, (promptTokens) => findListPrice({ ...where, model, promptTokens }))
      // The model that answered is the one that is billed, as behind an alias or after a gateway's fallback.
      return (
        costAs(servedModel ?? asked) ?? (asked && servedModel && isNameOf(asked, servedModel) ? costAs(asked) : null)
      )
    },
  )
  // If a step's calls went to servers with different prices, it is unknown which applies to this one.
  return new Set(costs).size === 1 ? (costs[0] ?? undefined) : undefined
}

/** Prices calls from the bundled list. This needs the set-up, since a price depends on the server that answered. */
export const withListCosts = (setup: Setup, run: Run): Run =>
  run.calls.some(({ bill }) => bill)
    ? { ...run, calls: run.calls.map((call) => ({ ...call, listCostUsd: findListCost(setup, call) })) }
    : run
