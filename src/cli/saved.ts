// The commands that render, compare or merge saved results.

import * as v from 'valibot'
import { merge } from '../commands/merge.ts'
import { replayTrack } from '../engine/track.ts'
import { regressionFindings } from '../matchers/regression.ts'
import type { ReportFiles } from '../report/reporting.ts'
import type { History } from '../result/baseline-run.ts'
import { type Entry, makeEntry } from '../result/entry.ts'
import { listParts, listResults } from '../result/subject.ts'
import { isLoadOption } from '../result/sweep.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../result/types.ts'
import { parseHistories } from '../store/baseline.ts'
import { locate } from '../store/files/json-values.ts'
import { parseRecording, type Recording, type Track } from '../store/recording.ts'
import { importResult, keepModel } from '../store/result-from.ts'
import { parseReport, parseSubject } from '../store/results.ts'
import { fail } from '../support/errors.ts'
import { asObject, asText } from '../support/json.ts'
import { count, plain, quote } from '../support/text.ts'
import { validate } from '../support/validate.ts'
import { judgeLimit } from '../verdict/budgets/judge.ts'
import { buildComparison, compareUnpaired } from '../verdict/comparisons/comparison.ts'
import { buildRanking } from '../verdict/comparisons/ranking.ts'
import { DEFAULT_TOLERANCE, metricList, tolerance } from '../verdict/comparisons/rule.ts'
import { kebab, readBudgetFlags } from './flags.ts'
import type { Flags } from './measure.ts'
import { checkWritable, EXIT, hasFailedCalls, show } from './output.ts'

function entriesOfRecording({ of, tracks, lastLook = true, ruleVersion = 1, ranking }: Recording): Entry[] {
  const nameOf = ({ label }: Track) => (of === 'compare' && label && !/^(base|head)$/.test(label) ? label : undefined)
  const results = tracks.map((track) => replayTrack(track, { name: nameOf(track) }))
  if (ranking) return [makeEntry(buildRanking({ ...ranking, ruleVersion }, results))]
  if (of === 'compare' && results.length === 2) {
    const rule = { tolerance: DEFAULT_TOLERANCE, ruleVersion }
    const sides = results as [BenchmarkResult, BenchmarkResult]
    return [makeEntry(buildComparison(rule, { changed: [], snapshot: null }, sides, lastLook))]
  }
  if (of !== 'sweep') return results.map((result) => makeEntry(result))
  const steps = results.map((result, i) => {
    const [, option = '', value = ''] = /^(\S*) ?(.*)$/s.exec(tracks[i]?.label ?? '') ?? []
    return { result, option, value }
  })
  const option = steps[0]?.option ?? ''
  // capacity() records its loads in search order, not in ascending order.
  if (isLoadOption(option)) steps.sort((a, b) => Number(a.value) - Number(b.value))
  const sweep = { option, values: steps.map(({ value }) => value), results: steps.map(({ result }) => result) }
  return [makeEntry({ formatVersion: RESULT_VERSION, name: null, ...sweep, withinBudget: null, highestLoad: null })]
}

function entriesOfBaseline(histories: History[], name: string): Entry[] {
  if (histories.length === 0) fail(`${name} is a baseline with no stored runs, so it has no trend.`)
  return histories.map((baseline) => ({ file: null, test: null, attempt: 1, subject: null, checks: [], baseline }))
}

function entriesIn(path: string, model: string | undefined): Entry[] {
  const { values, name } = locate(path, 'report')
  const first = asObject(values[0]?.value)
  if (!('formatVersion' in first)) return [makeEntry(importResult(values, name, { model }))]
  return values.flatMap(({ value }) => {
    const kind = asText(asObject(value).kind)
    if (kind === 'recording') return entriesOfRecording(parseRecording(value, name))
    if (kind === 'baseline') return entriesOfBaseline(parseHistories(value, name), name)
    if (kind)
      fail(
        `${name} is a ${quote(kind)} file, which holds no calls. Give a saved result, a recording, a baseline or final objects.`,
      )
    return 'entries' in asObject(value) ? parseReport(value, name) : [makeEntry(parseSubject(value, name))]
  })
}

function keepOneModel(entry: Entry, model: string | undefined, name: string): Entry {
  const { subject } = entry
  const results = subject ? listResults(subject) : []
  const [kept] = results.map((result) => keepModel(result, model, name))
  if (!kept || kept === results[0]) return entry
  // The saved checks were about all models' calls, so they no longer apply.
  return subject === results[0]
    ? { ...entry, subject: kept, checks: [] }
    : fail(`${name} holds several results, so --model cannot choose among its calls. Leave it out.`)
}

export function reportCommand(
  paths: string[],
  { budget, model, ...files }: ReportFiles & { budget?: string[]; model?: string },
): number {
  const { limits } = readBudgetFlags(budget)
  checkWritable(files)
  const entries = paths
    .flatMap((path) => entriesIn(path, model).map((entry) => keepOneModel(entry, model, plain(path))))
    .map((entry) => {
      const { subject } = entry
      if (!subject) return entry
      const added = listParts(subject).flatMap(({ label, result }, part) =>
        limits.map((limit) => ({ ...judgeLimit(result, limit), ...(label && { part }) })),
      )
      return { ...entry, checks: [...entry.checks, ...added] }
    })
  if (budget && !entries.some(({ subject }) => subject))
    fail('There is no measurement here to hold the budget against.')
  if (files.csv && entries.every(({ baseline }) => baseline))
    fail('A baseline holds no calls for --csv to list. Use --html, --markdown or --json.')
  const code = show(entries, files)
  // Without --budget the command only renders, so a failure saved in the file does not fail it.
  return budget ? code : EXIT.ok
}

/** The same minimum as for the pairs of a live comparison. */
const FEWEST_RUNS = 10

const rule = v.object({ metrics: v.optional(metricList), tolerance: v.optional(tolerance, DEFAULT_TOLERANCE) })

function readResult(path: string): BenchmarkResult {
  const [first, second] = entriesIn(path, undefined)
  const result = first?.subject
  if (second || !result || !('samples' in result))
    return fail(`${plain(path)} does not hold exactly one result. Save one with: run --json FILE`)
  const { runs } = result.conditions
  if (runs < FEWEST_RUNS)
    fail(`${plain(path)} has ${count(runs, 'run')}, and a comparison needs ${FEWEST_RUNS}. Raise --runs.`)
  return result
}

export function compareSavedCommand(base: string, head: string | undefined, flags: Flags): number {
  const { json, markdown, csv, html, metrics, tolerance, inconclusive, lock, ...others } = flags
  const files = { json, markdown, csv, html }
  const [stray] = Object.keys(others)
  if (!head)
    return fail('compare takes two saved results, the base and then the head. To measure now, use --base and --head.')
  if (stray) fail(`Saved results are not measured again, so --${kebab(stray)} would change nothing. Leave it out.`)
  checkWritable(files)
  const comparison = compareUnpaired(
    [readResult(base), readResult(head)],
    validate(rule, { metrics, tolerance }, 'compare'),
  )
  const checks = regressionFindings(comparison, inconclusive === 'fail' ? 'fail' : 'pass')
  return show([makeEntry(comparison, checks)], files, comparison)
}

export function mergeCommand(paths: string[], { budget, ...files }: ReportFiles & { budget?: string[] }): number {
  const { limits } = readBudgetFlags(budget)
  checkWritable(files)
  const result = merge(paths)
  const checks = limits.map((limit) => judgeLimit(result, limit))
  const code = show([makeEntry(result, checks)], files, result)
  return hasFailedCalls(result) && !budget ? EXIT.brokenBudget : code
}
