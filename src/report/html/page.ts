import { hasSeveralSteps } from '../../result/build/run-result.ts'
import { type Comparison, listChanges } from '../../result/comparison.ts'
import type { Check, Entry } from '../../result/entry.ts'
import { type ComparedMetric, isMetric, METRICS } from '../../result/metrics/metrics.ts'
import { byKind, listResults } from '../../result/subject.ts'
import { type SweepResult, valueLabel } from '../../result/sweep.ts'
import type { BenchmarkResult, Sample } from '../../result/types.ts'
import { comparisonNotes, verdictText, wasRaced, whyUnraced } from '../comparison-text.ts'
import { describeConditions, describeStepConditions, splitConditions } from '../conditions.ts'
import { groupTables, sweepNote, sweepTable } from '../load-tables.ts'
import { overallVerdict } from '../markdown.ts'
import { statLines } from '../stat-lines.ts'
import { changesTable, entryTitle, errorLines, flatChecks, remarkLines, stepsTable, type Table } from '../tables.ts'
import { MARKS } from '../terminal/layout.ts'
import { listWaterfalls } from '../waterfall.ts'
import { historyChart, intervalsChart, sweepCharts } from './change-charts.ts'
import { type Html, html } from './markup.ts'
import { distributionChart, phasesChart, runOrderChart } from './result-charts.ts'
import { STYLE } from './style.ts'
import { waterfallCharts } from './waterfall-chart.ts'

const facts = (list: string[], label?: string) =>
  list.length > 0 &&
  html`<p class="facts">${label && html`<b>${label}</b>`}${list.map((fact) => html`<span class="${/^(FAKE|REPLAY|PARTIAL|SHARD)/.test(fact) && 'loud'}">${fact}</span>`)}</p>`

const marks = (items: Check[]) =>
  items.length > 0 &&
  html`<ul>${items.map(({ state, text }) => html`<li class="${state}"><b>${MARKS[state]}</b>${text}</li>`)}</ul>`

const problems = (errors: string[], holder: BenchmarkResult | Comparison) =>
  marks([
    ...errors.map((text): Check => ({ state: 'fail', text })),
    ...remarkLines(holder).map((text): Check => ({ state: 'notice', text })),
  ])

const definitions = (rows: { label: string; text: string }[]) =>
  html`<dl>${rows.map(({ label, text }) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl>`

const table = ([heading = [], ...rows]: Table) =>
  html`<div class="scroll"><table><tr>${heading.map((cell) => html`<th>${cell}</th>`)}</tr>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</table></div>`

const charts = (figures: (Html | null)[]) => html`<div class="charts">${figures}</div>`

function resultCharts(result: BenchmarkResult, checks: Check[]): (Html | null)[] {
  const { samples, stats } = result
  // Unlike calls are not charted together.
  const pools = hasSeveralSteps(result)
  const ofCalls: ComparedMetric[] = pools ? [] : [stats.latencyMs ? 'latencyMs' : 'ttftMs', 'tokPerSec']
  const usual: ComparedMetric[] = stats.runMs ? ['runMs', 'firstByteMs', ...ofCalls] : ofCalls
  const budgeted = new Set(checks.flatMap(({ line }) => line?.metric ?? []).filter(isMetric))
  // A count of calls has too few values for a histogram.
  for (const metric of budgeted) if (METRICS[metric].unit === 'calls') budgeted.delete(metric)
  const distributed = [...new Set([...budgeted, ...usual])].slice(0, Math.max(2, budgeted.size))
  const histories = checks.flatMap(({ history = [] }) => history).filter(({ metric }) => isMetric(metric))
  const byLoad: [string, Sample[]][] = [
    ['cold', samples.filter((sample) => sample.cold)],
    ['warm', samples.filter((sample) => !sample.cold)],
  ]
  return [
    ...usual.map((metric) => runOrderChart([result], metric)),
    ...distributed.map((metric) => distributionChart(result, metric, checks)),
    ...histories.map(historyChart),
    pools ? null : phasesChart(byLoad),
  ]
}

function resultBody(result: BenchmarkResult, checks: Check[]): Html {
  const ofSteps = describeStepConditions(result).map((step) => facts(step.facts, step.label))
  const numbers = definitions(statLines(result).map(({ label, facts }) => ({ label, text: facts.join(' · ') })))
  const waterfall = waterfallCharts(listWaterfalls(result))
  const steps = stepsTable(result)
  return html`${ofSteps}${problems(errorLines(result), result)}${numbers}${waterfall}${steps && table(steps)}${groupTables(result).map(table)}${charts(resultCharts(result, checks))}`
}

function comparisonBody(comparison: Comparison): Html {
  const { base, head } = comparison
  if (!wasRaced(comparison)) return definitions([{ label: comparison.verdict, text: whyUnraced(comparison) ?? '' }])
  const { common, own } = splitConditions([base, head])
  const errors = (['base', 'head'] as const).flatMap((side) =>
    errorLines(comparison[side]).map((line) => `${side}: ${line}`),
  )
  return html`${facts(own[0] ?? [], 'base')}${facts(own[1] ?? [], 'head')}${facts(common.flat(), 'both')}${definitions([
    { label: 'verdict', text: verdictText(comparison) },
    ...comparisonNotes(comparison),
  ])}${table(changesTable(comparison))}${problems(errors, comparison)}${charts([
    intervalsChart(comparison),
    ...waterfallCharts(listWaterfalls(comparison)),
    ...listChanges(comparison).map(([metric]) => runOrderChart([base, head], metric)),
    [base, head].some(hasSeveralSteps)
      ? null
      : phasesChart([
          ['base', base.samples],
          ['head', head.samples],
        ]),
  ])}`
}

function sweepBody(sweep: SweepResult, checks: Check[]): Html {
  const { common, own } = splitConditions(sweep.results)
  const sections = sweep.results.map(
    (result, i) =>
      html`<details><summary>${valueLabel(sweep, i)}${result.warnings.length > 0 && ` (${result.warnings.map(({ code }) => code).join(', ')})`}</summary>${facts(own[i] ?? [])}${resultBody(
        result,
        checks.filter(({ part }) => part === i),
      )}</details>`,
  )
  return html`${facts(common.flat())}${table(sweepTable(sweep))}<p>${sweepNote(sweep)}</p>${charts(sweepCharts(sweep))}${sections}`
}

function section(entry: Entry): Html {
  const { subject, checks } = entry
  const title =
    entryTitle(entry) ||
    [...new Set((subject ? listResults(subject) : []).map(({ conditions }) => conditions.model))].join(' and ')
  const body =
    subject &&
    byKind(subject, {
      result: (result) => html`${facts(describeConditions(result).flat())}${resultBody(result, checks)}`,
      comparison: comparisonBody,
      sweep: (sweep) => sweepBody(sweep, checks),
    })
  return html`<section><h2>${title}</h2>${marks(flatChecks(entry))}${body}</section>\n`
}

/** One page with no script and nothing to fetch. Failures come first. */
export function htmlReport(entries: Entry[]): string {
  const { state, text } = overallVerdict(entries)
  const failed = ({ checks }: Entry) => Number(checks.some((check) => check.state === 'fail'))
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:"><link rel="icon" href="data:,">
<title>Inference budget: ${text}</title><style>${{ markup: STYLE }}</style></head>
<body><h1 class="${state}">${entries.some(({ checks }) => checks.length > 0) && html`<b>${MARKS[state]}</b>`}Inference budget: ${text}</h1>
${entries.toSorted((a, b) => failed(b) - failed(a)).map(section)}</body></html>
`.markup
}
