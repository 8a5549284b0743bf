import { coveredMs } from '../stats/spans.ts'
import { sum } from '../stats/summary.ts'
import { type Call, listSpans } from './call.ts'
import { rate } from './rate.ts'
import type { Sample, Totals } from './types.ts'

/**
 * How long the measured phase took. Under open-loop load the quiet spells are part of it. Otherwise time with no call
 * in flight is our own (probes, unloads, the other side of a comparison), and is left out.
 */
function phaseMs(calls: readonly Call[], openLoop: boolean): number | null {
  const spans = listSpans(calls)
  if (spans.length < calls.length) return null
  if (!openLoop) return coveredMs(spans)
  const firstMs = spans[0]?.[0] ?? 0
  return spans.reduce((lastMs, [, endMs]) => Math.max(lastMs, endMs), firstMs) - firstMs
}

export function computeTotals(calls: readonly Call[], samples: readonly Sample[], openLoop: boolean): Totals {
  // A sum that left some calls out would pass for the whole.
  const ofAll = (some: readonly Sample[], metric: 'outputTokens' | 'costUsd' | 'energyJ') => {
    const values = some.flatMap((sample) => sample[metric] ?? [])
    return values.length > 0 && values.length === some.length ? sum(values) : null
  }
  const ms = phaseMs(calls, openLoop)
  const metered = samples.filter(({ energyJ }) => energyJ !== null)
  const perToken = metered.filter(({ joulesPerToken }) => joulesPerToken !== null)
  const [joules, tokens] = [ofAll(perToken, 'energyJ'), ofAll(perToken, 'outputTokens')]
  return {
    tokPerSec: rate(ofAll(samples, 'outputTokens'), ms),
    callsPerSec: rate(samples.length, ms),
    costUsd: ofAll(samples, 'costUsd'),
    energyJ: ofAll(metered, 'energyJ'),
    joulesPerToken: joules !== null && tokens ? joules / tokens : null,
  }
}
