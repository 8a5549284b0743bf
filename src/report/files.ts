import type { Entry } from '../result/entry.ts'
import { writeText } from '../store/files/write-file.ts'
import { writeJson } from '../store/files/write-json.ts'
import { reportFormat } from '../store/results.ts'
import { csvReport } from './csv.ts'
import { htmlReport } from './html/page.ts'
import { markdownReport } from './markdown.ts'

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
