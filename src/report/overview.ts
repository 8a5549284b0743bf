// What the Markdown and HTML reports open with: the verdict of the whole run, and a row for each test.

import { listChanges } from '../result/comparison.ts'
import type { Check, Entry } from '../result/entry.ts'
import { formatMetric } from '../result/format.ts'
import { METRICS } from '../result/metrics/metrics.ts'
import { byKind, isComparison, isRanked, listResults, type Subject } from '../result/subject.ts'
import { groupBy } from '../support/group-by.ts'
import { clip, count, plain } from '../support/text.ts'
import { changeText, comparisonNotes, describeFaster, wasRaced } from './comparison-text.ts'
import { describeWinner } from './ranking.ts'
import { chooseDetail, listRelevantRemarks } from './relevance.ts'
import { entryHeading, labelledChecks } from './sections.ts'
import { describeHighestLoad } from './tables.ts'

export interface OverviewRow {
  state: Check['state']
  test: string
  /** The test's most important finding, and how many more it has. */
  result: string
  /** The models, and whether they were live. */
  source: string
  /** Everything that a reviewer should see, most important first: failures, notices, and metrics that changed. */
  findings: Check[]
  entries: Entry[]
}

const LONGEST = { result: 200, source: 60, name: 300 }

const ORDER = { fail: 0, notice: 1, pass: 2 }

const byState = (a: { state: Check['state'] }, b: { state: Check['state'] }) => ORDER[a.state] - ORDER[b.state]

const notice = (text: string): Check => ({ state: 'notice', text: plain(text) })

/** The revision comparisons that did not run. Their tests pass by default, so a report must point them out. */
export const listNotRun = (entries: Entry[]): { entry: Entry; why: string }[] =>
  entries.flatMap((entry) => {
    const notices = isComparison(entry.subject) ? entry.subject.notices : []
    return notices.flatMap(({ code, message }) => (code === 'not-raced' ? { entry, why: message } : []))
  })

export const describeNotRun = (n: number): string => `${count(n, 'revision comparison')} did not run`

/** A command's ranking, or its comparison of two different servers, is a choice. So its heading names the winner. */
function describeChoice([entry, ...others]: Entry[]): string | undefined {
  if (!entry || others.length > 0 || entry.test !== null) return undefined
  // A broken limit of `report --budget` is a failure of its own.
  if (entry.checks.some(({ state, part }) => state === 'fail' && part !== undefined)) return undefined
  if (isRanked(entry.subject)) return describeWinner(entry.subject)
  if (!isComparison(entry.subject)) return undefined
  const { base, head } = entry.subject
  return base.conditions.server === head.conditions.server ? undefined : describeFaster(entry.subject)
}

/** The heading of a report. It has no `state` if it answers a question, instead of passing or failing. */
export function overallVerdict(entries: Entry[]): { state?: Check['state']; text: string } {
  const choice = describeChoice(entries)
  if (choice) return { text: choice }
  const checks = entries.flatMap((entry) => entry.checks)
  const tally = (wanted: Check['state']) => checks.filter(({ state }) => state === wanted).length
  const [failed, passed] = [tally('fail'), tally('pass')]
  const accepted = checks.filter((check) => check.accepted).length
  const notices = tally('notice') - accepted
  const notRun = listNotRun(entries).length
  const text = [
    failed > 0 && `${failed} of ${count(failed + passed, 'check')} failed`,
    notRun > 0 && describeNotRun(notRun),
    failed === 0 && passed > 0 && `${count(passed, 'check')} passed`,
    failed + passed + accepted + notRun === 0 && 'measured, with nothing checked',
    accepted > 0 && `growth accepted in ${count(accepted, 'call snapshot')}`,
    failed === 0 && notices > 0 && count(notices, 'notice'),
  ]
  const state = failed > 0 ? 'fail' : passed > 0 && notices + accepted + notRun === 0 ? 'pass' : 'notice'
  return { state, text: `Inference budget: ${text.filter(Boolean).join(', ')}` }
}

