import { twoRegimes } from '../../stats/regimes.ts'
import { median } from '../../stats/summary.ts'
import { count } from '../../support/text.ts'
import { formatMetric } from '../format.ts'
import { type CallMetric, METRICS } from '../metrics/metrics.ts'
import type { Conditions, Sample } from '../types.ts'

/** Two groups differ in a metric only if the ratio of their medians is above this. */
const NOTABLE_RATIO = 1.3

function differ(metric: CallMetric, low: Sample[], high: Sample[]): boolean {
  const [a = null, b = null] = [low, high].map((group) => median(group.map((sample) => sample[metric])))
  return a !== null && b !== null && Math.max(a, b) > NOTABLE_RATIO * Math.min(a, b)
}

/** Names the likeliest cause. It blames the server only if the samples show no other difference. */
function diagnose(metric: CallMetric, low: Sample[], high: Sample[], cacheAllowed: boolean): string {
  const { unit, beforeFirstToken } = METRICS[metric]
  const lowSteps = new Set(low.map(({ step }) => step))
  if (high.every(({ step }) => !lowSteps.has(step)))
    return 'they are different steps of the app, so judge each with select()'
  if (unit !== 'ms') return 'look for throttling, or other work on the server'
  if (high.every(({ cold }) => cold) && !low.some(({ cold }) => cold)) return 'the slower ones loaded the model'
  if (differ('promptTokens', low, high)) return 'the prompts are of two sizes'
  if (differ('cachedTokens', low, high)) return 'the slower ones missed the prompt cache'
  if (!beforeFirstToken && differ('outputTokens', low, high)) return 'the answers are of two lengths'
  if (differ('promptEvalMs', low, high) && !differ('serverTokPerSec', low, high))
    return `the slower ones spent longer on the prompt${cacheAllowed ? ', as when its cache misses' : ''}`
  const countsHits = high.some(({ cachedTokens }) => cachedTokens !== null)
  const suspect = cacheAllowed && !countsHits ? 'a prompt cache that misses' : 'prompts of two sizes'
  return `look for a rate limit, throttling or ${suspect}`
}

/** The `two-regimes` warning: the calls fall into two separate groups by this metric. */
export function describeRegimes(
  samples: readonly Sample[],
  metric: CallMetric,
  { promptCache }: Conditions,
): string | null {
  const having = samples.filter((sample) => sample[metric] !== null)
  const found = twoRegimes(having.map((sample) => sample[metric] ?? 0))
  if (!found) return null
  const sorted = having.toSorted((a, b) => (a[metric] ?? 0) - (b[metric] ?? 0))
  const [low, high] = [found.low, found.high].map(
    ({ n, median }) => `${count(n, 'call')} near ${formatMetric(metric, median)}`,
  )
  const order = found.changeAt === null ? 'They alternate' : `It changed at run ${having[found.changeAt]?.run}`
  const cause = diagnose(metric, sorted.slice(0, found.low.n), sorted.slice(found.low.n), promptCache !== 'miss')
  return `The calls fall into two groups by ${METRICS[metric].label}: ${low} and ${high}. ${order}. The mean describes no call; ${cause}.`
}
