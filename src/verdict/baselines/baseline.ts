import type { BaselineRun, Figures } from '../../result/baseline-run.ts'
import type { HistoryLine } from '../../result/entry.ts'
import { formatBare, formatStep } from '../../result/format.ts'
import { type ComparedMetric, isRunMetric, METRICS, moreIsBetter } from '../../result/metrics/metrics.ts'
import { median } from '../../stats/summary.ts'
import { findGrowth } from '../../steps/growth.ts'
import { count } from '../../support/text.ts'
import { ACCEPT, type Finding } from '../budgets/finding.ts'
import { conditionChanges } from '../comparisons/watched.ts'
import { noticeWorkOnly } from '../comparisons/work.ts'
import { isAmount, poolsCalls } from './baseline-figures.ts'
import { describeLoad, includesWaiting, isMuchBusier } from './busier.ts'
import { type Creep, findCreep } from './creep.ts'
import { HISTORY_LENGTH, isPast, LEAST_HISTORY, liesOutside, limitFrom } from './history.ts'

interface BaselineRule {
  /** Absent if the user chose no metrics. */
  metrics?: readonly ComparedMetric[]
  tolerance: number
  steady?: boolean
  inconclusive: 'pass' | 'fail'
}

/** One metric of the current result, with its history. */
interface MetricHistory extends HistoryLine {
  metric: ComparedMetric
  typical: number | null
}

function buildMetricHistory(
  metric: ComparedMetric,
  now: Figures,
  history: readonly Figures[],
  rule: BaselineRule,
  timings: number,
): MetricHistory {
  const past = history.flatMap(({ values }) => values[metric] ?? [])
  const known = { metric, past, now: now.values[metric] ?? 0 }
  const { tolerance, steady = false } = rule
  if (!isAmount(metric))
    return { ...known, typical: median(past), limit: limitFrom(metric, past, { tolerance, steady, metrics: timings }) }
  const typical = past.at(-1) ?? null
  if (moreIsBetter(metric)) return { ...known, typical, limit: typical === null ? null : typical * (1 - tolerance) }
  // An answer's length varies with the cache prefix, so it has grown only if it exceeds the longest seen.
  const highest = history.at(-1)?.highest[metric] ?? 0
  return { ...known, typical, limit: typical === null ? null : Math.max(typical * (1 + tolerance), highest) }
}

function judgeMetricHistory(
  { metric, past, now, typical, limit }: MetricHistory,
  { inconclusive }: BaselineRule,
  isBusy: boolean,
  creep: Creep | undefined,
): Finding {
  const { label } = METRICS[metric]
  const step = `${label} ${formatStep(metric, typical, now)}`
  if (isBusy || limit === null) {
    const why = isBusy
      ? 'the machine was much busier than in the history'
      : `the history has ${past.length} of the ${LEAST_HISTORY} runs it needs`
    return { state: inconclusive === 'fail' ? 'fail' : 'notice', text: `${step}: inconclusive, ${why}` }
  }
  const basis = isAmount(metric) ? "the baseline's limit" : `the limit from ${count(past.length, 'earlier run')}`
  const regressed = isPast(metric, now, limit)
  if (creep && !regressed) {
    const text = `${label} ${formatStep(metric, creep.from, creep.to)}: regressed slowly, from the history's first ${creep.runs} runs to the latest ${creep.runs}`
    return { state: 'fail', metric, text }
  }
  const text = `${step}: ${regressed ? 'regressed, past' : 'within'} ${basis}, ${formatBare(metric, limit)}`
  return { state: regressed ? 'fail' : 'pass', metric, text }
}

/** Adds to the last failure what changed, where, and what to do about it. */
function explainFailure(
  findings: Finding[],
  run: BaselineRun,
  history: readonly BaselineRun[],
  changed: string | false,
): void {
  const latest = history.at(-1)
  const failed = findings.filter(({ state }) => state === 'fail')
  const last = failed.at(-1)
  if (!last) return
  const metrics = failed.flatMap(({ metric }) => metric ?? [])
  const places = latest?.profile && run.profile ? findGrowth(latest.profile, run.profile, metrics) : []
  if (places.length > 0) last.place = `Since the baseline's latest run, ${places.join('; ')}.`
  const load = failed.some(({ metric }) => !metric || includesWaiting(metric)) && describeLoad(run, history)
  const ifInconclusive = isMuchBusier(run, history)
    ? `Run it again when the machine is quieter. If it stays this busy, start a new history ${ACCEPT}.`
    : 'Add runs with INFERENCE_BUDGET_UPDATE=append, or pass steady: true.'
  const remedy = last.metric ? `If this is intended, accept it ${ACCEPT}.` : ifInconclusive
  last.detail = [changed && `What ${changed}.`, load && `Meanwhile, ${load}.`, remedy].filter(Boolean).join('\n')
}

