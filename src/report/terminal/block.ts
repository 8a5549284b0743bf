import type { Check, Entry } from '../../result/entry.ts'
import { formatBare, formatMs } from '../../result/format.ts'
import { METRICS } from '../../result/metrics/metrics.ts'
import { countedSamples } from '../../result/metrics/values.ts'
import { lengthMs } from '../../result/timeline.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import { histogram } from '../../stats/histogram.ts'
import { count } from '../../support/text.ts'
import { standingsTables } from '../ranking.ts'
import { chooseDetail } from '../relevance.ts'
import { entryTitle, labelledChecks, listSections, type Section } from '../sections.ts'
import { runsTable } from '../tables.ts'
import { drawBar, drawMark, scaleMs, WATERFALL_KEY, type Waterfall } from '../waterfall.ts'
import { itemLines, labelled, MARKS, marked, type Screen, tableLines, wrapFacts, wrapText } from './layout.ts'

/** Up to this many calls are listed in a table. More are shown as histograms. */
const MOST_ROWS = 12
const BARS = '▁▂▃▄▅▆▇█'
const BINS = 32

function histogramLines(result: BenchmarkResult, screen: Screen): string[] {
  const samples = countedSamples(result)
  return (['tokPerSec', 'ttftMs', 'latencyMs'] as const).flatMap((metric) => {
    const stats = result.stats[metric]
    if (!stats || stats.min === stats.max) return []
    const values = samples.flatMap((sample) => sample[metric] ?? [])
    const bins = histogram(values, stats.min, stats.max, Math.min(BINS, 2 * Math.ceil(Math.sqrt(stats.n)) + 4))
    const tallest = Math.max(...bins.map(({ n }) => n))
    const bars = bins.map(({ n }) => (n === 0 ? ' ' : BARS[Math.ceil((n / tallest) * BARS.length) - 1])).join('')
    const [low, high] = [formatBare(metric, stats.min), formatBare(metric, stats.max)]
    return `${METRICS[metric].label.padEnd(8)}${low.padStart(9)} |${screen.colours.cyan(bars)}| ${high}`
  })
}

function callLines(result: BenchmarkResult, screen: Screen): string[] {
  const { length } = result.samples
  if (length === 0) return []
  return length <= MOST_ROWS ? tableLines(runsTable(result), screen) : histogramLines(result, screen)
}

const FIRST_BYTE = 'first byte'
const TIME_WIDTH = 8

export function waterfallLines(waterfalls: Waterfall[], { width, colours }: Screen): string[] {
  if (waterfalls.length === 0) return []
  const wholeMs = scaleMs(waterfalls)
  const labels = waterfalls.flatMap(({ rows }) => rows.map(({ label }) => label))
  const labelWidth = Math.max(...[FIRST_BYTE, ...labels].map(({ length }) => length))
  const cells = Math.min(60, Math.max(10, width - labelWidth - TIME_WIDTH - 5))
  const line = (label: string, ms: number, bar: string) =>
    `  ${label.padEnd(labelWidth)} ${formatMs(ms).padStart(TIME_WIDTH)}  ${bar}`
  const paint = { call: colours.cyan, failed: colours.red, app: colours.yellow }
  return [
    ...waterfalls.flatMap(({ title, rows, leftOut, firstByteMs }) => [
      ...wrapText(title, width),
      ...rows.map((row) => line(row.label, lengthMs(row), paint[row.style](drawBar(row, wholeMs, cells)))),
      ...(leftOut > 0 ? [`  and ${count(leftOut, 'shorter call')}`] : []),
      ...(firstByteMs === null ? [] : [line(FIRST_BYTE, firstByteMs, drawMark(firstByteMs, wholeMs, cells))]),
    ]),
    ...wrapText(WATERFALL_KEY, width, '  ').map(colours.dim),
  ]
}

const spaced = (lines: string[]) => (lines.length > 0 ? ['', ...lines, ''] : [])

function sectionLines(section: Section, screen: Screen): string[] {
  const { width, colours } = screen
  switch (section.kind) {
    case 'conditions':
      if (section.side) return labelled(section.side, section.facts, screen)
      return section.step ? wrapFacts(section.facts, width, `${section.step}: `, '  ') : wrapFacts(section.facts, width)
    case 'waterfalls':
      return spaced(waterfallLines(section.waterfalls, screen))
    case 'table':
      return ['', ...tableLines(section.table, screen), ...wrapText(section.caption ?? '', width)]
    case 'calls':
      return spaced(callLines(section.result, screen))
    case 'definitions':
      return section.rows.flatMap(({ label, text }) => labelled(label, text, screen))
    case 'text':
      return wrapText(section.text, width)
    case 'finding':
      return ['', ...wrapText(section.text, width).map(colours.bold)]
    case 'standings':
      return standingsTables(section.ranking).flatMap((table) => ['', ...tableLines(table, screen)])
    case 'problems':
      return section.problems.flatMap(({ state, text }) => marked(state, text, screen))
    case 'charts':
    case 'trends':
      return []
    case 'value': {
      const brief = section.sections.filter(({ kind }) => kind !== 'table' && kind !== 'calls')
      return ['', colours.underline(section.title), ...brief.flatMap((inner) => sectionLines(inner, screen))]
    }
  }
}

/** An entry's conditions and numbers, without its title and checks. */
export const bodyLines = (entry: Entry, screen: Screen): string[] =>
  listSections(entry)
    .flatMap((section) => sectionLines(section, screen))
    .filter((line, i, lines) => line !== '' || (i > 0 && lines[i - 1] !== ''))

const checkLines = (checks: Check[], screen: Screen) =>
  checks.flatMap(({ state, text, items }) => [...marked(state, text, screen), ...itemLines(items, screen.width)])

/** The block that is printed for a measurement: its title, conditions, numbers and checks. */
export function terminalBlock(entry: Entry, screen: Screen, indent = ''): string {
  const { width, colours } = screen
  const inner = { ...screen, width: width - indent.length }
  const indented = (lines: string[]) => lines.map((line) => line && indent + line)
  const title = entryTitle(entry)
  const checks = labelledChecks(entry)
  const [first, ...others] = checks
  if (chooseDetail(entry) === 'verdict' && first?.state === 'pass' && !first.items?.length) {
    const line = `${indent.slice(2)}${colours.green(MARKS.pass)} ${[title, first.text].filter(Boolean).join(': ')}`
    return [line, ...indented([...checkLines(others, inner), ...bodyLines(entry, inner)])].join('\n')
  }
  const heading = title ? wrapText(title, width, indent.slice(2)).map(colours.bold) : []
  return [...heading, ...indented([...bodyLines(entry, inner), ...checkLines(checks, inner)])].join('\n')
}
