import { type MetricChange, VERDICTS, type Verdict } from '../result/comparison.ts'
import { type ComparedMetric, METRICS, type MetricName, moreIsBetter } from '../result/metrics.ts'
import { coinTail } from '../stats/distributions.ts'
import { typicalShift } from '../stats/signed-rank.ts'
import { median, sum } from '../stats/summary.ts'

/** One pair's values of one metric; `null` where a side failed or lacks it. */
export type Pair = readonly [base: number, head: number] | null

/** The chance, over all looks and metrics together, of finding a slowdown in the typical call where there is none. */
const ALPHA = 0.0125

/** The looks before the last, and what each spends of ALPHA. The last look has what is left. */
const LOOKS = new Map([
  [15, 0.0002],
  [30, 0.0003],
  [50, 0.003],
  [75, 0.003],
])

const STALL = { factor: 3, leastMs: 20, alpha: 0.01 }
const LEAST_TIME_TOLERANCE_MS = 5
const LEAST_PAIRS_FOR_UNCHANGED = 20
const MOST_PAIRS_NEEDED = 100_000

export const isLook = (pairs: number): boolean => LOOKS.has(pairs)

/** What a look may spend on each end of each metric's interval. */
export function alphaAt(pairs: number, last: boolean, metrics: number): number {
  const spent = sum([...LOOKS].map(([at, alpha]) => (at < pairs ? alpha : 0)))
  return (last ? ALPHA - spent : (LOOKS.get(pairs) ?? 0)) / metrics
}

/** Keeps the logarithm finite where a count or a cost is 0. */
const TINY = 1e-9

const direction = (metric: MetricName) => (moreIsBetter(metric) ? -1 : 1)

/** How much worse the head was, as a log ratio. */
export const worsening = (metric: ComparedMetric, [base, head]: NonNullable<Pair>): number =>
  direction(metric) * Math.log(Math.max(head, TINY) / Math.max(base, TINY))

/** 1 when the head was three times worse in this pair, -1 when the base was. */
function stallIn(metric: ComparedMetric, pair: Pair): number {
  if (!pair || (METRICS[metric].unit === 'ms' && Math.abs(pair[1] - pair[0]) < STALL.leastMs)) return 0
  const worse = worsening(metric, pair)
  return Math.abs(worse) >= Math.log(STALL.factor) ? Math.sign(worse) : 0
}

const tally = (stalls: number[]) => ({
  base: stalls.filter((side) => side < 0).length,
  head: stalls.filter((side) => side > 0).length,
})

/** The tolerance for a metric whose base is `typical`: a few milliseconds never count. */
export const widened = (metric: ComparedMetric, tolerance: number, typical: number | null): number =>
  METRICS[metric].unit === 'ms' && typical ? Math.max(tolerance, LEAST_TIME_TOLERANCE_MS / typical) : tolerance

/** How far a change lies on the bad side. */
export const badness = (metric: MetricName, change: number): number => direction(metric) * change

function judge(
  metric: ComparedMetric,
  all: readonly Pair[],
  alpha: number,
  asked: number,
  stalling: boolean,
  timeouts: readonly number[],
): MetricChange {
  const pairs = all.filter((pair) => pair !== null)
  const [base, head] = [median(pairs.map((pair) => pair[0])), median(pairs.map((pair) => pair[1]))]
  const tolerance = widened(metric, asked, base)
  const timedOut = METRICS[metric].nature === 'speed' ? timeouts : []
  const counted = tally(all.map((pair, i) => timedOut[i] || stallIn(metric, pair)))
  const stalls = { ...counted, significant: stalling && counted.head > counted.base }
  const known = { base, head, pairs: pairs.length, tolerance, stalls, pairsNeeded: null }
  if (pairs.length === 0) return { change: null, interval: null, verdict: 'inconclusive', ...known }

  const shift = typicalShift(
    pairs.map((pair) => worsening(metric, pair)),
    alpha,
  )
  const toChange = (worse: number) => Math.expm1(direction(metric) * worse) + 0
  const change = toChange(shift.estimate)
  if (!shift.interval)
    return { change, interval: null, verdict: stalls.significant ? 'regressed' : 'inconclusive', ...known }

  const [best, worst] = shift.interval.map(toChange) as [number, number]
  const interval: [number, number] = [Math.min(best, worst), Math.max(best, worst)]
  let verdict: Verdict = 'inconclusive'
  if (badness(metric, best) > tolerance || stalls.significant) verdict = 'regressed'
  // The pairs that are left say nothing of those in which the head was too slow to finish.
  else if (sum(timedOut) > 0) return { change, interval, verdict, ...known }
  else if (badness(metric, worst) < -tolerance) verdict = 'improved'
  else if (badness(metric, worst) <= tolerance && pairs.length >= LEAST_PAIRS_FOR_UNCHANGED) verdict = 'unchanged'
  if (verdict !== 'inconclusive') return { change, interval, verdict, ...known }

  // An interval narrows with the root of the count, until the end on the tolerance's side clears it.
  const margin = tolerance - badness(metric, change)
  const reach = Math.abs((margin >= 0 ? worst : best) - change)
  const needed = Math.min(MOST_PAIRS_NEEDED, pairs.length * (reach / Math.max(Math.abs(margin), TINY)) ** 2)
  const pairsNeeded = Math.ceil(Math.max(needed, pairs.length + 1, LEAST_PAIRS_FOR_UNCHANGED) / 10) * 10
  return { change, interval, verdict, ...known, pairsNeeded }
}

export interface Decision {
  metrics: Partial<Record<ComparedMetric, MetricChange>>
  verdict: Verdict
  /** More pairs would not change what the user has to do. */
  settled: boolean
}

/** One look at the pairs so far. Every metric's list has one entry for each pair, as has `timeouts`: 1 where the head alone timed out, and -1 where the base did. */
export function decide(
  series: ReadonlyMap<ComparedMetric, readonly Pair[]>,
  tolerance: number,
  last: boolean,
  timeouts: readonly number[] = [],
): Decision {
  const lists = [...series]
  const n = lists[0]?.[1].length ?? 0

  // A test of the typical call is blind to rare stalls, so these have a sign test of their own, over all metrics at once.
  const stalls = tally(
    Array.from(
      { length: n },
      (_, i) => timeouts[i] || sum(lists.map(([metric, pairs]) => stallIn(metric, pairs[i] ?? null))),
    ),
  )
  const stalling = coinTail(stalls.head, stalls.head + stalls.base) <= (last ? STALL.alpha : alphaAt(n, false, 1))

  const alpha = alphaAt(n, last, lists.length)
  const judged = lists.map(
    ([metric, pairs]) => [metric, judge(metric, pairs, alpha, tolerance, stalling, timeouts)] as const,
  )
  const verdict = VERDICTS.find((wanted) => judged.some(([, change]) => change.verdict === wanted)) ?? 'inconclusive'
  const unmeasurable = judged.some(([, { pairs }]) => pairs === 0)
  const settled = verdict === 'regressed' || unmeasurable || (verdict !== 'inconclusive' && stalls.head <= stalls.base)
  return { metrics: Object.fromEntries(judged), verdict, settled }
}

/** Regressed, or inconclusive while surely worse than no change and estimated beyond the tolerance. */
export function failsGate(metric: ComparedMetric, { verdict, change, interval, tolerance }: MetricChange): boolean {
  if (verdict !== 'inconclusive' || change === null || !interval) return verdict === 'regressed'
  return interval.every((end) => badness(metric, end) > 0) && badness(metric, change) > tolerance
}
