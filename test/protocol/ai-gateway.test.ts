// The AI Gateway through the AI SDK. Every answer is the fake's, or made up from the SDK's types.

import { createGateway, embedMany, generateText, rerank, streamText } from 'ai'
import { beforeEach, describe, expect, test } from 'vitest'
import { benchmark, observe } from '../../src/index.ts'
import { decode } from '../../src/protocol/decode.ts'
import { scrub } from '../../src/protocol/privacy/scrub.ts'
import { read, unusedPath } from '../support/files.ts'
import { event, exchangeOf, failure, oneLine, resultOfExchanges } from '../support/results.ts'
import { gatewayAt } from '../support/sdks.ts'
import { closedPort, fake, refuse, serve } from '../support/servers.ts'

const ONCE = { runs: 1, warmup: 0 }
const CLAUDE = 'anthropic/claude-sonnet-4.6'

beforeEach(() => expect.setState({ snapshotState: undefined }))

test.each([
  ['on its port', async () => [await fake(), {}]],
  ['in the tap', async () => [await closedPort(), { fake: true }]],
])('the fake answers a search and its streamed answer %s', async (_where, begin) => {
  const [url, options] = await begin()
  const gateway = gatewayAt(url)
  const documents = ['delivery is free', 'reset your password']
  const got = {}
  const ask = async () => {
    const { embeddings } = await embedMany({ model: gateway.embeddingModel('acme/e'), values: documents })
    const ranked = await rerank({ model: gateway.rerankingModel('acme/r'), query: 'my password', documents, topN: 1 })
    const answer = streamText({ model: gateway(CLAUDE), prompt: 'Hi', maxOutputTokens: 5 })
    Object.assign(got, { embeddings: embeddings.length, best: ranked.rerankedDocuments, usage: await answer.usage })
  }
  const steps = { claude: ({ model, prompt }) => model === CLAUDE && prompt[0].role === 'user' }
  const { runs, samples, conditions } = await observe(ask, { ...ONCE, ...options, steps, prices: 'list' })
  expect(got).toMatchObject({ embeddings: 2, best: [documents[1]], usage: { outputTokens: 5 } })
  expect(runs[0].timeline).toMatchObject([
    { kind: 'embedding', model: 'acme/e' },
    { kind: 'rerank', model: 'acme/r' },
    { kind: 'generation', model: CLAUDE, step: 'claude', streamed: true },
  ])
  const { inputTokens } = got.usage
  expect(samples).toMatchObject([
    { promptTokens: inputTokens, costUsd: expect.closeTo((3 * inputTokens + 75) / 1e6, 9) },
  ])
  expect(conditions).toMatchObject({ provider: 'ai-gateway', maxTokens: 5, source: 'fake' })
})

test("promptCache: 'miss' changes nothing in the request but its first text", async () => {
  const { url, requests } = await serve((_request, response) => refuse(response, 500, {}))
  const ask = () =>
    generateText({ model: gatewayAt(url)(CLAUDE), system: 'S', prompt: 'U', maxRetries: 0 }).catch(() => {})
  await ask()
  await observe(ask, { ...ONCE, promptCache: 'miss' })
  expect(requests[1].raw.replace(/"\d{10}\\nS"/, '"#S"')).toBe(requests[0].raw.replace('"S"', '"#S"'))
})

test('benchmark sends the model and the wish to stream in headers', async () => {
  const options = { provider: 'ai-gateway', model: CLAUDE, prompt: 'Hi', maxTokens: 9, runs: 1 }
  const { samples } = await benchmark({ ...options, url: `${await fake()}/v4/ai` })
  expect(samples).toMatchObject([{ outputTokens: 9, cut: true }])
})