/** Whether the machine was so busy that a run's timings can be neither judged nor stored. */
export const wasTooBusy = (run: BaselineRun, history: readonly BaselineRun[]): boolean =>
  (Object.keys(run.values) as ComparedMetric[]).some(includesWaiting) &&
  isMuchBusier(run, history.slice(-HISTORY_LENGTH))

export function judgeAgainstHistory(
  run: BaselineRun,
  whole: readonly BaselineRun[],
  metrics: readonly ComparedMetric[],
  rule: BaselineRule,
): Finding[] {
  const history = whole.slice(-HISTORY_LENGTH)
  const pools = poolsCalls(history)
  const figures = (entry: BaselineRun) => ({ ...entry, ...(pools && entry.perCall) })
  const past = history.map(figures)
  // A default metric that is newer than the history must not fail the test, or widen the other metrics' limits.
  const isTooNew = (metric: ComparedMetric) =>
    !rule.metrics &&
    isRunMetric(metric) &&
    past.some(({ values }) => values[metric] === undefined) &&
    buildMetricHistory(metric, figures(run), past, rule, 1).limit === null
  const judged = metrics.filter((metric) => !isTooNew(metric))
  const timings = judged.filter((metric) => !isAmount(metric))
  const lines = judged.map((metric) => buildMetricHistory(metric, figures(run), past, rule, timings.length))
  const isBusy = wasTooBusy(run, history)
  const limitRule = { tolerance: rule.tolerance, steady: rule.steady ?? false, metrics: timings.length }
  const findings = lines.map(({ metric, ...line }) => {
    const creep = isAmount(metric) ? undefined : findCreep(metric, [...whole, run].map(figures), limitRule)
    return judgeMetricHistory({ metric, ...line }, rule, isBusy && includesWaiting(metric), creep)
  })
  const charted = lines.filter(({ metric }) => timings.includes(metric)).map(({ typical, ...line }) => line)
  if (findings[0]) findings[0].history = charted

  const latest = history.at(-1)
  const changes = [...conditionChanges(latest?.conditions ?? {}, run.conditions).values()]
  const changed = changes.length > 0 && `changed since the baseline: ${changes.join(', ')}`
  explainFailure(findings, run, history, changed)
  const leftOut = metrics.filter(isTooNew).map((metric) => METRICS[metric].label)
  const remarks = [
    changed,
    isBusy &&
      `${describeLoad(run, history)}, so this run is not added to the history; if the machine stays this busy, start a new one ${ACCEPT}`,
    ...noticeWorkOnly(metrics).map(({ message }) => message),
    leftOut.length > 0 && `left out, since the baseline is older than they are: ${leftOut.join(', ')}`,
    pools &&
      (run.values.calls ?? 0) > 1 &&
      `the baseline pools the app's calls; start it again ${ACCEPT} to judge whole runs`,
  ]
  return [...findings, ...remarks.flatMap((text) => (text ? { state: 'notice' as const, text } : []))]
}

/** What `-u` does to a history. The user may have meant another snapshot, so a history that is still valid is kept. */
export function chooseUpdate(
  run: BaselineRun,
  history: readonly BaselineRun[],
  { tolerance, steady = false }: BaselineRule,
): 'restart' | 'append' | 'keep' {
  const latest = history.at(-1)
  if (!latest || (poolsCalls(history) && (run.values.calls ?? 0) > 1)) return 'restart'
  const metrics = Object.keys(run.values) as ComparedMetric[]
  const timings = metrics.filter((metric) => !isAmount(metric))
  const rule = { tolerance, steady, metrics: timings.length }
  const isOutside = (metric: ComparedMetric) => {
    const past = history.slice(-HISTORY_LENGTH).flatMap(({ values }) => values[metric] ?? [])
    return liesOutside(metric, run.values[metric] ?? 0, past, rule) || findCreep(metric, [...history, run], rule)
  }
  if (timings.some(isOutside) || wasTooBusy(run, history)) return 'restart'
  const hasMoved = (metric: ComparedMetric) => {
    const [before = 0, now = 0] = [latest.values[metric], run.values[metric]]
    return isAmount(metric) && Math.abs(now - before) > tolerance * before
  }
  const isAlike =
    Object.keys(latest.values).sort().join() === metrics.toSorted().join() &&
    !metrics.some(hasMoved) &&
    conditionChanges(latest.conditions, run.conditions).size === 0
  return isAlike ? 'keep' : 'append'
}
