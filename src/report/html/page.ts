import { hasSeveralSteps } from '../../result/build/run-result.ts'
import { type Comparison, listChanges, sideNames } from '../../result/comparison.ts'
import type { Check, Entry } from '../../result/entry.ts'
import { type ComparedMetric, isMetric, METRICS } from '../../result/metrics/metrics.ts'
import { byKind } from '../../result/subject.ts'
import type { BenchmarkResult, Sample } from '../../result/types.ts'
import { listOverviewRows, type OverviewRow, overallVerdict } from '../overview.ts'
import { rankingTable } from '../ranking.ts'
import { entryHeading, labelledChecks, listSections, type Section } from '../sections.ts'
import type { TextTable } from '../tables.ts'
import { MARKS } from '../terminal/layout.ts'
import { listTrends, trendsHeading } from '../trend.ts'
import { barsChart, historyChart, intervalsChart, sweepCharts } from './change-charts.ts'
import { type Html, type HtmlContent, html } from './markup.ts'
import { distributionChart, phasesChart, runOrderChart, waterfallCharts } from './result-charts.ts'
import { STYLE } from './style.ts'
import { trendChart } from './trend-chart.ts'

const facts = (list: string[], label?: string) =>
  html`<p class="facts">${label && html`<b>${label}</b>`}${list.map((fact) => html`<span class="${/^(FAKE|REPLAY|PARTIAL|SHARD)/.test(fact) && 'loud'}">${fact}</span>`)}</p>`

const marks = (items: Check[]) =>
  items.length > 0 &&
  html`<ul>${items.map(({ state, text, items = [] }) => html`<li class="${state}"><b>${MARKS[state]}</b>${text}${items.map((item) => html`<div>${item.label}: ${item.text}</div>`)}</li>`)}</ul>`

const table = ([heading = [], ...rows]: TextTable) =>
  html`<div class="scroll"><table><tr>${heading.map((cell) => html`<th>${cell}</th>`)}</tr>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</table></div>`

function resultCharts(result: BenchmarkResult, checks: Check[]): (Html | null)[] {
  const { samples, stats } = result
  // Calls of different steps are not comparable, so they are not charted together.
  const isMultiStep = hasSeveralSteps(result)
  const ofCalls: ComparedMetric[] = isMultiStep ? [] : [stats.latencyMs ? 'latencyMs' : 'ttftMs', 'tokPerSec']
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
    isMultiStep ? null : phasesChart(byLoad),
  ]
}

function comparisonCharts(comparison: Comparison): (Html | null)[] {
  const sides = [comparison.base, comparison.head]
  const names = sideNames(comparison)
  const phases = sides.map(({ samples }, i): [string, Sample[]] => [names[i] ?? '', samples])
  return [
    intervalsChart(comparison),
    ...listChanges(comparison).map(([metric]) => runOrderChart(sides, metric, names)),
    sides.some(hasSeveralSteps) ? null : phasesChart(phases),
  ]
}

function renderSection(section: Section): HtmlContent {
  switch (section.kind) {
    case 'conditions':
      return facts(section.facts, section.side ?? section.step)
    case 'waterfalls':
      return waterfallCharts(section.waterfalls)
    case 'table':
      return [table(section.table), section.caption && html`<p>${section.caption}</p>`]
    case 'calls':
      return null
    case 'definitions':
      return html`<dl>${section.rows.map(({ label, text }) => html`<dt>${label}</dt><dd>${[text].flat().join(' · ')}</dd>`)}</dl>`
    case 'text':
      return html`<p>${section.text}</p>`
    case 'finding':
      return html`<h3>${section.text}</h3>`
    case 'standings':
      return html`<div class="charts">${table(rankingTable(section.ranking))}${barsChart(section.ranking)}</div>`
    case 'problems':
      return marks(section.problems)
    case 'charts': {
      const result = (result: BenchmarkResult) => resultCharts(result, section.checks)
      return html`<div class="charts">${byKind(section.subject, { result, comparison: comparisonCharts, sweep: sweepCharts, ranking: () => [] })}</div>`
    }
    case 'trends':
      return html`<div class="charts">${listTrends(section.history).map((metric) => trendChart(section.history, metric))}</div>`
    case 'value': {
      const codes = section.result.warnings.map(({ code }) => code).join(', ')
      return html`<details><summary>${section.title}${codes && ` (${codes})`}</summary>${section.sections.map(renderSection)}</details>`
    }
  }
}

function renderEntry(entry: Entry, id: string | undefined, pageHeading: string): Html {
  // A sweep's values are collapsed, so they go below its table and charts.
  const sections = listSections(entry)
    .filter((section) => section.kind !== 'finding' || section.text !== pageHeading)
    .sort((a, b) => Number(a.kind === 'value') - Number(b.kind === 'value'))
  return html`<section${id && html` id="${id}"`}><h2>${entryHeading(entry)}</h2>${marks(labelledChecks(entry))}${sections.map(renderSection)}</section>\n`
}

const anchor = (row: number) => `test-${row + 1}`

function overviewTable(rows: OverviewRow[]): Html {
  const lines = rows.map(
    ({ state, test, result, source }, i) =>
      html`<tr class="${state}"><td><b role="img" aria-label="${state}">${MARKS[state]}</b></td><td><a href="#${anchor(i)}">${test}</a></td><td>${result}</td><td>${source}</td></tr>`,
  )
  return html`<section><table class="overview"><thead><tr><th></th><th>test</th><th>result</th><th>measured on</th></tr></thead><tbody>${lines}</tbody></table></section>\n`
}

/** One page with no script and nothing to fetch. Failures come first. */
export function htmlReport(entries: Entry[]): string {
  const ofTrends = trendsHeading(entries)
  const { state, text } = ofTrends ? { text: ofTrends } : overallVerdict(entries)
  const rows = listOverviewRows(entries)
  const sections = rows.map((row, i) =>
    row.entries.map((entry, n) => renderEntry(entry, n === 0 ? anchor(i) : undefined, text)),
  )
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:"><link rel="icon" href="data:,">
<title>${text}</title><style>${{ markup: STYLE }}</style></head>
<body><h1 class="${state}">${state && entries.some(({ checks }) => checks.length > 0) && html`<b>${MARKS[state]}</b>`}${text}</h1>
${rows.length > 1 && !ofTrends && overviewTable(rows)}${sections}</body></html>
`.markup
}
