import { existsSync, statSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { progressPrinter, progressText } from '../report/progress.ts'
import { REPORT_FORMATS, type ReportFiles, writeReports } from '../report/reporting.ts'
import { terminalBlock } from '../report/terminal/block.ts'
import { detectScreen, wrapText } from '../report/terminal/layout.ts'
import type { Entry } from '../result/entry.ts'
import type { Progress } from '../result/progress.ts'
import { listResults, type Subject } from '../result/subject.ts'
import { isCi } from '../support/ci.ts'
import { env } from '../support/env.ts'
import { fail } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import type { Finding } from '../verdict/budgets/finding.ts'

export const EXIT = { ok: 0, brokenBudget: 1, setupFault: 2, interrupted: 130 }

export const print = (text = ''): void => void process.stdout.write(`${text}\n`)

export const printWrapped = (text: string): void => print(wrapText(text, detectScreen(process.stdout).width).join('\n'))

/** Rejects a path that cannot be written, so that the error comes before a long measurement instead of after it. */
export function checkPath(flag: string, path: string | undefined): void {
  if (path === undefined) return
  let existing = resolve(path)
  while (!existsSync(existing)) existing = dirname(existing)
  // The path must not be a folder. If it does not exist, its nearest existing ancestor must be one.
  if (statSync(existing).isDirectory() === (existing === resolve(path)) || path.startsWith('-'))
    fail(`${flag} takes the path of a file, and ${plain(path)} cannot be one.`)
}

export function checkWritable(files: ReportFiles): void {
  for (const format of REPORT_FORMATS) checkPath(`--${format}`, files[format])
}

/** A signal that aborts on the first Ctrl-C. A second Ctrl-C ends the process as usual. */
export function interruption(): AbortSignal {
  const interrupt = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupt.abort())
  return interrupt.signal
}

/** True if more calls failed than `maxErrorRate` allows. This fails a command even when it has no budget. */
export const hasFailedCalls = (subject: Subject): boolean =>
  listResults(subject).some(({ errorRate, conditions }) => (errorRate ?? 0) > conditions.maxErrorRate)

/** Prints the entries, writes the report files, and returns the exit code. */
export function show(entries: Entry[], files: ReportFiles, json?: unknown): number {
  print(entries.map((entry) => terminalBlock(entry, detectScreen(process.stdout))).join('\n\n'))
  writeReports(files, entries, json)
  const checks: Finding[] = entries.flatMap((entry) => entry.checks)
  for (const detail of new Set(
    checks.flatMap(({ unusable, detail }) => (unusable && detail ? detail.split('\n') : [])),
  ))
    printWrapped(detail)
  return checks.some(({ state }) => state === 'fail') ? EXIT.brokenBudget : EXIT.ok
}

/** One line that redraws itself on a terminal, and a plain line now and then anywhere else. */
export function progressDisplay(title: string): { onProgress(progress: Progress): void; clear(): void } {
  const { stderr } = process
  if (env('INFERENCE_BUDGET_PROGRESS') === 'off') return { onProgress() {}, clear() {} }
  if (!stderr.isTTY || isCi()) return { onProgress: progressPrinter('lines', title), clear() {} }
  let shown = ''
  const draw = (text: string) => {
    if (text !== shown) stderr.write(`\r\x1b[K${text}`)
    shown = text
  }
  return { onProgress: (progress) => draw(progressText(progress, true)), clear: () => draw('') }
}
