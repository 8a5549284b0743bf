import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type FailedTest, listUnjudged } from '../report/failed-tests.ts'
import { checkReporterOptions, publish, type ReporterOptions, relativeTo, renderBlocks } from '../report/reporting.ts'
import { type FinishedRun, reviewUnused } from '../report/unused.ts'
import type { Entry } from '../result/entry.ts'
import { asList, asObject, type JsonObject } from '../support/json.ts'
import { FLAGS_VARIABLE, pickConfigFlags } from './relaunch.ts'
import { SPOOL_VARIABLE, takeReport } from './spool.ts'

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

/** The settings that choose some of the tests. Jest 29 has `testPathPattern`, and Jest 30 `testPathPatterns`. */
const FILTERS = [
  'testNamePattern',
  'testPathPattern',
  'onlyChanged',
  'onlyFailures',
  'findRelatedTests',
  'runTestsByPath',
  'filter',
]

function findGap(config: JsonObject, results: JsonObject): FinishedRun['gap'] {
  if (results.wasInterrupted) return 'was interrupted'
  if (results.numFailedTests || results.numFailedTestSuites || results.runExecError) return 'failed'
  if (config.shard) return 'was sharded'
  const hasPaths = asList(asObject(config.testPathPatterns).patterns).length > 0
  const choosesProjects = process.argv.some((argument) => /^--(select|ignore)-?projects/i.test(argument))
  if (hasPaths || choosesProjects || FILTERS.some((filter) => config[filter])) return 'was filtered'
  return results.numPendingTests || results.numTodoTests || results.numPendingTestSuites ? 'skipped tests' : undefined
}

/** Prints each test's measurements and writes the report files. List it after `'default'` in Jest's `reporters`. */
export default class InferenceBudgetReporter {
  #config: JsonObject
  #root: string
  #options: ReporterOptions
  #spool = ''
  #entries: Entry[] = []
  #used: FinishedRun['used'] = new Map()

  constructor(globalConfig: { rootDir: string }, options: ReporterOptions = {}) {
    this.#config = globalConfig
    this.#root = globalConfig.rootDir
    this.#options = checkReporterOptions(options)
  }

  onRunStart(): void {
    this.#entries = []
    this.#used.clear()
    this.#spool = mkdtempSync(join(tmpdir(), 'inference-budget-'))
    process.env[SPOOL_VARIABLE] = this.#spool
    process.env[FLAGS_VARIABLE] = JSON.stringify(pickConfigFlags(process.argv))
  }

  onTestResult({ path }: { path: string }, result: FileResult): void {
    const report = takeReport(this.#spool, path)
    if (report) this.#used.set(path, [...(this.#used.get(path) ?? []), ...report.used])
    const entries = relativeTo(this.#root, report?.entries ?? [])
    this.#entries.push(...entries, ...relativeTo(this.#root, listUnjudged(path, entries, listFailures(result))))
    // Jest reports on stderr, and keeps stdout for --json.
    if (entries.length > 0) process.stderr.write(`${renderBlocks(entries, process.stderr)}\n`)
  }

  async onRunComplete(_contexts: unknown, results: object): Promise<void> {
    rmSync(this.#spool, { recursive: true, force: true })
    delete process.env[SPOOL_VARIABLE]
    publish(this.#options, this.#root, this.#entries)
    const gap = findGap(this.#config, asObject(results))
    const updates = this.#config.updateSnapshot === 'all'
    for (const line of await reviewUnused({ root: this.#root, used: this.#used, gap, updates }))
      process.stderr.write(`${line}\n`)
  }
}
