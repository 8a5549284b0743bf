// One ranking on a trace, judged by the package's own rule.

import { failsGate } from '../src/verdict/comparisons/decide.ts'
import { DEFAULT_PAIRS, DEFAULT_TOLERANCE } from '../src/verdict/comparisons/rule.ts'
import { isInterimAnalysis } from '../src/verdict/comparisons/schedule.ts'
import { findStandings } from '../src/verdict/comparisons/standings.ts'

/** Each column's heading, and the speeds of its variants. */
export const RANKINGS = [
  ['2 identical', [1, 1]],
  ['5 identical', [1, 1, 1, 1, 1]],
  ['1 of 2 is 20% slower', [1, 0.8]],
  ['1 of 5 is 20% slower', [1, 1, 1, 1, 0.8]],
]

/**
 * Ranks variants that run at `speeds` times the trace's pace. A round is neighbouring calls in random order. The trial
 * fails unless the best are exactly the variants at full speed.
 */
export function ranking(trace, random, speeds, maxRounds = DEFAULT_PAIRS) {
  let at = Math.floor(random() * trace.length)
  const variants = speeds.map((speed) => ({ speed, rates: [] }))
  const pair = (base, head) => ({ pairs: base.rates.map((rate, i) => [rate, head.rates[i]]) })
  const contest = { by: 'tokPerSec', tolerance: DEFAULT_TOLERANCE, variants, candidates: variants, pair }
  for (let rounds = 1; ; rounds++) {
    const order = variants.map((variant) => ({ variant, key: random() })).sort((a, b) => a.key - b.key)
    for (const { variant } of order) {
      const { tokens, evalMs } = trace[at++ % trace.length]
      variant.rates.push((variant.speed * tokens * 1000) / evalMs)
    }
    const last = rounds === maxRounds
    if (!last && !isInterimAnalysis(rounds)) continue
    const { changes, settled } = findStandings(contest, last)
    if (!last && !settled) continue
    const isBehind = (variant) => changes.has(variant) && failsGate('tokPerSec', changes.get(variant))
    return { fails: variants.some((variant) => isBehind(variant) !== variant.speed < 1), pairs: rounds }
  }
}
