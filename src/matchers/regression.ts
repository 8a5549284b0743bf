import * as v from 'valibot'
import { changeText, wasRaced, whyUnraced } from '../report/comparison-text.ts'
import { describeRunFailure } from '../result/build/run-result.ts'
import { type Comparison, listChanges, type MetricChange } from '../result/comparison.ts'
import { formatShare } from '../result/format.ts'
import { type ComparedMetric, isRunMetric, METRICS } from '../result/metrics/metrics.ts'
import { cameInBurst, nounFor } from '../result/metrics/values.ts'
import { listParts, listResults } from '../result/subject.ts'
import { asComparison } from '../store/given.ts'
import { fail } from '../support/errors.ts'
import { count, plain } from '../support/text.ts'
import { choice, strict, validate } from '../support/validate.ts'
import { type Finding, unusable } from '../verdict/budgets/finding.ts'
import {
  describeCacheHits,
  firstError,
  firstRunFailure,
  INTERRUPTED,
  unjudgeableRuns,
} from '../verdict/budgets/shortfall.ts'
import { failsGate } from '../verdict/comparisons/decide.ts'
import { pairRuns } from '../verdict/comparisons/pairs.ts'
import { MAX_LOST_FRACTION } from '../verdict/comparisons/rule.ts'
import { define } from './define.ts'

/** Options of `toHaveNoRegression`. */
export interface RegressionOptions {
  /** Whether an inconclusive metric passes the test, with a notice, or fails it. @default 'pass' */
  inconclusive?: 'pass' | 'fail'
}

export const inconclusiveOption = v.optional(choice(['pass', 'fail']), 'pass')

function failedCalls(comparison: Comparison): Finding[] {
  if (comparison.head.conditions.partial) return [unusable(`the comparison cannot be judged: ${INTERRUPTED}`)]
  const judgesRuns = listChanges(comparison).some(([metric]) => isRunMetric(metric))
  return listParts(comparison).flatMap(({ label, result }) => {
    const { errors, samples, runs, conditions } = result
    const tooMany = (failed: number, total: number, noun: string, first: string | undefined) =>
      failed / total > conditions.maxErrorRate &&
      unusable(
        `${failed} of the ${label}'s ${count(total, noun)} failed`,
        `${first}\nmaxErrorRate allows ${formatShare(conditions.maxErrorRate)}; raise it to tolerate some.`,
      )
    const failedRuns = runs.filter((run) => (judgesRuns ? describeRunFailure(run) : run.error)).length
    return (
      tooMany(errors.length, errors.length + samples.length, 'call', firstError(result)) ||
      tooMany(failedRuns, runs.length, 'run', firstRunFailure(result)) ||
      []
    )
  })
}

/** Counts the pairs that lack a metric only because an answer came in one burst, or 0 if there are too many. */
function countStrayBursts({ base, head, pairs }: Comparison, metric: ComparedMetric): number {
  if (!METRICS[metric].needsStream) return 0
  const runs = new Set([base, head].flatMap(({ samples }) => samples.filter(cameInBurst).map(({ run }) => run)))
  const lost = pairRuns(base, head, metric).filter((pair, i) => pair === null && runs.has(i + 1)).length
  return lost <= MAX_LOST_FRACTION * pairs ? lost : 0
}

/** The pairs in which neither side was answered from the app's own cache. */
const countUncachedPairs = ({ base, head, pairs }: Comparison) =>
  pairs - new Set([...base.runs, ...head.runs].flatMap(({ run, cached }) => (cached && run <= pairs ? run : []))).size

/** Counts the pairs that may lack a metric without failing the test. A default metric may lack a few for any reason. */
function countExcusedPairs(comparison: Comparison, metric: ComparedMetric, { pairs }: MetricChange): number {
  const expected = countUncachedPairs(comparison)
  const lost = expected - pairs
  const isFew = comparison.hasDefaultMetrics && lost <= MAX_LOST_FRACTION * expected
  return isFew ? lost : countStrayBursts(comparison, metric)
}

