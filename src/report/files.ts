import type { Entry } from '../result/entry.ts'
import { writeText } from '../store/files/write-file.ts'
import { writeJson } from '../store/files/write-json.ts'
import { reportFormat } from '../store/results.ts'
import { csvReport } from './csv.ts'
import { htmlReport } from './html/page.ts'
import { markdownReport } from './markdown.ts'

/** Each is the path of a file to write. */
export interface ReportFiles {
  /** Everything that was measured; `inference-budget report` renders it again. */
  json?: string
  /** A summary for a pull request. */
  markdown?: string
  /** One row for each call. */
  csv?: string
  /** One self-contained page with charts. */
  html?: string
}

export const REPORT_FORMATS = ['json', 'markdown', 'csv', 'html'] as const

/** `json` is what the JSON file holds, where that is not the entries. */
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
