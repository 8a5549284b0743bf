import { appendFileSync, statSync } from 'node:fs'
import { relative, resolve, sep } from 'node:path'
import * as v from 'valibot'
import type { Entry } from '../result/entry.ts'
import { writeText } from '../store/files/write-file.ts'
import { writeJson } from '../store/files/write-json.ts'
import { reportFormat } from '../store/results.ts'
import { isCi } from '../support/ci.ts'
import { env } from '../support/env.ts'
import { messageOf } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import { flag, strict, text, validate } from '../support/validate.ts'
import { isBaseProcess } from '../test-scope/base-role.ts'
import { csvReport } from './csv.ts'
import { htmlReport } from './html/page.ts'
import { MOST_SUMMARY_BYTES, markdownReport } from './markdown.ts'
import { describeNotRun, listNotRun } from './overview.ts'
import { entryHeading } from './sections.ts'
import { terminalBlock } from './terminal/block.ts'
import { detectScreen } from './terminal/layout.ts'

/** The report files to write. */
export interface ReportFiles {
  /** The path of a JSON file with everything that was measured. `inference-budget report` can render it again. */
  json?: string
  /** The path of a Markdown summary, suitable for a pull request comment. */
  markdown?: string
  /** The path of a CSV file with one row for each call. */
  csv?: string
  /** The path of a self-contained HTML page with charts. */
  html?: string
}

export const REPORT_FORMATS = ['json', 'markdown', 'csv', 'html'] as const

/** Writes each file that has a path. Pass `json` to save something other than the entries in the JSON file. */
export function writeReports(
  files: ReportFiles,
  entries: Entry[],
  json: unknown = { formatVersion: reportFormat.version, entries },
): void {
  const render = { markdown: markdownReport, csv: csvReport, html: htmlReport }
  for (const format of REPORT_FORMATS) {
    const path = files[format]
    if (path && format === 'json') writeJson(path, json)
    else if (path && format !== 'json') writeText(path, render[format](entries))
  }
}

/** Options of the Vitest and Jest reporters. Paths are relative to the project's root. */
export interface ReporterOptions extends ReportFiles {
  /** Append the Markdown summary to GITHUB_STEP_SUMMARY when that is set. @default true */
  stepSummary?: boolean
}

const schema = strict({ ...v.entriesFromList(REPORT_FORMATS, v.optional(text)), stepSummary: v.optional(flag) })

export const checkReporterOptions = (options: unknown): ReporterOptions =>
  validate(schema, options ?? {}, 'The inference-budget reporter')

/** Makes test paths relative and portable, so that reports from different machines agree. */
export const relativeTo = (root: string, entries: Entry[]): Entry[] =>
  entries.map((entry) => ({ ...entry, file: entry.file && relative(root, entry.file).split(sep).join('/') }))

/** Renders the entries of one test file for the terminal. */
export function renderBlocks(entries: Entry[], stream: NodeJS.WriteStream): string {
  const blocks = entries.map((entry) => terminalBlock(entry, detectScreen(stream), '   '))
  // One-line blocks follow each other directly. The others are set apart by blank lines.
  const isSetApart = (i: number) => i === 0 || blocks.slice(i - 1, i + 1).some((block) => block.includes('\n'))
  return blocks.map((block, i) => `${isSetApart(i) ? '\n' : ''}${block}\n`).join('')
}

/** A CI log is read from its end, and not every service has a job summary. */
function printNotRun(entries: Entry[]): void {
  const lines = listNotRun(entries).map(({ entry, why }) => `  ${plain(`${entryHeading(entry)}: ${why}`)}\n`)
  if (lines.length > 0) process.stderr.write(`inference-budget: ${describeNotRun(lines.length)}:\n${lines.join('')}`)
}

/** Writes the reports of a whole test run. Entries are sorted by file, since workers finish in any order. */
export function publish(options: ReporterOptions, root: string, unordered: Entry[]): void {
  if (isBaseProcess()) return
  const entries = unordered.toSorted(
    (a, b) => Number((a.file ?? '') > (b.file ?? '')) - Number((a.file ?? '') < (b.file ?? '')),
  )
  // Files are written even when empty, so that an earlier run's cannot pass for this one's.
  writeReports(
    Object.fromEntries(REPORT_FORMATS.map((format) => [format, options[format] && resolve(root, options[format])])),
    entries,
  )
  if (isCi()) printNotRun(entries)
  const summary = env('GITHUB_STEP_SUMMARY')
  if (!summary || options.stepSummary === false || entries.length === 0) return
  try {
    // The size limit also covers what other commands in this workflow step have written.
    const usedBytes = statSync(summary, { throwIfNoEntry: false })?.size ?? 0
    appendFileSync(summary, `\n${markdownReport(entries, MOST_SUMMARY_BYTES - usedBytes)}`)
  } catch (error) {
    process.stderr.write(`inference-budget: cannot append to GITHUB_STEP_SUMMARY: ${plain(messageOf(error))}\n`)
  }
}
