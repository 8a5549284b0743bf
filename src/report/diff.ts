// Renders how the call snapshots of a branch differ from its base, for the terminal and for a pull request.

import { formatBytes, formatChange, formatNumber, formatShare, NOT_MEASURED } from '../result/format.ts'
import type { StepChange } from '../steps/step-order.ts'
import { clip, count, plain } from '../support/text.ts'
import { fit, inert, markdownRow, markdownTable } from './markdown-text.ts'
import { itemLines, type Screen, wrapFacts, wrapText } from './terminal/layout.ts'

/** The prompts of a typical run. A call snapshot of format 1 knows only their bytes. */
export type RunSize = { bytes: number } | { promptTokens: number; cachedTokens: number; costUsd: number | null }

/** A test whose call snapshot was changed, added or removed. */
export interface TestDiff {
  test: string
  before: RunSize | null
  after: RunSize | null
  /** The relative change in cost, or in size if there is no price. `null` if the two sides cannot be compared. */
  growth: number | null
  /** Whether it breaks `--fail-above`. */
  isOverLimit: boolean
  changes: StepChange[]
}

export interface SnapshotDiff {
  /** The ref and the commit of the merge base. */
  base: string
  /** The largest growth comes first. */
  tests: TestDiff[]
  /** Where the prices came from, such as "list prices of 2026-10-15". */
  prices: string
  runsPerMonth: number | undefined
  /** The value of `--fail-above`. */
  limit: number | undefined
}

const MAX_LISTED_CHANGES = 10
const LONGEST = { name: 200, change: 500 }

/** GitHub rejects a comment of more than 65,536 characters. */
const ROOM_BYTES = { rows: 30_000, changes: 30_000 }

/** `toLocaleString` with options is too slow for a table of hundreds of tests. */
const withCommas = (value: number, decimals = 0) => value.toFixed(decimals).replace(/\B(?=(\d{3})+(?!\d))/g, ',')

const formatUsd = (usd: number) =>
  `$${usd > 0 && usd < 0.1 ? formatNumber(usd, -1) : withCommas(usd, usd < 100 ? 2 : 0)}`

const costOf = (size: RunSize | null) => (size && 'costUsd' in size ? size.costUsd : null)

/** The columns of the table. Each gives one side's cell, or `false` if that side does not have the figure. */
function listColumns({ runsPerMonth }: SnapshotDiff): [string, (size: RunSize) => string | false][] {
  const costFor = (runs: number) => (size: RunSize) => {
    const usd = costOf(size)
    return usd !== null && `≈ ${formatUsd(usd * runs)}`
  }
  const columns: ReturnType<typeof listColumns> = [
    [
      'prompt',
      (size) => ('bytes' in size ? formatBytes(Math.round(size.bytes)) : `≈ ${withCommas(size.promptTokens)}`),
    ],
    [
      'cacheable',
      (size) => 'cachedTokens' in size && `≈ ${Math.round((100 * size.cachedTokens) / (size.promptTokens || 1))}%`,
    ],
    ['per 1,000 runs', costFor(1000)],
  ]
  return runsPerMonth ? [...columns, ['per month', costFor(runsPerMonth)]] : columns
}

function describeGrowth({ before, after, growth }: TestDiff): string {
  if (!before || !after) return before ? 'removed' : 'new'
  if (growth === null) return 'unknown'
  return Number.isFinite(growth) ? formatChange(growth) : 'up from nothing'
}

/** Each test's figures, without the columns that no test has. */
function buildTable(diff: SnapshotDiff): { headings: string[]; rows: string[][] } {
  const sidesOf = ({ before, after }: TestDiff) => [before, after].filter((size) => size !== null)
  const sizes = diff.tests.flatMap(sidesOf)
  const columns = listColumns(diff).filter(([, cell]) => sizes.some(cell))
  const rows = diff.tests.map((test) =>
    columns.map(([, cell]) => [...new Set(sidesOf(test).map((size) => cell(size) || NOT_MEASURED))].join(' → ')),
  )
  const unit = sizes.some((size) => 'promptTokens' in size) ? 'tokens' : 'size'
  return { headings: columns.map(([heading]) => (heading === 'prompt' ? `prompt ${unit}` : heading)), rows }
}

const hasGrown = ({ growth, changes }: TestDiff) => (growth ?? 0) > 0 || changes.some(({ worse }) => worse)

function classify(test: TestDiff): string {
  if (!test.before || !test.after) return describeGrowth(test)
  if (hasGrown(test)) return 'grew'
  return (test.growth ?? 0) < 0 ? 'shrank' : 'changed otherwise'
}

