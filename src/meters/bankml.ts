import { readBankmlRecord } from '../protocol/bankml-record.ts'
import { decode } from '../protocol/decode.ts'
import type { Exchange } from '../protocol/exchange.ts'
import type { Readings } from '../result/metrics/call-facts.ts'
import { asAmount, asList, asObject, canonical, type JsonObject } from '../support/json.ts'
import type { Meter } from './meter.ts'

/**
 * Reads a call's energy from bankML's metrics. Its records have no ID, so a call is matched to the only new record with
 * the same token counts and generation time (to 0.1 ms).
 */
export async function bankmlMeter(ask: (route: string) => Promise<{ json: JsonObject }>): Promise<Meter> {
  const records = async () => asList((await ask('/bankml/metrics')).json.records).map(asObject)
  // `at` is too coarse to order calls that end within one second, so whole records are remembered instead.
  let seen = new Set((await records()).map(canonical))
  const stop = async (exchange: Exchange): Promise<Readings> => {
    const { answer } = decode(exchange)
    if (!answer) return {}
    const current = await records()
    const matches = current.filter((record) => {
      const theirs = readBankmlRecord(record)
      return (
        !seen.has(canonical(record)) &&
        theirs.promptTokens === answer.promptTokens &&
        theirs.outputTokens === answer.outputTokens &&
        Math.abs((theirs.evalMs ?? Number.NaN) - (answer.evalMs ?? Number.NaN)) <= 0.0501
      )
    })
    // A concurrent call's record stays unseen until that call is matched.
    seen = new Set(current.filter((record) => seen.has(canonical(record)) || matches.includes(record)).map(canonical))
    return { energyJ: matches.length === 1 ? asAmount(matches[0]?.energy_j) : null }
  }
  return { start: () => stop }
}
