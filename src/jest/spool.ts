// Entries reach the reporter as files in a folder that it names, which survives workers and --silent.

import { existsSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import type { Entry } from '../result/entry.ts'
import { writeText } from '../store/text-file.ts'
import { shortHash } from '../support/json.ts'

export const SPOOL_VARIABLE = 'INFERENCE_BUDGET_SPOOL'

const fileFor = (spool: string, testFile: string) => join(spool, `${shortHash(testFile)}.json`)

export const putEntries = (spool: string, testFile: string, entries: Entry[]): void =>
  writeText(fileFor(spool, testFile), JSON.stringify(entries))

export function takeEntries(spool: string, testFile: string): Entry[] {
  const file = fileFor(spool, testFile)
  if (!existsSync(file)) return []
  const entries: Entry[] = JSON.parse(readFileSync(file, 'utf8'))
  rmSync(file)
  return entries
}
