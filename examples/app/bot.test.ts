import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { observe, select, shouldSkip } from 'inference-budget'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { baseURL } from './models.ts'
import { post, QUESTIONS, steps } from './scenario.ts'
import { server } from './server.ts'

// Made-up prices, in USD per million tokens.
const prices = { 'smollm2:135m': { input: 0.5, output: 2 }, 'all-minilm': { input: 0.02 } }

function ask(question: string): Promise<Response> {
  const { port } = server.address() as AddressInfo
  return fetch(post(question, `http://127.0.0.1:${port}`))
}

describe.skipIf(shouldSkip({ provider: 'openai', url: baseURL }))('POST /chat', () => {
  beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'))
  afterAll(() => void server.close().closeAllConnections())

  test('is quick and cheap', async () => {
    const result = await observe(ask, {
      inputs: QUESTIONS,
      prices,
      // The server was listening before the run began.
      scope: 'process',
      steps,
      // The bot acts on what the models say, so a recording needs their text.
      keepText: true,
    })

    expect(result).toMeetBudget({
      firstByteMs: { p95: { max: '4s' } },
      appMs: { median: { max: '500ms' } },
      calls: { max: { max: 4 } },
      serialCalls: { max: { max: 2 } },
      runPromptTokens: { max: { max: 330 } },
      runCostUsd: { mean: { max: 0.0004 } },
    })
    expect(select(result, { step: 'answer' })).toHaveP95TtftBelow('1.5s')
  })
})