function summarise({ base, tests }: SnapshotDiff): string {
  if (tests.length === 0) return `No call snapshot has changed since ${base}.`
  const kinds = tests.map(classify)
  const counts = ['grew', 'shrank', 'new', 'removed', 'changed otherwise'].flatMap((kind) => {
    const n = kinds.filter((one) => one === kind).length
    return n > 0 ? `${n} ${kind}` : []
  })
  return `Call snapshots since ${base}: ${counts.join(', ')}`
}

function listItems({ changes }: TestDiff): { label: string; text: string }[] {
  const items = changes.map(({ step, text }) => ({ label: clip(step, LONGEST.name), text: clip(text, LONGEST.change) }))
  const more = items.length - MAX_LISTED_CHANGES
  return more > 0 ? [...items.slice(0, MAX_LISTED_CHANGES), { label: 'and', text: count(more, 'more change') }] : items
}

function describeLimit({ tests, limit }: SnapshotDiff): string | false {
  const over = tests.filter(({ isOverLimit }) => isOverLimit)
  const unknown = over.filter(({ growth }) => growth === null).length
  const parts = [
    over.length > unknown && `${count(over.length - unknown, 'test')} grew by more than ${formatShare(limit ?? 0)}.`,
    unknown > 0 && `${count(unknown, 'test')} could not be judged against the limit of ${formatShare(limit ?? 0)}.`,
  ]
  return over.length > 0 && parts.filter(Boolean).join(' ')
}

function describeEstimates({ tests, prices, runsPerMonth }: SnapshotDiff): string {
  const sizes = tests.flatMap(({ before, after }) => [before ?? [], after ?? []].flat())
  const isPriced = sizes.some((size) => costOf(size) !== null)
  return [
    'Figures are for one run of each test.',
    isPriced && `Prompt cost only, at ${prices}${runsPerMonth ? `, for ${count(runsPerMonth, 'run')} a month` : ''}.`,
    sizes.some((size) => 'costUsd' in size && size.costUsd === null) &&
      'A test that calls a model with no price has no cost; pass --prices to give one.',
    sizes.some((size) => 'bytes' in size) && 'A call snapshot of format 1 has only bytes; update it with -u.',
  ]
    .filter(Boolean)
    .join(' ')
}

export function terminalDiff(diff: SnapshotDiff, { width, colours }: Screen): string {
  if (diff.tests.length === 0) return summarise(diff)
  const { headings, rows } = buildTable(diff)
  const blocks = diff.tests.map((test, i) => {
    const paint = test.isOverLimit ? colours.red : hasGrown(test) ? colours.yellow : colours.bold
    const facts = (rows[i] ?? []).flatMap((cell, column) =>
      cell === NOT_MEASURED ? [] : `${headings[column]} ${cell}`,
    )
    return [
      ...wrapText(`${plain(clip(test.test, LONGEST.name))}: ${describeGrowth(test)}`, width).map(paint),
      ...wrapFacts(facts, width, '  '),
      ...itemLines(listItems(test), width),
    ]
  })
  const limit = describeLimit(diff)
  const footer = [
    ...wrapText(describeEstimates(diff), width),
    ...(limit ? wrapText(limit, width).map(colours.red) : []),
  ]
  return [wrapText(summarise(diff), width), ...blocks, footer].map((lines) => lines.join('\n')).join('\n\n')
}

export function markdownDiff(diff: SnapshotDiff): string {
  const { tests } = diff
  if (tests.length === 0) return `${inert(summarise(diff))}\n`
  const { headings, rows } = buildTable(diff)
  const icon = (test: TestDiff) => (test.isOverLimit ? '❌' : hasGrown(test) ? '🔺' : '')
  const name = ({ test }: TestDiff) => clip(test, LONGEST.name)
  const lines = fit([...tests.entries()], ROOM_BYTES.rows, ([i, test]) =>
    markdownRow([icon(test), name(test), describeGrowth(test), ...(rows[i] ?? [])]),
  )
  const explained = tests.slice(0, lines.length).filter(({ changes }) => changes.length > 0)
  const explanations = fit(explained, ROOM_BYTES.changes, (test) => {
    const items = listItems(test).map(({ label, text }) => `- ${inert(`${label}: ${text}`)}`)
    return `**${inert(name(test)).trim()}**\n\n${items.join('\n')}`
  })
  const leftOut = tests.length - lines.length + explained.length - explanations.length
  const limit = describeLimit(diff)
  return `${[
    `### ${inert(summarise(diff))}`,
    limit && `❌ ${inert(limit)}`,
    [markdownTable([['', 'test', 'change', ...headings]]), ...lines].join('\n'),
    ...explanations,
    leftOut > 0 && `${count(leftOut, 'test')} did not fit in full. The command's own output has them all.`,
    `<sub>${inert(describeEstimates(diff))}</sub>`,
  ]
    .filter(Boolean)
    .join('\n\n')}\n`
}
