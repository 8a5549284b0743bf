import { describe, expect, test } from 'vitest'
import { benchmark } from '../../src/index.ts'
import { AMOUNTS } from '../../src/result/call-summary.ts'
import { totalsFor } from '../../src/steps/snapshot/totals.ts'
import { event } from '../support/results.ts'
import { mockOpenAi } from '../support/servers.ts'
import { FORMATS, resultOfReads, streamed } from '../support/streams.ts'

const PRICE = { input: 1, output: 10, cacheWrite: 1.25, cacheWrite1h: 2 }
const PARTS = { ephemeral_5m_input_tokens: 400, ephemeral_1h_input_tokens: 600 }
const WRITES = { cache_creation_input_tokens: 1000, cache_creation: PARTS }

/** 9 fresh tokens, 400 written for five minutes, 600 for an hour, and 2 of output. */
const WHOLE_USD = (9 + 400 * 1.25 + 600 * 2 + 2 * 10) / 1e6

const ending = (format, usage) => (price) => streamed(format, ['a', 'b'], { usage }, { price })

const inTwoFrames = (price) => {
  const { text, end } = FORMATS.anthropic
  const start = event({ type: 'message_start', message: { usage: { input_tokens: 9, ...WRITES } } })
  const last = end({ tokens: 2, usage: { cache_creation_input_tokens: 1000 } })
  return resultOfReads('anthropic', [[100, start + text('a') + text('b') + last]], { price })
}

const AS_LITELLM = {
  prompt_tokens: 1009,
  prompt_tokens_details: { cache_creation_tokens: 1000, cache_creation_token_details: PARTS },
}

describe.each([
  ['as Anthropic counts it', ending('anthropic', WRITES)],
  ['that only the first frame names', inTwoFrames],
  ['with no total beside it', ending('anthropic', { cache_creation: PARTS })],
  ['as LiteLLM counts it', ending('openai', AS_LITELLM)],
  [
    'in a further pass',
    ending('anthropic', { iterations: [{ type: 'compaction', input_tokens: 0, output_tokens: 0, ...WRITES }] }),
  ],
])("an hour's cache write %s", (_shape, read) => {
  test('has a price of its own', () => expect(read(PRICE).samples[0].costUsd).toBeCloseTo(WHOLE_USD, 12))

  test('leaves the cost unknown without one', () =>
    expect(read({ ...PRICE, cacheWrite1h: undefined }).samples[0].costUsd).toBeNull())
})

test("writes for five minutes need no hour's price", () => {
  const usage = { ...WRITES, cache_creation: { ephemeral_5m_input_tokens: 1000, ephemeral_1h_input_tokens: 0 } }
  const { samples } = ending('anthropic', usage)({ ...PRICE, cacheWrite1h: undefined })
  expect(samples[0].costUsd).toBeCloseTo((9 + 1250 + 20) / 1e6, 12)
})

test.each([
  ['its own price', { ...PRICE, cacheWrite1h: 3 }, 3],
  ["the provider's multiple of the input price", { input: 1 }, 2],
])("a call snapshot charges an hour's write at %s", (_what, price, usd) => {
  const steps = [{ step: 'answer', kind: 'generation', provider: 'anthropic', model: 'claude-sonnet-4-5' }]
  const answer = {
    ...Object.fromEntries(AMOUNTS.map((name) => [name, { max: 0 }])),
    longCacheWriteTokens: { max: 1e6 },
  }
  expect(totalsFor({ steps }, () => price)({ usage: { answer } }, 'max').usd).toBe(usd)
})

test("benchmark takes an hour's price", async () => {
  const { text, end } = FORMATS.openai
  const { url } = await mockOpenAi((_, response) => response.end(text('ab') + end({ tokens: 2, usage: AS_LITELLM })))
  const { stats } = await benchmark({ provider: 'openai', url, model: 'gpt-demo', prompt: 'Hi', price: PRICE })
  expect(stats.costUsd.mean).toBeCloseTo(WHOLE_USD, 12)
})
