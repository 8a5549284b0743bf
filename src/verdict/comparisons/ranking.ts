import { isScoring } from '../../protocol/provider-names.ts'
import type { MetricChange } from '../../result/comparison.ts'
import { type ComparedMetric, METRICS } from '../../result/metrics/metrics.ts'
import { valuesPerRun } from '../../result/metrics/per-run.ts'
import { type Ranked, type Ranking, type RankingRow, type RankingRule, STANDINGS } from '../../result/ranking.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../../result/types.ts'
import { median } from '../../stats/summary.ts'
import { count } from '../../support/text.ts'
import type { Limit } from '../budgets/budget.ts'
import { judgeLimit } from '../budgets/judge.ts'
import { failsGate } from './decide.ts'
import { onOneClock, pairRuns, pairTimeouts } from './pairs.ts'
import { DEFAULT_PAIRS, MAX_LOST_FRACTION } from './rule.ts'
import { isInterimAnalysis } from './schedule.ts'
import { findStandings } from './standings.ts'
import { badness } from './worsening.ts'

interface Rule extends RankingRule {
  name?: string
  limits?: Limit[]
  ruleVersion?: number
}

type Placing = Pick<RankingRow, 'standing' | 'reason'>

function chooseMetric(results: BenchmarkResult[]): ComparedMetric {
  if (results.some(({ conditions }) => isScoring(conditions.endpoint))) return 'latencyMs'
  return results.some(({ conditions }) => (conditions.concurrency ?? 1) > 1) ? 'totalTokPerSec' : 'tokPerSec'
}

/** The placing of a variant that cannot be best, whatever its speed. `metric` is `by` on the common clock. */
function exclude(
  result: BenchmarkResult,
  by: ComparedMetric,
  metric: ComparedMetric,
  limits: Limit[] = [],
): Placing | undefined {
  const { errors, samples, errorRate, conditions } = result
  if ((errorRate ?? 0) > conditions.maxErrorRate)
    return { standing: 'failed', reason: `${errors.length} of ${count(errors.length + samples.length, 'call')} failed` }
  const measured = valuesPerRun(result, metric).filter((value) => value !== null).length
  if (measured === 0 || measured + errors.length < (1 - MAX_LOST_FRACTION) * conditions.runs) {
    const { label, needs } = METRICS[by]
    return {
      standing: 'unmeasured',
      reason: `${measured} of ${count(conditions.runs, 'round')} have ${label}, which needs ${needs}`,
    }
  }
  const broken = limits.map((limit) => judgeLimit(result, limit)).find(({ state }) => state === 'fail')
  return broken && { standing: 'over-budget', reason: broken.text }
}

function place(by: ComparedMetric, against: MetricChange | undefined): Placing {
  if (!against) return { standing: 'leader', reason: null }
  if (!failsGate(by, against))
    return { standing: against.verdict === 'inconclusive' ? 'undecided' : 'tied', reason: null }
  const isTypical = badness(by, against.change ?? 0) > against.tolerance
  return { standing: 'behind', reason: isTypical ? null : "some of its calls are much worse than the leader's" }
}

/** Whether more rounds could bring a variant's failures back within `maxErrorRate`. */
const mayRecover = ({ errors, errorRate, conditions: { maxErrorRate, concurrency } }: BenchmarkResult) =>
  (errorRate ?? 0) > maxErrorRate && errors.length <= maxErrorRate * DEFAULT_PAIRS * (concurrency ?? 1)

function analyse(rule: Rule, results: BenchmarkResult[], last: boolean): { ranking: Ranking; settled: boolean } {
  const { by = chooseMetric(results), tolerance, ruleVersion, limits } = rule
  const metric = onOneClock(by, results)
  const exclusions = new Map(results.map((one) => [one, exclude(one, by, metric, limits)]))
  const variants = results.filter((result) => (exclusions.get(result)?.standing ?? 'over-budget') === 'over-budget')
  const eligible = variants.filter((result) => !exclusions.get(result))
  const pair = (base: BenchmarkResult, head: BenchmarkResult) => ({
    pairs: pairRuns(base, head, metric),
    timeouts: pairTimeouts(base, head),
  })
  const contest = { by, tolerance, ruleVersion, variants, candidates: eligible.length > 0 ? eligible : variants, pair }
  const standings = variants.length > 0 ? findStandings(contest, last) : undefined

  const rows = results.map((result, i): RankingRow => {
    const against = standings?.changes.get(result)
    const { change = null, interval } = result === standings?.leader ? { change: 0, interval: [0, 0] } : (against ?? {})
    // Nothing is a multiple of a leader that costs nothing.
    const hasRatio = change !== null && (against?.base !== 0 || against.head === 0)
    return {
      name: rule.names[i] ?? '',
      value: median(valuesPerRun(result, metric)),
      ratio: hasRatio ? 1 + change : null,
      interval: hasRatio && interval ? (interval.map((end) => 1 + end) as [number, number]) : null,
      ...(exclusions.get(result) ?? place(by, against)),
      result,
    }
  })
  const order = ({ standing }: RankingRow) => STANDINGS.indexOf(standing)
  rows.sort(
    (a, b) =>
      order(a) - order(b) || badness(by, a.ratio && b.ratio ? a.ratio - b.ratio : (a.value ?? 0) - (b.value ?? 0)),
  )
  const leading = rows.filter((row) => order(row) < STANDINGS.indexOf('behind'))
  // A variant that lacks the metric might have won.
  const isJudged =
    leading.every(({ interval }) => interval) &&
    rows.every(({ standing, result }) => standing !== 'unmeasured' && !result.conditions.partial)
  const ranking = {
    formatVersion: RESULT_VERSION,
    name: rule.name ?? null,
    by,
    tolerance,
    rounds: Math.min(...results.map(({ conditions }) => conditions.runs)),
    best: isJudged ? leading.map(({ name }) => name) : [],
    rows,
  }
  return { ranking, settled: (standings?.settled ?? true) && !results.some(mayRecover) }
}

/** The ranking so far, if an interim analysis is due and decides it. `results` has one result for each variant. */
export function rankEarly(rule: Rule, results: BenchmarkResult[]): Ranking | undefined {
  if (rule.runs || !isInterimAnalysis(results[0]?.conditions.runs ?? 0)) return undefined
  const { settled, ranking } = analyse(rule, results, false)
  return settled ? ranking : undefined
}

const rankOnce = (rule: Rule, results: BenchmarkResult[]) =>
  rankEarly(rule, results) ?? analyse(rule, results, true).ranking

/** `results` has all the variants' results for the first value of `vary`, then for the second, and so on. */
export function buildRanking(rule: Rule, results: BenchmarkResult[]): Ranked {
  const { names, option, values = [] } = rule
  if (!option) return rankOnce(rule, results)
  const started = values.slice(0, results.length / names.length)
  const rankings = started.map((_, i) => rankOnce(rule, results.slice(i * names.length, (i + 1) * names.length)))
  const best = names.filter(
    (name) => started.length === values.length && rankings.every((one) => one.best.includes(name)),
  )
  return { formatVersion: RESULT_VERSION, name: rule.name ?? null, option, values: started, best, rankings }
}
