// Tests pass report entries to the reporter as temporary files, which works across workers and with --silent.

import { existsSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import type { Entry } from '../result/entry.ts'
import { parseLarge } from '../store/files/large-json.ts'
import { MAX_TEXT_BYTES } from '../store/files/text-file.ts'
import { writeJson } from '../store/files/write-json.ts'
import { shortHash } from '../support/json.ts'
import type { StoredItem } from '../test-scope/scope.ts'

export const SPOOL_VARIABLE = 'INFERENCE_BUDGET_SPOOL'

const fileFor = (spool: string, testFile: string) => join(spool, `${shortHash(testFile)}.json`)

/** What one test file hands to the reporter. */
interface FileReport {
  entries: Entry[]
  used: StoredItem[]
}

export const putReport = (spool: string, testFile: string, report: FileReport): void =>
  writeJson(fileFor(spool, testFile), report)

export function takeReport(spool: string, testFile: string): FileReport | undefined {
  const file = fileFor(spool, testFile)
  if (!existsSync(file)) return undefined
  const report = parseLarge(readFileSync(file), MAX_TEXT_BYTES) as FileReport
  rmSync(file)
  return report
}
