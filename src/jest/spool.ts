// Tests pass report entries to the reporter as files in a temporary folder. This works across workers and with
// --silent.

import { existsSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import type { Entry } from '../result/entry.ts'
import { parseLarge } from '../store/files/large-json.ts'
import { MAX_TEXT_BYTES } from '../store/files/text-file.ts'
import { writeJson } from '../store/files/write-json.ts'
import { shortHash } from '../support/json.ts'

export const SPOOL_VARIABLE = 'INFERENCE_BUDGET_SPOOL'

const fileFor = (spool: string, testFile: string) => join(spool, `${shortHash(testFile)}.json`)

export const putEntries = (spool: string, testFile: string, entries: Entry[]): void =>
  writeJson(fileFor(spool, testFile), entries)

export function takeEntries(spool: string, testFile: string): Entry[] {
  const file = fileFor(spool, testFile)
  if (!existsSync(file)) return []
  const entries = parseLarge(readFileSync(file), MAX_TEXT_BYTES) as Entry[]
  rmSync(file)
  return entries
}