describe('a recording', () => {
  const ask = (url, { model = CLAUDE, key = 'first', stream = false } = {}) => {
    const gateway = createGateway({ baseURL: `${url}/v3/ai`, apiKey: 'k' })
    const providerOptions = { gateway: { byok: { anthropic: [{ apiKey: `sk-ant-${key}-0123456789` }] } } }
    const options = { model: gateway(model), prompt: 'Hi', providerOptions, headers: { 'x-key': key }, maxRetries: 0 }
    return async () => (await (stream ? streamText : generateText)({ ...options, onError() {} })).text
  }

  test('matches on the model and on streaming, and not on keys or headers', async () => {
    const [url, options] = [await fake(), { ...ONCE, recording: unusedPath() }]
    await observe(ask(url), { ...options, source: 'record' })
    const replay = async (change) => observe(ask(await closedPort(), change), { ...options, source: 'replay' })
    expect((await replay({ key: 'second' })).runs).toMatchObject([{ calls: 1 }])
    expect(await failure(replay({ model: 'openai/gpt-5' }))).toContain(`"model" was "${CLAUDE}"`)
    expect(await failure(replay({ stream: true }))).toContain('"stream" was false')
  })

  test("does not hold the user's own provider key, when an error repeats it", async () => {
    const error = { message: 'Invalid key sk-ant-first-0123456789' }
    const { url } = await serve((_request, response) => refuse(response, 401, { error }))
    const options = { ...ONCE, recording: unusedPath(), source: 'record', keepText: true }
    const { errors } = await observe(() => ask(url)().catch(() => {}), options)
    expect(errors).toMatchObject([{ status: 401, message: expect.stringContaining('Invalid key') }])
    expect(JSON.stringify(errors) + read(options.recording)).not.toContain('sk-ant')
  })
})

describe('a call snapshot', () => {
  const RULES = 'Be kind to each customer. '.repeat(400)
  const MARKED = { anthropic: { cacheControl: { type: 'ephemeral' } } }
  const system = (providerOptions, content = RULES) => ({ system: { role: 'system', content, providerOptions } })
  const forProvider = (providerOptions, model = CLAUDE) => ({ providerOptions, model })
  const image = (imageDetail) => {
    const part = {
      type: 'image',
      image: new Uint8Array(9),
      mediaType: 'image/png',
      providerOptions: { openai: { imageDetail } },
    }
    return { model: 'openai/gpt-5', prompt: [{ role: 'user', content: [part] }] }
  }

  async function judge(before, after) {
    const [gateway, options] = [gatewayAt(await closedPort()), { file: unusedPath(), name: 'bot' }]
    const check = async ({ model = CLAUDE, tools, ...more }) => {
      const ask = (prompt) => generateText({ model: gateway(model), prompt, tools: tools?.(gateway), ...more })
      await expect(await observe(ask, { inputs: ['a', 'b'], runs: 2, warmup: 0, fake: true })).toMatchCallSnapshot(
        options,
      )
    }
    await check(before)
    return check(after).then(
      () => 'passed',
      ({ message }) => oneLine(message),
    )
  }

  const effort = (reasoningEffort) => ({ openai: { reasoningEffort } })
  const thinking = (thinkingBudget) =>
    forProvider({ google: { thinkingConfig: { thinkingBudget } } }, 'google/gemini-2.5-flash')

  test.each([
    [system(MARKED), system(), 'no block has a cache_control marker'],
    [{ ...system(), ...forProvider({ gateway: { caching: 'auto' } }) }, system(), 'the prompt cache is lost'],
    [system(MARKED), { ...system(), ...forProvider({ gateway: { caching: 'auto' } }) }, 'passed'],
    [
      forProvider(effort('low'), 'openai/gpt-5'),
      forProvider(effort('high'), 'openai/gpt-5'),
      'reasoning.effort low → high',
    ],
    [forProvider(effort('low')), forProvider(effort('high')), 'passed'],
    [forProvider({ anthropic: { effort: 'low' } }), {}, 'reasoning.effort low → unset'],
    [{}, forProvider({ anthropic: { thinking: { type: 'enabled', budgetTokens: 2000 } } }), 'thinking unset → 2000'],
    [{}, forProvider({ anthropic: { disableParallelToolUse: true } }), 'parallel_tool_calls'],
    [thinking(0), thinking(500), 'thinkingBudget 0 → 500'],
    [{}, forProvider({ gateway: { serviceTier: 'priority' } }), 'service_tier unset → priority'],
    [
      forProvider({}, 'openai/gpt-5'),
      forProvider({ openai: { instructions: RULES } }, 'openai/gpt-5'),
      'prompt tokens, up from',
    ],
    [{ maxOutputTokens: 50 }, {}, 'max_tokens 50 → unset'],
    [
      {},
      { tools: ({ tools }) => ({ find: tools.perplexitySearch() }) },
      'paid tool gateway.perplexity_search is added',
    ],
    [image('low'), image('high'), 'image detail low → high'],
    [{}, { temperature: 1, ...forProvider({ gateway: { tags: ['a'], user: 'b' } }) }, 'passed'],
  ])('judges change %#', async (before, after, expected) => {
    expect(await judge(before, after)).toContain(expected)
  })
})

