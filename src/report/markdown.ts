import type { Check, Entry } from '../result/entry.ts'
import { formatMs } from '../result/format.ts'
import { isRanked, listResults } from '../result/subject.ts'
import { lengthMs } from '../result/timeline.ts'
import { clip, count } from '../support/text.ts'
import { sourceFact } from './conditions.ts'
import { fit, inert, markdownRow, markdownTable } from './markdown-text.ts'
import { listOverviewRows, type OverviewRow, overallVerdict } from './overview.ts'
import { standingsTables } from './ranking.ts'
import { chooseDetail } from './relevance.ts'
import { entryHeading, labelledChecks, listSections, type Section } from './sections.ts'
import { trendsHeading } from './trend.ts'
import { drawBar, drawMark, listWaterfalls, scaleMs, WATERFALL_KEY, type Waterfall } from './waterfall.ts'

const ICONS = { pass: '✅', fail: '❌', notice: '⚠️' }

const markdownList = (items: string[]) => items.map((item) => `- ${inert(item)}`).join('\n')

const WATERFALL_CELLS = 40

/** Each waterfall as a table. The bars are in code spans to get a fixed-width font, and contain no user text. */
function waterfallTables(waterfalls: Waterfall[]): string[] {
  if (waterfalls.length === 0) return []
  const wholeMs = scaleMs(waterfalls)
  const line = (label: string, atMs: number, tookMs: number | null, bar: string) =>
    `| ${inert(label)} | ${formatMs(atMs)} | ${tookMs === null ? '' : formatMs(tookMs)} | \`${bar.padEnd(WATERFALL_CELLS).replaceAll(' ', '·')}\` |`
  const tables = waterfalls.flatMap(({ title, rows, leftOut, firstByteMs }) => [
    inert(leftOut > 0 ? `${title}; ${count(leftOut, 'shorter call')} are not shown:` : `${title}:`),
    [
      markdownTable([['step', 'at', 'took', '']]),
      ...rows.map((row) => line(row.label, row.startMs, lengthMs(row), drawBar(row, wholeMs, WATERFALL_CELLS))),
      ...(firstByteMs === null
        ? []
        : [line('first byte', firstByteMs, null, drawMark(firstByteMs, wholeMs, WATERFALL_CELLS))]),
    ].join('\n'),
  ])
  return [...tables, WATERFALL_KEY]
}

/** The first few failed tests show their waterfalls outside the collapsed details. */
const MOST_UNFOLDED = 3

/** GitHub rejects a job summary that is larger than this. */
export const MOST_SUMMARY_BYTES = 2 ** 20

/** The fraction of the size limit that each part may use. The rest is left for headings. */
const ROOM = { rows: 0.2, findings: 0.25, details: 0.45 }

const LONGEST = { finding: 2000, name: 300 }

const checkList = (checks: Check[]) =>
  checks
    .flatMap(({ state, text, items = [] }) => [
      `- ${ICONS[state]} ${inert(clip(text, LONGEST.finding))}`,
      ...items.map(({ label, text }) => `  - ${inert(clip(`${label}: ${text}`, LONGEST.finding))}`),
    ])
    .join('\n')

const describeLeftOut = (n: number, noun: string) =>
  n > 0 && `${count(n, `more ${noun}`)} did not fit. The HTML and JSON reports have them all.`

const joinFacts = (text: string | string[]) => [text].flat().join(' · ')

function renderSection(section: Section): string[] {
  switch (section.kind) {
    case 'conditions':
      return [markdownList([[section.side ?? section.step ?? [], joinFacts(section.facts)].flat().join(': ')])]
    case 'waterfalls':
      return waterfallTables(section.waterfalls)
    case 'table':
      return [markdownTable(section.table), inert(section.caption ?? '')]
    case 'definitions':
      return [markdownList(section.rows.map(({ label, text }) => `${label}: ${joinFacts(text)}`))]
    case 'text':
      return [inert(section.text)]
    case 'finding':
      return [`**${inert(section.text)}**`]
    case 'standings':
      return standingsTables(section.ranking).map(markdownTable)
    case 'problems':
      return [checkList(section.problems)]
    case 'value': {
      const brief = section.sections.filter(({ kind }) => kind === 'conditions' || kind === 'problems')
      return [`**${inert(section.title)}**`, ...brief.flatMap(renderSection)]
    }
    case 'calls':
    case 'charts':
    case 'trends':
      return []
  }
}

