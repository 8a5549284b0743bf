// A comparison of two functions describes their requests as a call snapshot does.

import { expect, test, vi } from 'vitest'
import { compare, observe } from '../../src/index.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { unusedPath } from '../support/files.ts'
import { failure, oneLine } from '../support/results.ts'
import { serve } from '../support/servers.ts'

const RULES = 'Answer politely, and cite the article that you used. '.repeat(150)
const inputs = ['One?', 'Two?']

async function apps() {
  const usage = { prompt_tokens: 10, completion_tokens: 1 }
  const { url } = await serve(() => ({ choices: [{ message: { content: 'Yes' }, finish_reason: 'stop' }], usage }))
  return (system, settings = {}) =>
    async (question) => {
      const messages = [
        { role: 'system', content: system(question) },
        { role: 'user', content: question },
      ]
      const body = JSON.stringify({ model: 'gpt-5', messages, ...settings })
      await (await fetch(`${url}/v1/chat/completions`, { method: 'POST', body })).text()
    }
}

const compared = (base, head, more = {}) =>
  compare({ base, head, inputs, metrics: ['runPromptTokens'], maxPairs: 10, ...more })

const hidden = ({ notices }) => notices.filter(({ code }) => code === 'hidden-cache-loss')

test('it lists the changes for which the call snapshot fails', async () => {
  const app = await apps()
  const base = app(() => RULES, { reasoning_effort: 'low' })
  const head = app((question) => question + RULES, { reasoning_effort: 'high' })
  const snapshot = { file: unusedPath(), name: 'bot' }
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
  await expect(await observe(base, { inputs, runs: 6 })).toMatchCallSnapshot(snapshot)
  vi.unstubAllEnvs()
  const message = oneLine(await failure(expect(await observe(head, { inputs, runs: 6 })).toMatchCallSnapshot(snapshot)))

  const changes = (await compared(base, head)).differences.filter((text) => text.startsWith('gpt-5: '))
  expect(changes).toEqual([expect.stringContaining('cache'), expect.stringContaining('low → high')])
  for (const change of changes) expect(message).toContain(change.slice('gpt-5: '.length))
})

test("it says when promptCache: 'miss' hides a cache that got worse, and only then", async () => {
  const app = await apps()
  const [steady, varying] = [app(() => RULES), app((question) => question + RULES)]
  const broken = await compared(steady, varying)
  expect(broken).toHaveNoRegression()
  expect(hidden(broken)).toEqual([{ code: 'hidden-cache-loss', message: expect.stringMatching(/≈ (9\d|100)% → ≈ 0%/) }])
  expect(markdownReport([makeEntry(broken)]).split('<details')[0]).toContain('hidden-cache-loss')

  expect(hidden(await compared(steady, varying, { promptCache: 'allow' }))).toEqual([])
  expect(hidden(await compared(varying, steady))).toEqual([])
  expect(
    (
      await compared(
        steady,
        app(() => RULES),
      )
    ).differences,
  ).toEqual(['function'])
})
