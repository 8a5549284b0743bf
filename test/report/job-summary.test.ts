import { statSync } from 'node:fs'
import { expect, test, vi } from 'vitest'
import { publish } from '../../src/report/reporting.ts'
import { ENTRIES } from '../support/entries.ts'
import { read, scratch, scratchFile } from '../support/files.ts'
import { times } from '../support/results.ts'

test("the job summary stays under GitHub's limit together with what the step wrote before", () => {
  const summary = scratchFile('x'.repeat(2 ** 20 - 20_000), 'summary.md')
  vi.stubEnv('GITHUB_STEP_SUMMARY', summary)
  publish({}, scratch(), times(100, ENTRIES.throttled))
  expect(statSync(summary).size).toBeLessThan(2 ** 20)
  expect(read(summary)).toContain('100 of 100 checks failed')
})
