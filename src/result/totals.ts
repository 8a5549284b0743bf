import { rate } from '../metrics/client-times.ts'
import { sum } from '../stats/summary.ts'
import { type Call, spansOf } from './call.ts'
import type { Sample, Totals } from './types.ts'

/**
 * How long the measured phase took. Under open-loop load the quiet spells are part of it. Otherwise time with no call
 * in flight is our own (probes, unloads, the other side of a comparison), and is left out.
 */
function phaseMs(calls: readonly Call[], openLoop: boolean): number | null {
  const spans = spansOf(calls)
  if (spans.length < calls.length) return null
  let total = 0
  let reached = spans[0]?.[0] ?? 0
  for (const [start, end] of spans) {
    total += Math.max(0, end - (openLoop ? reached : Math.max(start, reached)))
    reached = Math.max(reached, end)
  }
  return total
}

export function totalsOf(calls: readonly Call[], samples: readonly Sample[], openLoop: boolean): Totals {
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
