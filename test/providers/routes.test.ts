// Gemini, and the routes beside a provider's chat.

import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { benchmark, select } from '../../src/index.ts'
import { resolveEndpoint } from '../../src/providers/endpoint.ts'
import { PROVIDERS } from '../../src/providers/index.ts'
import { scratch } from '../support/files.ts'
import { codesOf, exchangeOf, failure, resultOfExchanges } from '../support/results.ts'
import { ASK, fake, serve } from '../support/servers.ts'
import { FORMATS } from '../support/streams.ts'

test('Gemini is asked in its own terms, with its key in a header', async () => {
  const { text, end } = FORMATS.gemini
  const { url, requests } = await serve(({ body }, response) =>
    body ? void response.end(text('ab') + end({ tokens: 1 })) : {},
  )
  vi.stubEnv('GOOGLE_GEMINI_BASE_URL', url)
  vi.stubEnv('GEMINI_API_KEY', 'second')
  vi.stubEnv('GOOGLE_API_KEY', 'first')
  const messages = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: [{ type: 'text', text: 'Hello' }] },
    { role: 'user', parts: [{ text: 'And?' }] },
  ]
  const result = await benchmark({ provider: 'gemini', model: 'models/flash', messages, maxTokens: 9, runs: 1 })
  expect(result.conditions).toMatchObject({
    provider: 'gemini',
    maxTokens: 9,
    seed: 42,
    cachePrefix: true,
    hardware: null,
  })
  expect(requests.at(-1)).toMatchObject({
    path: '/v1beta/models/flash:streamGenerateContent?alt=sse',
    headers: { 'x-goog-api-key': 'first' },
  })
  expect(requests.at(-1).body).toEqual({
    systemInstruction: { parts: [{ text: expect.stringMatching(/^\d{10}\nBe brief.$/) }] },
    contents: [
      { role: 'user', parts: [{ text: 'Hi' }] },
      { role: 'model', parts: [{ text: 'Hello' }] },
      { role: 'user', parts: [{ text: 'And?' }] },
    ],
    generationConfig: { maxOutputTokens: 9, temperature: 0, seed: 42 },
  })
})

test.each([
  [undefined, 'https://generativelanguage.googleapis.com', '', '/v1beta'],
  ['https://gate.example/gemini/v1/', 'https://gate.example', '/gemini', '/v1'],
  ['https://gate.example/v1beta/models/x:generateContent', 'https://gate.example', '', '/v1beta'],
])("Gemini's address %s resolves", (url, origin, root, apiPath) => {
  expect(resolveEndpoint(PROVIDERS.gemini, { url })).toMatchObject({ origin, root, apiPaths: [apiPath] })
})

test.each([
  ['gemini', { prompt: 'Hi' }, 'generation'],
  ['ollama', { endpoint: 'completions', prompt: 'Hi' }, 'generation'],
  ['llamacpp', { endpoint: 'completions', prompt: 'Hi' }, 'generation'],
  ['ollama', { endpoint: 'embeddings', input: ['a', 'b'] }, 'embedding'],
  ['openai', { endpoint: 'embeddings', input: 'a' }, 'embedding'],
  ['llamacpp', { endpoint: 'rerank', query: 'q', input: ['a', 'b'] }, 'rerank'],
])('%s with %j is measured on the fake daemon, and replays', async (provider, route, kind) => {
  const options = { provider, model: 'demo', ...route, recording: join(scratch(), 'recording.json') }
  const result = await benchmark({ ...options, url: await fake(), source: 'record' })
  expect(result).toMeetBudget({
    promptTokens: { min: { min: 1 } },
    outputTokens: { max: { max: route.input ? 0 : 128 } },
  })
  expect(result).toHaveConditions({ endpoint: route.endpoint ?? null, promptCache: route.input ? null : 'miss' })
  expect([codesOf(result), select(result, { kind }).samples]).toEqual([[], result.samples])
  expect((await benchmark({ ...options, source: 'replay' })).samples).toEqual(result.samples)
  const other = route.input ? { input: 'else' } : { prompt: 'else' }
  expect(await failure(benchmark({ ...options, ...other, source: 'replay' }))).toContain('has other content')
})

test('embeddings have a latency and an input rate, and nothing of a stream', () => {
  const answer = (data) =>
    exchangeOf(
      '/v1/embeddings',
      [
        [10, '{'],
        [250, JSON.stringify({ data, usage: { prompt_tokens: 50 } }).slice(1)],
      ],
      { streamed: false },
    )
  const result = resultOfExchanges([answer([{ embedding: [1] }]), answer([])], { price: { input: 2 } })
  expect(result.samples).toMatchObject([
    { latencyMs: 250, inputTokPerSec: 200, ttftMs: null, tokPerSec: null, costUsd: 1e-4 },
  ])
  expect(result.errors).toMatchObject([{ message: 'The answer holds no embedding.' }])
})

test.each([
  [{ ...ASK, endpoint: 'http://box:1' }, 'An address goes in "url"'],
  [{ ...ASK, endpoint: 'embedding' }, 'Did you mean "embeddings"?'],
  [{ ...ASK, endpoint: 'embeddings' }, 'has no "prompt". Its texts go in "input"'],
  [{ model: 'm', endpoint: 'embeddings', input: 'a', maxTokens: 5 }, 'has no "maxTokens"'],
  [{ model: 'm', endpoint: 'embeddings', input: 'a', query: 'q' }, `"query" is for endpoint 'rerank'`],
  [{ model: 'm', provider: 'openai', endpoint: 'rerank', input: 'a' }, 'needs a "query"'],
  [{ model: 'm', endpoint: 'rerank', input: 'a', query: 'q' }, 'These have: llamacpp, openai'],
  [{ ...ASK, endpoint: 'completions', system: 's' }, 'takes a bare "prompt"'],
  [{ ...ASK, input: 'a' }, 'A chat takes "prompt"'],
])('%j is refused', async (options, said) => {
  expect(await failure(benchmark({ url: await fake(), ...options }))).toContain(said)
})

test.each([
  ['llamacpp', { LLAMA_API_KEY: 'one, two' }, { authorization: 'Bearer one' }],
  ['anthropic', { ANTHROPIC_AUTH_TOKEN: 'token' }, { authorization: 'Bearer token' }],
  [
    'openai',
    { OPENAI_ORG_ID: 'org', OPENAI_PROJECT_ID: 'proj' },
    { 'openai-organization': 'org', 'openai-project': 'proj' },
  ],
])('%s takes %j, for its own address alone', (provider, variables, headers) => {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  const own = resolveEndpoint(PROVIDERS[provider], {})
  expect(own.headers).toMatchObject(headers)
  const elsewhere = resolveEndpoint(PROVIDERS[provider], { url: 'https://other.example' })
  expect(Object.keys(headers).filter((name) => name in elsewhere.headers)).toEqual([])
})
