import { readFileSync } from 'node:fs'
import type { Entry } from '../result/entry.ts'
import { clip, plain } from '../support/text.ts'

/** A test that the runner counts as failed. `test` is `null` when the file or one of its hooks failed. */
export interface FailedTest {
  test: string | null
  /** The error's name and message. */
  error: string
}

const OURS = /(?:InferenceBudgetError|AbortError): (.*)/

function mentionsLibrary(path: string): boolean {
  try {
    return readFileSync(path, 'utf8').includes('inference-budget')
  } catch {
    return false
  }
}

/**
 * Creates an entry for each test that failed outside our matchers, so that a report is never green when the run is red.
 * Only this library's errors are quoted, because any other error may contain an API key.
 */
export function listUnjudged(file: string, entries: readonly Entry[], failures: readonly FailedTest[]): Entry[] {
  if (failures.length === 0) return []
  const isSpeedFile = entries.length > 0 || failures.some(({ error }) => OURS.test(error)) || mentionsLibrary(file)
  const judged = new Set(
    entries.filter(({ checks }) => checks.some(({ state }) => state === 'fail')).map(({ test }) => test),
  )
  return failures
    .filter(({ test }) => isSpeedFile && !judged.has(test))
    .map(({ test, error }) => {
      const said = OURS.exec(error)?.[1]
      const text = said
        ? `failed before it could judge: ${plain(clip(said, 500))}`
        : "failed outside a budget: see the runner's log"
      return { file, test, attempt: 1, subject: null, checks: [{ state: 'fail', text }] }
    })
}
