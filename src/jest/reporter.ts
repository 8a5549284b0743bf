import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type FailedTest, listUnjudged } from '../report/failed-tests.ts'
import { checkReporterOptions, publish, type ReporterOptions, relativeTo, renderBlocks } from '../report/reporting.ts'
import type { Entry } from '../result/entry.ts'
import { FLAGS_VARIABLE, pickConfigFlags } from './relaunch.ts'
import { SPOOL_VARIABLE, takeEntries } from './spool.ts'

interface FileResult {
  testExecError?: { stack?: string | null }
  testResults: { status: string; fullName: string; failureMessages: string[] }[]
}

const listFailures = ({ testExecError, testResults }: FileResult): FailedTest[] => [
  ...(testExecError ? [{ test: null, error: testExecError.stack ?? '' }] : []),
  ...testResults.flatMap(({ status, fullName, failureMessages }) =>
    status === 'failed' ? { test: fullName, error: failureMessages.join('\n') } : [],
  ),
]

/** Prints each test's measurements and writes the report files. List it after `'default'` in Jest's `reporters`. */
export default class InferenceBudgetReporter {
  #root: string
  #options: ReporterOptions
  #spool = ''
  #entries: Entry[] = []

  constructor(globalConfig: { rootDir: string }, options: ReporterOptions = {}) {
    this.#root = globalConfig.rootDir
    this.#options = checkReporterOptions(options)
  }

  onRunStart(): void {
    this.#entries = []
    this.#spool = mkdtempSync(join(tmpdir(), 'inference-budget-'))
    process.env[SPOOL_VARIABLE] = this.#spool
    process.env[FLAGS_VARIABLE] = JSON.stringify(pickConfigFlags(process.argv))
  }

  onTestResult({ path }: { path: string }, result: FileResult): void {
    const entries = relativeTo(this.#root, takeEntries(this.#spool, path))
    this.#entries.push(...entries, ...relativeTo(this.#root, listUnjudged(path, entries, listFailures(result))))
    // Jest reports on stderr, and keeps stdout for --json.
    if (entries.length > 0) process.stderr.write(`${renderBlocks(entries, process.stderr)}\n`)
  }

  onRunComplete(): void {
    rmSync(this.#spool, { recursive: true, force: true })
    delete process.env[SPOOL_VARIABLE]
    publish(this.#options, this.#root, this.#entries)
  }
}
