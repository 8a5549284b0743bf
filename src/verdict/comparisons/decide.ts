import { type MetricChange, VERDICTS, type Verdict } from '../../result/comparison.ts'
import { type ComparedMetric, METRICS } from '../../result/metrics/metrics.ts'
import { coinTail } from '../../stats/distributions.ts'
import { typicalShift } from '../../stats/signed-rank.ts'
import { median, sum } from '../../stats/summary.ts'
import { RULE_VERSION } from './rule.ts'
import { alphaAt, rareAlphasAt } from './schedule.ts'
import { judgeTail } from './tail.ts'
import { badness, direction, type Pair, stallIn, TINY, tally, widened, worsening } from './worsening.ts'

const LEAST_PAIRS_FOR_UNCHANGED = 20
/** A head that is typically faster can still stall, and fewer pairs than this would often miss that. */
const LEAST_PAIRS_TO_PASS_EARLY = 30
const MOST_PAIRS_NEEDED = 100_000

/** The parameters of one analysis, shared by all metrics. */
interface Analysis {
  tolerance: number
  alpha: number
  /** `null` under a rule that does not judge the tail. */
  tailAlpha: number | null
  /** Whether the head stalls significantly more often than the base, over all metrics. */
  stalling: boolean
  timeouts: readonly number[]
}

const roundPairs = (needed: number, taken: number) =>
  Math.ceil(Math.max(Math.min(MOST_PAIRS_NEEDED, needed), taken + 1, LEAST_PAIRS_FOR_UNCHANGED) / 10) * 10

function judgeTypical(metric: ComparedMetric, all: readonly Pair[], analysis: Analysis): MetricChange {
  const pairs = all.filter((pair) => pair !== null)
  const [base, head] = [median(pairs.map((pair) => pair[0])), median(pairs.map((pair) => pair[1]))]
  const tolerance = widened(metric, analysis.tolerance, base)
  const timedOut = METRICS[metric].nature === 'speed' ? analysis.timeouts : []
  const counted = tally(all.map((pair, i) => timedOut[i] || stallIn(metric, pair)))
  const stalls = { ...counted, significant: analysis.stalling && counted.head > counted.base }
  const known = { base, head, pairs: pairs.length, tolerance, stalls, pairsNeeded: null }
  if (pairs.length === 0) return { change: null, interval: null, verdict: 'inconclusive', ...known }

  const shift = typicalShift(
    pairs.map((pair) => worsening(metric, pair)),
    analysis.alpha,
  )
  const toChange = (worse: number) => Math.expm1(direction(metric) * worse) + 0
  const change = toChange(shift.estimate)
  if (!shift.interval)
    return { change, interval: null, verdict: stalls.significant ? 'regressed' : 'inconclusive', ...known }

  const [best, worst] = shift.interval.map(toChange) as [number, number]
  const interval: [number, number] = [Math.min(best, worst), Math.max(best, worst)]
  let verdict: Verdict = 'inconclusive'
  if (badness(metric, best) > tolerance || stalls.significant) verdict = 'regressed'
  // If the head timed out more often, the remaining pairs are biased in its favour, so it cannot pass.
  else if (sum(timedOut) > 0) return { change, interval, verdict, ...known }
  else if (badness(metric, worst) < -tolerance) verdict = 'improved'
  else if (badness(metric, worst) <= tolerance && pairs.length >= LEAST_PAIRS_FOR_UNCHANGED) verdict = 'unchanged'
  if (verdict !== 'inconclusive') return { change, interval, verdict, ...known }

  // An interval narrows with the square root of the pairs. Estimate how many it takes to clear the tolerance.
  const margin = tolerance - badness(metric, change)
  const reach = Math.abs((margin >= 0 ? worst : best) - change)
  const needed = pairs.length * (reach / Math.max(Math.abs(margin), TINY)) ** 2
  return { change, interval, verdict, ...known, pairsNeeded: roundPairs(needed, pairs.length) }
}

/** The verdict on the typical pair, unless the tail overrules it. */
function judge(
  metric: ComparedMetric,
  all: readonly Pair[],
  analysis: Analysis,
): { change: MetricChange; isOpen: boolean } {
  const typical = judgeTypical(metric, all, analysis)
  const { change, tolerance, verdict } = typical
  if (analysis.tailAlpha === null || change === null || verdict === 'regressed')
    return { change: typical, isOpen: false }

  const sign = direction(metric)
  const allowed = sign * Math.log1p(sign * Math.max(tolerance, badness(metric, change)))
  const pairs = all.filter((pair) => pair !== null)
  const { tail, isOpen, pairsNeeded } = judgeTail(metric, pairs, allowed, analysis.tailAlpha)
  if (!tail) return { change: typical, isOpen }
  if (tail.significant) return { change: { ...typical, tail, verdict: 'regressed', pairsNeeded: null }, isOpen }
  return {
    change: { ...typical, tail, verdict: 'inconclusive', pairsNeeded: roundPairs(pairsNeeded, pairs.length) },
    isOpen,
  }
}

export interface Decision {
  metrics: Partial<Record<ComparedMetric, MetricChange>>
  verdict: Verdict
  /** More pairs would not change what the user has to do. */
  settled: boolean
}

/**
 * Analyses the pairs so far. Each list in `series` has one entry for each pair, and so has `timeouts` (see
 * `pairTimeouts`). The error rates are divided by `comparisons`, if this is one of several.
 */
export function decide(
  series: ReadonlyMap<ComparedMetric, readonly Pair[]>,
  tolerance: number,
  last: boolean,
  timeouts: readonly number[] = [],
  ruleVersion = RULE_VERSION,
  comparisons = 1,
): Decision {
  const lists = [...series]
  const n = lists[0]?.[1].length ?? 0
  const stalls = tally(
    Array.from(
      { length: n },
      (_, i) => timeouts[i] || sum(lists.map(([metric, pairs]) => stallIn(metric, pairs[i] ?? null))),
    ),
  )
  const rare = rareAlphasAt(n, last, ruleVersion)
  const analysis: Analysis = {
    tolerance,
    alpha: alphaAt(n, last, lists.length * comparisons),
    tailAlpha: rare.tail && rare.tail / (lists.length * comparisons),
    stalling: coinTail(stalls.head, stalls.head + stalls.base) <= rare.stalls / comparisons,
    timeouts,
  }

  const judged = lists.map(([metric, pairs]) => ({ metric, ...judge(metric, pairs, analysis) }))
  const verdict = VERDICTS.find((wanted) => judged.some(({ change }) => change.verdict === wanted)) ?? 'inconclusive'
  const unmeasurable = judged.some(({ change }) => change.pairs === 0)
  const mayHaveTail = n < LEAST_PAIRS_TO_PASS_EARLY || stalls.head > stalls.base || judged.some(({ isOpen }) => isOpen)
  return {
    metrics: Object.fromEntries(judged.map(({ metric, change }) => [metric, change])),
    verdict,
    settled: verdict === 'regressed' || unmeasurable || (verdict !== 'inconclusive' && !mayHaveTail),
  }
}

/** Whether a metric fails the test: it regressed, or it is certainly worse and its estimate exceeds the tolerance. */
export function failsGate(metric: ComparedMetric, { verdict, change, interval, tolerance }: MetricChange): boolean {
  if (verdict !== 'inconclusive' || change === null || !interval) return verdict === 'regressed'
  return interval.every((end) => badness(metric, end) > 0) && badness(metric, change) > tolerance
}
