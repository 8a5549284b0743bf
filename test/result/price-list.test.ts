// The answers here are made up. The expected prices are those of the pinned list.

import { readFileSync } from 'node:fs'
import { describe, expect, test, vi } from 'vitest'
import { benchmark, observe, select } from '../../src/index.ts'
import { describeConditions } from '../../src/report/conditions.ts'
import { findListPrice, PRICE_LIST_DATE } from '../../src/result/metrics/price-list.ts'
import { appResult, mockModels } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { failure } from '../support/results.ts'

test('the date belongs to the pinned version', () => {
  const { dependencies } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))
  expect([dependencies['@pydantic/genai-prices'], PRICE_LIST_DATE]).toEqual(['0.1.13', '2026-10-15'])
})

describe('a list price', () => {
  test.each([
    [{ model: 'gpt-4o-mini' }, 0.15],
    [{ model: 'text-embedding-3-small', provider: 'openai' }, 0.02],
    [{ model: 'openai/gpt-4o-mini' }, 0.15],
    [{ model: 'anthropic/claude-sonnet-4.6', url: 'http://localhost:4000' }, 3],
    [{ model: 'anthropic/claude-sonnet-4.6', url: 'https://openrouter.ai/api' }, 3],
    [{ model: 'models/gemini-2.5-pro', provider: 'gemini' }, 1.25],
    [{ model: 'ft:gpt-4o-mini-2024-07-18:acme::x1' }, 0.3],
    [{ model: 'claude-sonnet-4-5', promptTokens: 200_000 }, 3],
    [{ model: 'claude-sonnet-4-5', promptTokens: 200_001 }, 6],
    [{ model: 'gpt-5', serviceTier: 'priority' }, 2.5],
    [{ model: 'llama-3.1-8b-instant', url: 'https://api.groq.com/openai' }, 0.05],
  ])('of %j is $%d for input', (query, input) => expect(findListPrice(query)?.input).toBe(input))

  test.each([
    { model: 'our-own-model' },
    { model: 'deepseek-r1:8b' },
    { model: 'deepseek-r1-distill-qwen-7b', url: 'http://localhost:8000' },
    { model: 'openai/gpt-oss-20b' },
    { model: 'deepseek-ai/DeepSeek-V3' },
    { model: 'deepseek-r1', provider: 'ollama' },
    { model: 'gpt-4o', provider: 'llamacpp' },
    { model: 'deepseek-r1', provider: 'openai', server: 'Ollama' },
    { model: 'gpt-3.5-turbo', serviceTier: 'flex' },
    { model: 'sonar', url: 'https://api.perplexity.ai' },
  ])('of %j is unknown', (query) => expect(findListPrice(query)).toBeUndefined())

  test('does not depend on the hour', () => {
    vi.useFakeTimers({ now: new Date('2026-11-01T18:00:00Z'), toFake: ['Date'] })
    const price = findListPrice({ model: 'deepseek-chat' })
    vi.useRealTimers()
    expect(price).toEqual({ input: 0.27, cachedInput: 0.07, output: 1.1 })
  })
})