function missingData(comparison: Comparison, metric: ComparedMetric, change: MetricChange): Finding | undefined {
  const { pairs, interval } = change
  const { label, needs } = METRICS[metric]
  const unseen =
    isRunMetric(metric) &&
    listResults(comparison)
      .map((result) => unjudgeableRuns(result, metric))
      .find(Boolean)
  if (unseen) return unseen
  // Each side may lose `maxErrorRate` of the pairs.
  const expected = countUncachedPairs(comparison)
  const cacheHits = describeCacheHits(comparison)
  if (cacheHits && !interval) return unusable(`${label} cannot be judged on ${count(pairs, 'pair')}`, plain(cacheHits))
  const lost = expected - pairs - countExcusedPairs(comparison, metric, change)
  if (lost / expected > 2 * comparison.head.conditions.maxErrorRate || pairs === 0) {
    const detail = `To have ${label}, a ${nounFor(metric)} needs ${needs}. Leave it out of "metrics" if it does not apply.`
    return unusable(`${label} cannot be judged: ${pairs} of ${count(comparison.pairs, 'pair')} measured it`, detail)
  }
  return interval
    ? undefined
    : unusable(
        `${label} cannot be judged on ${count(pairs, 'pair')}`,
        'Raise maxTimeMs, or lower maxTokens so that more pairs fit.',
      )
}

export function regressionFindings(comparison: Comparison, inconclusive: 'pass' | 'fail'): Finding[] {
  const { snapshot } = comparison
  const unraced = whyUnraced(comparison)
  if (unraced && snapshot) return [{ state: snapshot.state === 'identical' ? 'pass' : 'notice', text: unraced }]
  if (unraced) return [{ state: inconclusive === 'fail' ? 'fail' : 'notice', text: `inconclusive. ${unraced}` }]
  const failures = failedCalls(comparison)
  if (failures.length > 0) return failures

  const findings = listChanges(comparison).flatMap(([metric, change]): Finding | Finding[] => {
    const text = changeText(metric, change)
    if (failsGate(metric, change)) return { state: 'fail', text }
    const missing = missingData(comparison, metric, change)
    if (missing) return missing
    if (change.verdict === 'inconclusive') return { state: inconclusive === 'fail' ? 'fail' : 'notice', text }
    const excused = countExcusedPairs(comparison, metric, change)
    const why = countStrayBursts(comparison, metric) === excused ? 'an answer came in one burst' : 'it was not measured'
    const left = `${METRICS[metric].label} leaves out ${count(excused, 'pair')}, in which ${why}`
    return excused > 0 ? { state: 'notice', text: left } : []
  })
  const last = findings.findLast(({ state }) => state === 'fail')
  if (last && !last.unusable && snapshot)
    last.detail = `If this is intended, accept it with -u or INFERENCE_BUDGET_UPDATE=1, and commit ${plain(snapshot.path)}.`
  const text = `no regression ${findings.length ? 'shown ' : ''}in ${count(comparison.pairs, 'pair')}`
  return last ? findings : [{ state: 'pass', text }, ...findings]
}

export const regressionMatchers = {
  /** Fails on a regression, on failed calls and on missing data. */
  toHaveNoRegression: define('toHaveNoRegression', asComparison, (comparison, options?: RegressionOptions) =>
    regressionFindings(
      comparison,
      validate(strict({ inconclusive: inconclusiveOption }), options ?? {}, 'toHaveNoRegression').inconclusive,
    ),
  ),

  /** The metric's whole confidence interval shows an improvement larger than the tolerance. */
  toHaveImproved: define('toHaveImproved', asComparison, (comparison, metric: ComparedMetric): Finding[] => {
    const compared = listChanges(comparison).map(([name]) => name)
    const change = compared.includes(metric) ? comparison.metrics[metric] : undefined
    if (!change)
      return fail(
        `toHaveImproved: name one of the compared metrics (${compared.join(', ')}), or add yours to "metrics" in compare().`,
      )
    if (!wasRaced(comparison)) return [unusable(`nothing was measured: ${whyUnraced(comparison)}`)]
    const [problem = missingData(comparison, metric, change)] = failedCalls(comparison)
    return [problem ?? { state: change.verdict === 'improved' ? 'pass' : 'fail', text: changeText(metric, change) }]
  }),
}