function listFindings(entry: Entry): Check[] {
  const { subject } = entry
  const checks = labelledChecks(entry).filter(({ state }) => state !== 'pass')
  if (!subject || (isComparison(subject) && !wasRaced(subject) && entry.checks.length > 0)) return checks
  const notices = (isComparison(subject) ? [subject] : listResults(subject)).flatMap((holder) =>
    listRelevantRemarks(holder, entry).filter(({ code }) => holder.notices.some((one) => one.code === code)),
  )
  const findings = [...checks, ...notices.map(({ code, message }) => notice(`${code}: ${message}`))]
  if (isRanked(subject) && notices.length > 0) {
    // The variants' notices repeat each other, and must not take the winner's place in the row.
    const distinct = new Map(findings.map((finding) => [finding.text, finding]))
    return [notice(describeWinner(subject)), ...distinct.values()]
  }
  if (!isComparison(subject) || !wasRaced(subject)) return findings
  for (const [metric, change] of listChanges(subject)) {
    const text = changeText(metric, change)
    if (findings.some((finding) => finding.text === text)) continue
    if (change.verdict === 'improved') findings.push({ state: 'pass', text })
    if (change.verdict === 'regressed') findings.push(notice(text))
  }
  // What differs between the sides is listed once, under the first finding.
  const [first, ...others] = findings
  return first ? [{ ...first, items: [...(first.items ?? []), ...comparisonNotes(subject)] }, ...others] : []
}

/** For a measurement that nothing checked. */
const describeSubject = (subject: Subject, entry: Entry): string =>
  byKind(subject, {
    comparison: (comparison) => describeFaster(comparison) ?? comparison.verdict,
    ranking: describeWinner,
    sweep: (sweep) => describeHighestLoad(sweep) ?? `${count(sweep.values.length, 'value')} of ${sweep.option}`,
    result: ({ stats }) => {
      const metric = (['runMs', 'tokPerSec', 'latencyMs'] as const).find((name) => stats[name])
      if (!metric || chooseDetail(entry) !== 'all') return 'not checked'
      const label = metric === 'tokPerSec' ? '' : `${METRICS[metric].label} `
      return `not checked; median ${label}${formatMetric(metric, stats[metric]?.median ?? null)}`
    },
  })

const SOURCES = { live: 'live', fake: 'FAKE', replay: 'REPLAY', import: 'imported' }

function describeSource(entries: Entry[]): string {
  const results = entries.flatMap(({ subject }) => (subject ? listResults(subject) : []))
  const models = results.flatMap((result) =>
    (result.steps.length > 0 ? result.steps : [result]).flatMap(({ conditions }) => conditions.model ?? []),
  )
  const sources = results.map(({ conditions: { source, partial } }) => (partial ? 'PARTIAL' : SOURCES[source]))
  const parts = [[...new Set(sources)].join(' and '), clip([...new Set(models)].join(', '), LONGEST.source)]
  return plain(parts.filter(Boolean).join(' · '))
}

function buildRow(entries: [Entry, ...Entry[]]): OverviewRow {
  const [first] = entries
  const findings = entries
    .flatMap(listFindings)
    .sort((a, b) => Number(!!b.accepted) - Number(!!a.accepted))
    .sort(byState)
  const passed = entries.flatMap(labelledChecks).filter(({ state }) => state === 'pass')
  const [lead, ...more] = findings.length > 0 ? findings : passed
  const text = lead?.text ?? (first.subject ? plain(describeSubject(first.subject, first)) : '')
  const rest = more.length > 0 ? ` (and ${more.length} more)` : ''
  // The measurements' own names are left out when a test has several.
  const test = entryHeading(entries.length > 1 ? { ...first, subject: null } : first)
  return {
    state: lead?.state ?? 'notice',
    test: clip(test, LONGEST.name),
    result: clip(text, LONGEST.result) + rest,
    source: describeSource(entries),
    findings,
    entries,
  }
}

/** A row for each attempt at a test, and for each measurement outside a test. Failures come first. */
export function listOverviewRows(entries: Entry[]): OverviewRow[] {
  const identify = (entry: Entry) =>
    entry.test === null ? entry : JSON.stringify([entry.file, entry.test, entry.attempt])
  return [...groupBy(entries, identify).values()].map((group) => buildRow(group as [Entry])).sort(byState)
}