describe("an app's cost", () => {
  const calls = [
    { step: 'text-embedding-3-small', kind: 'embedding', at: 0, ms: 10, promptTokens: 1000 },
    { step: 'gpt-4o', at: 20, ms: 50, promptTokens: 1000, cachedTokens: 400, tokens: 100 },
  ]
  const LISTED = (1000 * 0.02 + 600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6

  test.each([{ price: 'list' }, { prices: 'list' }, { prices: { list: true } }])(
    'comes from the list with %j',
    (options) => {
      const result = appResult([{ calls }], options)
      expect(result.runs[0].runCostUsd).toBeCloseTo(LISTED, 12)
      for (const shown of [result, select(result, { step: 'gpt-4o' })])
        expect(describeConditions(shown).flat()).toContain('list prices of 2026-10-15')
    },
  )

  test("takes the user's own price first, and `price` for a model that the list lacks", () => {
    const costs = (options) =>
      appResult([{ calls: [...calls, { step: 'ours', at: 80, ms: 9 }] }], options).samples.map(({ costUsd }) => costUsd)
    expect(costs({ prices: { list: true, 'gpt-4o': { input: 1, output: 0 } } })).toEqual([0.001, null])
    expect(costs({ prices: 'list', price: { input: 1e6, output: 0 } })).toEqual([0.003, 20])
  })

  test('names no list that it did not use', () => {
    const result = appResult([{ calls }], { prices: { list: { input: 1 } } })
    expect([result.runs[0].runCostUsd, result.conditions.priceList]).toEqual([null, undefined])
  })
})

describe('a measured cost', () => {
  /** Each call has a million prompt tokens. */
  const answering = ({ usage, ...more } = {}) =>
    mockModels((_, response) => {
      const choices = [{ message: { content: 'a' }, finish_reason: 'stop' }]
      const answer = { choices, usage: { prompt_tokens: 1e6, completion_tokens: 1, ...usage }, ...more }
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer))
    })

  test.each([
    [{ service_tier: 'default' }, 1.25],
    [{ service_tier: 'priority' }, 2.5],
    [{ service_tier: 'scale' }, null],
    [{ model: 'gpt-5-mini-2025-08-07' }, 0.25],
    [{ model: 'local.gguf' }, null],
    [{ usage: { cost: 7 } }, 7],
    [{ model: 'claude-opus-4-6', usage: { speed: 'fast' } }, null],
    [{ usage: { prompt_tokens_details: { audio_tokens: 5 } } }, null],
    [{ usage: { prompt_tokens_details: { cache_write_tokens_details: { ttl_12h_tokens: 9 } } } }, null],
  ])('of an answer with %j is %d, live and in a replay', async (answer, cost) => {
    const { chat } = await answering(answer)
    const options = { runs: 1, warmup: 0, prices: 'list', recording: unusedPath() }
    for (const source of ['record', 'replay']) {
      const { runs } = await observe(() => chat('gpt-5', 'Be brief.'), { ...options, source })
      expect(runs[0].runCostUsd).toEqual(cost && expect.closeTo(cost, 3))
    }
  })

  const OWN = { input: 2, output: 0, cacheWrite: 3 }
  const LONG_WRITE = {
    prompt_tokens_details: { cache_write_tokens_details: { ttl_12h_tokens: 5e5, ttl_30m_tokens: 5e5 } },
  }
  const CITED = { content: 'a', annotations: [{ type: 'url_citation', url_citation: {} }] }

  test.each([
    [{ service_tier: 'default' }, {}, 2],
    [{ service_tier: 'priority' }, {}, null],
    [{ service_tier: 'priority' }, { tiers: { priority: { input: 5, output: 0 } } }, 5],
    [{ service_tier: 'constructor' }, { tiers: {} }, null],
    [{ service_tier: 'flex' }, {}, 2],
    [{ service_tier: 'flex' }, { tiers: { flex: { input: 1, output: 0 } } }, 1],
    [{ usage: { speed: 'fast' } }, {}, null],
    [{ usage: { speed: 'fast' } }, { tiers: { fast: { input: 4, output: 0 } } }, 4],
    [{ usage: { speed: 'fast', inference_geo: 'us' } }, { tiers: { fast: { input: 4, output: 0 } } }, null],
    [{ usage: { speed: 'standard', inference_geo: 'global' } }, {}, 2],
    [{ usage: LONG_WRITE }, {}, null],
    [{ usage: LONG_WRITE }, { cacheWrite12h: 6 }, 4.5],
    [{ usage: { completion_tokens_details: { audio_tokens: 1 } } }, {}, null],
    [{ model: 'gpt-5-search-api' }, {}, null],
    [{ choices: [{ message: CITED, finish_reason: 'stop' }] }, {}, null],
  ])("of an answer with %j, at the user's price with %j, is %d, live and in a replay", async (answer, more, cost) => {
    const { chat } = await answering(answer)
    const options = { runs: 1, warmup: 0, prices: { 'gpt-5': { ...OWN, ...more } }, recording: unusedPath() }
    for (const source of ['record', 'replay']) {
      const { runs } = await observe(() => chat('gpt-5', 'Be brief.'), { ...options, source })
      expect(runs[0].runCostUsd).toEqual(cost)
    }
  })

  test('of a benchmark comes from the list', async () => {
    const { url } = await mockModels()
    const result = await benchmark({ provider: 'openai', url, model: 'gpt-4o', prompt: 'Hi', runs: 1, price: 'list' })
    expect(result.totals.costUsd).toBeCloseTo((result.samples[0].promptTokens * 2.5 + 40 * 10) / 1e6, 12)
  })

  test('refuses a misspelt option', async () => {
    expect(await failure(observe(() => {}, { prices: 'List' }))).toContain("or 'list'")
    expect(await failure(observe(() => {}, { price: 'List' }))).toContain("or 'list'")
    expect(await failure(observe(() => {}, { prices: { list: true, mine: { inptu: 1 } } }))).toContain('inptu')
  })
})