describe('an answer', () => {
  const USAGE = {
    inputTokens: { total: 1000, cacheRead: 600, cacheWrite: 100 },
    outputTokens: { total: 30, reasoning: 20 },
  }
  const TEXT = { type: 'text-delta', id: '0', delta: 'SECRET' }
  const finish = (more) => ({
    type: 'finish',
    finishReason: { unified: 'stop', raw: 'end_turn' },
    usage: USAGE,
    ...more,
  })
  const costing = (gateway) => finish({ providerMetadata: { gateway } })
  const exchange = (...parts) =>
    exchangeOf(
      '/v4/ai/language-model',
      parts.map((part, i) => [100 * (i + 1), event(part)]),
    )

  test.each([
    ['at its price', [finish()], 0.0013],
    ['as stated', [costing({ cost: '0.25', marketCost: '0.5' })], 0.25],
    ['with its surcharge', [costing({ cost: '0.25', gatewayCost: '0.375' })], 0.375],
    [
      "at the provider's price with the user's own key",
      [costing({ cost: '0', gatewayCost: '0.125', marketCost: '0.5' })],
      0.625,
    ],
    ['at its price when the stated cost is unreadable', [costing({ cost: 'n/a' })], 0.0013],
    [
      'as unknown after a hosted tool',
      [{ type: 'tool-result', providerExecuted: true, result: [{ raw: 'SECRET', id: 'SECRET' }] }, finish()],
      null,
    ],
    ['as unknown in fast mode', [finish({ usage: { ...USAGE, raw: { input_tokens: 300, speed: 'fast' } } })], null],
  ])('is costed %s, also without its text', (_how, parts, costUsd) => {
    const live = exchange(TEXT, ...parts)
    const scrubbed = scrub(live, undefined, false)
    const counts = {
      promptTokens: 1000,
      cachedTokens: 600,
      outputTokens: 30,
      reasoningTokens: 20,
    }
    for (const one of [live, scrubbed])
      expect(resultOfExchanges([one], { price: { input: 1, output: 10 } }).samples).toMatchObject([
        { ...counts, costUsd },
      ])
    expect(JSON.stringify(scrubbed)).not.toContain('SECRET')
  })

  test('has its first token at the first delta, and no second copy of a streamed tool call', () => {
    const call = { type: 'tool-call', toolCallId: 'c', toolName: 't', input: '{}' }
    const parts = [{ type: 'stream-start' }, { type: 'ping' }, { type: 'tool-input-delta', id: 'c', delta: '{}' }, call]
    expect(decode(exchange(...parts, finish())).answer.outputs).toMatchObject([{ atMs: 300, text: '{}' }])
    expect(decode(exchange(call, finish())).answer.outputs).toMatchObject([{ atMs: 100, text: '{}' }])
  })

  test('is read in the format of version 5 of the SDK', () => {
    const end = { type: 'finish', finishReason: 'length', usage: { inputTokens: 9, outputTokens: 2, totalTokens: 11 } }
    expect(resultOfExchanges([scrub(exchange(TEXT, end), undefined, false)]).samples).toMatchObject([
      { promptTokens: 9, outputTokens: 2, finishReason: 'length' },
    ])
  })

  test.each([
    [[TEXT, finish({ finishReason: { unified: 'error' } })], '"error"'],
    [[TEXT, finish({ finishReason: { unified: 'other', raw: 'TOO_MANY_TOOL_CALLS' } })], 'TOO_MANY_TOOL_CALLS'],
    [[finish({ finishReason: { unified: 'content-filter' } })], 'was blocked'],
  ])('fails on %j', (parts, message) => {
    expect(decode(exchange(...parts)).failure.message).toContain(message)
  })
})