/** What a test's row in the overview had no room for. The first few failures also show their waterfalls. */
function renderFindings({ test, result, findings, entries }: OverviewRow, unfolded: Set<Entry>): string {
  const isAllInRow = findings.every(({ text, items = [] }) => text === result && items.length === 0)
  const waterfalls = entries.flatMap((entry) =>
    entry.subject && unfolded.has(entry) ? waterfallTables(listWaterfalls(entry.subject)) : [],
  )
  const blocks = [...(isAllInRow ? [] : [checkList(findings)]), ...waterfalls]
  return blocks.length > 0 ? [`**${inert(test)}**`, ...blocks].join('\n\n') : ''
}

/** A summary for a pull request: the verdict, a row for each test, the findings, then the details, collapsed. */
export function markdownReport(entries: Entry[], bytes = MOST_SUMMARY_BYTES): string {
  const verdict = overallVerdict(entries)
  const [only] = entries
  if (only && !verdict.state && isRanked(only.subject)) {
    // The page is the ranking itself. Its first section, the winner, becomes the heading.
    const body = [inert(entryHeading(only)), ...listSections(only).slice(1).flatMap(renderSection)]
    return `${[`### ${inert(verdict.text)}`, ...body, checkList(labelledChecks(only))].filter(Boolean).join('\n\n')}\n`
  }
  const ofTrends = trendsHeading(entries)
  if (ofTrends) {
    const trends = entries.flatMap((entry) => [
      `#### ${inert(entryHeading(entry))}`,
      ...listSections(entry).flatMap(renderSection),
    ])
    return `${[`### ${ofTrends}`, ...trends].filter(Boolean).join('\n\n')}\n`
  }
  const rows = listOverviewRows(entries)
  const lines = fit(rows, ROOM.rows * bytes, ({ state, test, result, source }) =>
    markdownRow([ICONS[state], test, result, source]),
  )
  const notLive = entries
    .flatMap((entry) => (entry.subject && chooseDetail(entry) === 'all' ? listResults(entry.subject) : []))
    .flatMap(({ conditions }) => [
      ...(conditions.source === 'live' ? [] : [sourceFact(conditions)]),
      ...(conditions.partial ? ['PARTIAL (interrupted)'] : []),
    ])

  const failed = entries.filter((entry) => entry.checks.some(({ state }) => state === 'fail'))
  const unfolded = new Set(failed.filter((entry) => chooseDetail(entry) === 'all').slice(0, MOST_UNFOLDED))
  const explained = rows.map((row) => renderFindings(row, unfolded)).filter(Boolean)
  const findings = fit(explained, ROOM.findings * bytes, String)
  const details = fit(entries, ROOM.details * bytes, (entry) => {
    const rest = listSections(entry).filter(({ kind }) => kind !== 'waterfalls' || !unfolded.has(entry))
    const heading = `#### ${inert(clip(entryHeading(entry), LONGEST.name))}`
    return [heading, checkList(labelledChecks(entry)), ...rest.flatMap(renderSection)].filter(Boolean).join('\n\n')
  })
  return `${[
    `### ${verdict.state ? `${ICONS[verdict.state]} ` : ''}${inert(verdict.text)}`,
    rows.length > 0 && [markdownTable([['', 'test', 'result', 'measured on']]), ...lines].join('\n'),
    describeLeftOut(rows.length - lines.length, 'row'),
    notLive.length > 0 &&
      inert(`Not all of this was measured live and whole: ${[...new Set(notLive)].slice(0, 5).join('; ')}.`),
    ...findings,
    describeLeftOut(explained.length - findings.length, 'explanation'),
    `<details${!verdict.state || verdict.text.includes('nothing checked') ? ' open' : ''}><summary>Conditions and numbers (${count(entries.length, 'measurement')})</summary>`,
    ...details,
    describeLeftOut(entries.length - details.length, 'measurement'),
    '</details>',
  ]
    .filter(Boolean)
    .join('\n\n')}\n`
}
