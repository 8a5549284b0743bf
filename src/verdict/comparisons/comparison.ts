import { isScoring } from '../../protocol/provider-names.ts'
import { describeRunFailure, runsInStats } from '../../result/build/run-result.ts'
import type { Comparison } from '../../result/comparison.ts'
import { type ComparedMetric, METRICS, type RunMetric } from '../../result/metrics/metrics.ts'
import { answerClocks, valuesPerRun } from '../../result/metrics/per-run.ts'
import { listSides, mergeRemarks } from '../../result/subject.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../../result/types.ts'
import type { Notice } from '../../result/warnings/codes.ts'
import { listShapeChanges } from '../../steps/shape-changes.ts'
import { compareSummaries, DEFAULT_MIN_TOKENS, type SummaryComparison } from '../../steps/snapshot/compare.ts'
import { pricesOrList } from '../../steps/snapshot/totals.ts'
import { count, plain } from '../../support/text.ts'
import { type Decision, decide } from './decide.ts'
import { explain } from './explain.ts'
import { pairRuns, pairTimeouts } from './pairs.ts'
import { DEFAULT_METRICS, DEFAULT_RUN_METRICS, RULE_VERSION } from './rule.ts'
import { conditionChanges, trackedConditions } from './watched.ts'
import { noticeWorkOnly, suggestCpu } from './work.ts'
import { tally } from './worsening.ts'

const SIDES = ['base', 'head'] as const

export type Results = [base: BenchmarkResult, head: BenchmarkResult]

/** The known differences between the sides. */
export type Contrast = Pick<Comparison, 'changed' | 'snapshot'> & Partial<Pick<Comparison, 'revision'>>

interface ComparisonRule {
  /** @default the default metrics that both sides have */
  metrics?: readonly ComparedMetric[]
  tolerance: number
  name?: string
  /** @default RULE_VERSION */
  ruleVersion?: number
}

/** The sides on which a run that did not fail lacks a metric. */
function sidesLacking(results: Results, metric: RunMetric): string[] {
  const lacks = ({ runs }: BenchmarkResult) =>
    runs.length === 0 || runs.some((run) => run[metric] === null && !describeRunFailure(run))
  return SIDES.filter((_, i) => lacks(results[i] as BenchmarkResult))
}

/** The default call metrics that no call of either side has, such as TTFT for an app that does not stream. */
function listUnmeasuredDefaults(results: Results): ComparedMetric[] {
  const hasNoRun = (result: BenchmarkResult) => result.runs.length > 0 && runsInStats(result).length === 0
  if (results.some((result) => isScoring(result.conditions.endpoint) || hasNoRun(result))) return []
  return DEFAULT_METRICS.filter((metric) =>
    results.every((result) => valuesPerRun(result, metric).every((value) => value === null)),
  )
}

function chooseMetrics(rule: ComparisonRule, results: Results): readonly ComparedMetric[] {
  const { metrics, ruleVersion = RULE_VERSION } = rule
  if (metrics) return metrics
  // A server that takes more streams at once runs each of them more slowly, even though every user waits less.
  const isLoaded = ruleVersion >= 3 && results.some(({ conditions }) => (conditions.concurrency ?? 1) > 1)
  const ofCalls = DEFAULT_METRICS.filter((metric) => !isLoaded || metric !== 'tokPerSec')
  const hasCpu = results.every((result) => valuesPerRun(result, 'serverCpuMs').some(Boolean))
  const unmeasured = listUnmeasuredDefaults(results)
  const defaults = [
    ...(results.some(({ conditions }) => isScoring(conditions.endpoint)) ? ['latencyMs' as const] : ofCalls),
    ...DEFAULT_RUN_METRICS.filter((metric) => sidesLacking(results, metric).length === 0),
    ...(results.every(({ stats }) => stats.totalTokPerSec) ? ['totalTokPerSec' as const] : []),
    ...(hasCpu ? ['serverCpuMs' as const] : []),
  ]
  const measured = defaults.filter((metric) => !unmeasured.includes(metric))
  // With no speed left to judge, the missing metrics stay, so that the comparison cannot pass.
  return measured.some((metric) => METRICS[metric].nature === 'speed') ? measured : defaults
}

export function analyseResults(rule: ComparisonRule, [base, head]: Results, last: boolean): Decision {
  const series = chooseMetrics(rule, [base, head]).map((metric) => [metric, pairRuns(base, head, metric)] as const)
  return decide(new Map(series), rule.tolerance, last, pairTimeouts(base, head), rule.ruleVersion)
}

function noticeUnmeasured(rule: ComparisonRule, results: Results, judged: Comparison['metrics']): Notice[] {
  const leftOut = rule.metrics ? [] : listUnmeasuredDefaults(results).filter((metric) => !judged[metric])
  return leftOut.map((metric) => ({
    code: 'left-out',
    message: `${METRICS[metric].label} is not compared, since both sides lack it. A call needs ${METRICS[metric].needs}.`,
  }))
}

