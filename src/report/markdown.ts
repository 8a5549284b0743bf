import { listChanges } from '../result/comparison.ts'
import type { Check, Entry } from '../result/entry.ts'
import { formatMs } from '../result/format.ts'
import { isComparison, listResults } from '../result/subject.ts'
import { lengthMs } from '../result/timeline.ts'
import { clip, count, plain } from '../support/text.ts'
import { changeText, comparisonNotes, wasRaced } from './comparison-text.ts'
import { sourceFact } from './conditions.ts'
import {
  entryHeading,
  flatChecks,
  ITEM_MARK,
  isExplainedByChecks,
  listSections,
  remarkLines,
  type Section,
} from './sections.ts'
import type { TextTable } from './tables.ts'
import { drawBar, drawMark, listWaterfalls, scaleMs, WATERFALL_KEY, type Waterfall } from './waterfall.ts'

const ICONS = { pass: '✅', fail: '❌', notice: '⚠️' }

/** Escapes text so that no Markdown renderer treats it as markup, a link or a mention. */
const inert = (text: string) =>
  plain(text)
    .replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)
    .replace(/[\\`*_[\]|~$]|^[#+=-]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/@/g, '@\u200b')

const markdownRow = (cells: readonly string[]): string => `| ${cells.map(inert).join(' | ')} |`

const markdownTable = ([heading = [], ...rows]: TextTable): string =>
  [markdownRow(heading), `|${' --- |'.repeat(heading.length)}`, ...rows.map(markdownRow)].join('\n')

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
const ROOM = { rows: 0.3, waterfalls: 0.1, details: 0.5 }

const LONGEST = { cell: 2000, name: 300 }

/** Renders items in order until the next one would exceed `bytes`. */
function fit<T>(items: readonly T[], bytes: number, render: (item: T, index: number) => string): string[] {
  const texts: string[] = []
  let left = bytes
  for (const [i, item] of items.entries()) {
    const text = render(item, i)
    left -= Buffer.byteLength(text) + 2
    if (left < 0) break
    texts.push(text)
  }
  return texts
}

const checkList = (checks: Check[]) => checks.map(({ state, text }) => `- ${ICONS[state]} ${inert(text)}`).join('\n')

const describeLeftOut = (n: number, noun: string) =>
  n > 0 && `${count(n, `more ${noun}`)} did not fit. The HTML and JSON reports have them all.`

/** What a reviewer must see: broken limits, notices, and metrics that moved. */
function changedRows(entry: Entry): Check[] {
  const { subject } = entry
  const checks = flatChecks(entry)
  if (isExplainedByChecks(entry)) return checks.filter(({ state }) => state !== 'pass')
  const holders = subject && (isComparison(subject) ? [subject] : listResults(subject))
  const notices = (holders ?? []).flatMap(({ notices }) => remarkLines({ warnings: [], notices }))
  const rows = [
    ...notices.map((text): Check => ({ state: 'notice', text })),
    ...checks.filter(({ state }) => state !== 'pass'),
  ]
  if (!isComparison(subject) || !wasRaced(subject)) return rows
  const moved = listChanges(subject)
    .filter(([, { verdict }]) => verdict === 'improved' || verdict === 'regressed')
    .map(
      ([metric, change]): Check => ({
        state: change.verdict === 'improved' ? 'pass' : 'notice',
        text: changeText(metric, change),
      }),
    )
    .filter(({ text }) => !rows.some((row) => row.text === text))
  const all = [...rows, ...moved]
  const notes = comparisonNotes(subject).map(({ label, text }) => `${label}: ${text}`)
  return all.map((row, i) => (i === all.length - 1 ? { ...row, text: [row.text, ...notes].join(' · ') } : row))
}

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
    case 'problems':
      return [checkList(section.problems)]
    case 'value': {
      const brief = section.sections.filter(({ kind }) => kind === 'conditions' || kind === 'problems')
      return [`**${inert(section.title)}**`, ...brief.flatMap(renderSection)]
    }
    case 'calls':
    case 'charts':
      return []
  }
}

export function overallVerdict(entries: Entry[]): { state: Check['state']; text: string } {
  const checks = entries.flatMap((entry) => entry.checks)
  const [failed = 0, passed = 0, notices = 0] = ['fail', 'pass', 'notice'].map(
    (wanted) => checks.filter(({ state }) => state === wanted).length,
  )
  if (failed > 0) return { state: 'fail', text: `${failed} of ${count(failed + passed, 'check')} failed` }
  const text = passed > 0 ? `${count(passed, 'check')} passed` : 'measured, with nothing checked'
  return {
    state: notices > 0 || passed === 0 ? 'notice' : 'pass',
    text: notices > 0 ? `${text}, ${count(notices, 'notice')}` : text,
  }
}

/** A summary for a pull request: the verdict, then what changed, then the details in a collapsed section. */
export function markdownReport(entries: Entry[], bytes = MOST_SUMMARY_BYTES): string {
  const verdict = overallVerdict(entries)
  const name = (entry: Entry) => clip(entryHeading(entry), LONGEST.name)
  const order = { fail: 0, notice: 1, pass: 2 }
  const rows = entries
    .flatMap((entry) => changedRows(entry).map((row) => ({ ...row, test: name(entry) })))
    .sort((a, b) => order[a.state] - order[b.state])
  const notLive = entries
    .flatMap(({ subject }) => (subject ? listResults(subject) : []))
    .flatMap(({ conditions }) => [
      ...(conditions.source === 'live' ? [] : [sourceFact(conditions)]),
      ...(conditions.partial ? ['PARTIAL (interrupted)'] : []),
    ])

  const unfolded = entries.filter(({ checks }) => checks.some(({ state }) => state === 'fail')).slice(0, MOST_UNFOLDED)
  const failedRuns = fit(unfolded, ROOM.waterfalls * bytes, (entry) => {
    const tables = entry.subject ? waterfallTables(listWaterfalls(entry.subject)) : []
    return tables.length > 0 ? [`**${inert(name(entry))}**`, ...tables].join('\n\n') : ''
  })
  // A check's items are listed under it, without repeating its icon and test name.
  const lines = fit(rows, ROOM.rows * bytes, ({ state, test, text }) =>
    markdownRow([...(text.startsWith(ITEM_MARK) ? ['', ''] : [ICONS[state], test]), clip(text, LONGEST.cell)]),
  )

  const sections = fit(entries, ROOM.details * bytes, (entry) => {
    const rest = listSections(entry).filter(({ kind }) => kind !== 'waterfalls' || !unfolded.includes(entry))
    const blocks = [`#### ${inert(name(entry))}`, checkList(flatChecks(entry)), ...rest.flatMap(renderSection)]
    return blocks.filter(Boolean).join('\n\n')
  })
  return `${[
    `### ${ICONS[verdict.state]} Inference budget: ${verdict.text}`,
    notLive.length > 0 &&
      inert(`Not all of this was measured live and whole: ${[...new Set(notLive)].slice(0, 5).join('; ')}.`),
    rows.length > 0 && [markdownTable([['', 'test', 'result']]), ...lines].join('\n'),
    describeLeftOut(rows.length - lines.length, 'row'),
    ...failedRuns,
    `<details${verdict.text.startsWith('measured') ? ' open' : ''}><summary>Conditions and numbers (${count(entries.length, 'measurement')})</summary>`,
    ...sections,
    describeLeftOut(entries.length - sections.length, 'measurement'),
    '</details>',
  ]
    .filter(Boolean)
    .join('\n\n')}\n`
}
