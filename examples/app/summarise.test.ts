import { observe, shouldSkip } from 'inference-budget'
import { expect, test } from 'vitest'
import { baseURL, summarise } from './summarise.ts'

const ticket = 'Since the update on Monday, the export button does nothing and I cannot send my invoices.'

test.skipIf(shouldSkip({ provider: 'openai', url: baseURL }))('summarise() answers in time', async () => {
  const result = await observe(() => summarise(ticket), { promptCache: 'miss', keepText: true, task: 'text' })
  expect(result).toMeetBudget({ ttftMs: { p95: { max: 600 } }, tokPerSec: { median: { min: 40 } } })
})
