// The report on a baseline file: how each stored figure moved from commit to commit.

import type { BaselineRun, History } from '../result/baseline-run.ts'
import type { Entry } from '../result/entry.ts'
import { formatBare, formatStep, NOT_MEASURED } from '../result/format.ts'
import { formatLoad } from '../result/machine-load.ts'
import { METRIC_NAMES, METRICS, type MetricName } from '../result/metrics/metrics.ts'
import { clip, plain } from '../support/text.ts'
import { HISTORY_LENGTH, START_LENGTH } from '../verdict/baselines/history.ts'
import { conditionChanges } from '../verdict/comparisons/watched.ts'

/** The heading of a report that has only trends. It has no verdict, and so no overview either. */
export const trendsHeading = (entries: Entry[]): string | undefined =>
  entries.length > 0 && entries.every(({ baseline }) => baseline) ? 'Baseline history by commit' : undefined

/** A run's short commit hash, or its number if it has none. */
export const runLabel = ({ commit }: BaselineRun, i: number): string => plain(commit?.slice(0, 7) ?? `run ${i + 1}`)

export const listValues = ({ runs }: History, metric: MetricName): number[] =>
  runs.flatMap(({ values }) => values[metric] ?? [])

/** The metrics to draw: those that changed. */
export const listTrends = (history: History): MetricName[] =>
  METRIC_NAMES.filter((metric) => new Set(listValues(history, metric)).size > 1)

function describeTrend(history: History, metric: MetricName) {
  const values = listValues(history, metric)
  return { label: METRICS[metric].label, text: formatStep(metric, values[0] ?? null, values.at(-1) ?? 0) }
}

export function trendSections(history: History) {
  const { runs, machine, source } = history
  const trends = listTrends(history)
  const { model, quantization, server, serverVersion } = runs.at(-1)?.conditions ?? {}
  const constants = METRIC_NAMES.filter((metric) => !trends.includes(metric)).flatMap((metric) =>
    listValues(history, metric)
      .slice(-1)
      .map((value) => `${METRICS[metric].label} ${formatBare(metric, value)}`),
  )
  const from = source === 'live' ? source : source.toUpperCase()
  const facts = [model, quantization, [server, serverVersion].join(' ').trim(), machine, from, ...constants]
  const hasLoad = runs.some(({ machineWait }) => typeof machineWait === 'number')
  const rows = runs.map((run, i) => [
    runLabel(run, i),
    plain(run.measuredAt?.slice(0, 10) ?? NOT_MEASURED),
    ...trends.map((metric) => formatBare(metric, run.values[metric] ?? null)),
    ...(hasLoad ? [formatLoad(run.machineWait)] : []),
  ])
  const heading = ['commit', 'date', ...trends.map((metric) => METRICS[metric].label), ...(hasLoad ? ['CPU wait'] : [])]
  const changes = runs.flatMap((run, i) => {
    const text = [...conditionChanges(runs[i - 1]?.conditions ?? {}, run.conditions).values()]
    return text.length > 0 ? { label: `at ${runLabel(run, i)}`, text } : []
  })
  const summary = `From the first of ${runs.length} stored runs to the latest${trends.length > 0 ? ':' : ', no figure changed.'}`
  const steps = trends.map((metric) => describeTrend(history, metric))
  const isFull = runs.length === START_LENGTH + HISTORY_LENGTH
  const caption = isFull ? `A history keeps only its first ${START_LENGTH} and its latest ${HISTORY_LENGTH} runs.` : ''
  return [
    { kind: 'conditions' as const, facts: facts.flatMap((fact) => (fact ? plain(clip(String(fact), 200)) : [])) },
    { kind: 'text' as const, text: runs.length < 2 ? 'A trend needs two stored runs.' : summary },
    { kind: 'definitions' as const, rows: [...steps, ...changes] },
    { kind: 'trends' as const, history },
    { kind: 'table' as const, table: [heading, ...rows], caption },
  ]
}