/** Names the default run metrics that could not be compared. Cost is not named if no price was given. */
function noticeLeftOut(rule: ComparisonRule, results: Results): Notice[] {
  if (rule.metrics || results.every(({ conditions }) => conditions.callsPerRun === null)) return []
  const isPriced = results.some(({ stats }) => stats.costUsd || stats.runCostUsd)
  return DEFAULT_RUN_METRICS.flatMap((metric) => {
    const { label, needs, unit } = METRICS[metric]
    const sides = sidesLacking(results, metric)
    if (sides.length === 0 || (unit === 'usd' && !isPriced)) return []
    const hasRuns = results.every(({ runs }) => runs.length > 0)
    const remedy = hasRuns ? `A run needs ${needs}.` : 'Only a function has it, and not in a recording of format 1.'
    return {
      code: 'left-out',
      message: `${label} is not compared, since ${sides.length > 1 ? 'both sides lack' : `the ${sides[0]} lacks`} it. ${remedy}`,
    }
  })
}

/** Compares the requests of two functions as a call snapshot would. `undefined` unless they share a summarised input. */
function compareCalls([base, head]: Results, tolerance: number): SummaryComparison | undefined {
  const [before, after] = [base.shape?.summary, head.shape?.summary]
  if (!before || !after) return undefined
  const rule = { tolerance, minTokens: DEFAULT_MIN_TOKENS, priceOf: pricesOrList(head.shape?.prices) }
  const calls = compareSummaries(before, after, { ...rule, isLive: head.conditions.server !== 'fake daemon' })
  return calls.added.length < after.inputs.length ? calls : undefined
}

function noticeHiddenCacheLoss(calls: SummaryComparison | undefined, [, head]: Results): Notice[] {
  if (!calls?.lostCache || head.conditions.promptCache !== 'miss') return []
  const [before, after] = [calls.before, calls.after].map((side) =>
    Math.round((100 * side.cachedTokens) / side.promptTokens),
  )
  const message = `Less of the head's prompts can be cached (≈ ${before}% → ≈ ${after}%). These timings do not show it, because promptCache: 'miss' defeats the cache on both sides. To time it, pass promptCache: 'allow'.`
  return [{ code: 'hidden-cache-loss', message }]
}

function listDifferences(
  changed: string[],
  [base, head]: Results,
  tolerance: number,
  calls?: SummaryComparison,
): string[] {
  // A result from an earlier release has a shape but no summary.
  const ofCalls =
    calls?.changes ?? (base.shape && head.shape ? listShapeChanges(base.shape, head.shape, tolerance) : [])
  const found = conditionChanges(trackedConditions(base.conditions), trackedConditions(head.conditions))
  const [from, to] = [base, head].map(({ conditions }) => conditions.url)
  if (changed.includes('url') && from && to && from !== to) found.set('url', plain(`url ${from} → ${to}`))
  const unexplained = changed.filter((option) => !found.has(option))
  // Naming the option or step that changed is more useful than showing the hash.
  if (ofCalls.length > 0 || unexplained.some((option) => /^(system|prompt|messages)$/.test(option)))
    found.delete('promptHash')
  const [before, after] = [base, head].map((result) => answerClocks(result).tokPerSec)
  return [
    ...unexplained.map(plain),
    ...found.values(),
    ...ofCalls.map(({ step, text }) => plain(`${step}: ${text}`)),
    ...(before && after && before !== after ? ["the clock for tok/s, so the client's is used for both"] : []),
  ]
}

function describeTimeouts([base, head]: Results): string | false {
  const { base: ofBase, head: ofHead } = tally(pairTimeouts(base, head))
  return ofHead > ofBase && `the head alone timed out in ${count(ofHead, 'pair')}, and the base in ${ofBase}`
}

export function buildComparison(
  rule: ComparisonRule,
  { changed, snapshot, revision = null }: Contrast,
  results: Results,
  last: boolean,
): Comparison {
  const [base, head] = results
  const calls = compareCalls(results, rule.tolerance)
  const { metrics, verdict } = analyseResults(rule, results, last)
  const name = rule.name ?? null
  const sides = listSides({ name, base, head })
  return {
    formatVersion: RESULT_VERSION,
    name,
    verdict,
    pairs: Math.min(base.conditions.runs, head.conditions.runs),
    changed,
    differences: listDifferences(changed, results, rule.tolerance, calls),
    metrics,
    ...(!rule.metrics && { hasDefaultMetrics: true }),
    explanation: [explain(base, head, metrics), describeTimeouts(results)].filter(Boolean).join('; ') || null,
    snapshot,
    revision,
    warnings: mergeRemarks(sides, ({ warnings }) => warnings),
    notices: [
      ...noticeUnmeasured(rule, results, metrics),
      ...noticeHiddenCacheLoss(calls, results),
      ...noticeLeftOut(rule, results),
      ...noticeWorkOnly(rule.metrics),
      ...suggestCpu(verdict, results),
      ...mergeRemarks(sides, ({ notices }) => notices),
    ],
    base,
    head,
  }
}

/**
 * Compares two results that were measured separately. Runs are paired by number: any pairing of independent calls is
 * valid, and this one is more sensitive if both sides sent the same rows.
 */
export function compareUnpaired(results: Results, rule: ComparisonRule) {
  const comparison = buildComparison(rule, { changed: [], snapshot: null }, results, true)
  const longest = Math.max(...results.map(({ conditions }) => conditions.runs))
  const unused =
    longest > comparison.pairs
      ? ` Of the longer one's ${count(longest, 'run')}, the first ${comparison.pairs} are judged.`
      : ''
  const message = `The sides did not take turns, so whatever changed on the machine between them reads as the head's doing. Where both can run, race them.${unused}`
  return { ...comparison, notices: [{ code: 'unpaired', message }, ...comparison.notices] } satisfies Comparison
}
