// A rate is held against the gaps of its own call, since two calls in a row can differ by more than any fault.

import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest'
import { benchmark } from '../../src/index.ts'
import { sum } from '../../src/stats/summary.ts'
import { codesOf, failure } from '../support/results.ts'
import { mockProxy } from '../support/servers.ts'
import { startLlama } from './daemons.ts'
import { startLiteLlm, startNginx } from './middlemen.ts'

const live = inject('live')
const ASK = { model: 'tiny', prompt: 'explain recursion', maxTokens: 64 }
const EMBED = { model: 'embedder', endpoint: 'embeddings', input: ['one text', 'and another'] }

/**
 * The test model streams one token in each chunk. So the tokens that a rate stands for are at most the gaps, and at least
 * those gaps that a busy reader did not close.
 */
function expectTrueRate({ samples, errors }) {
  expect([errors, samples.map(({ outputTokens }) => outputTokens)]).toEqual([[], Array(5).fill(64)])
  expect(samples.map(({ rateDoubt }) => rateDoubt)).not.toContain('unstreamed-tokens')
  const paced = samples.filter(({ clientTokPerSec, gapsMs }) => clientTokPerSec && gapsMs.length > 0)
  expect(paced).not.toEqual([])
  for (const { clientTokPerSec, gapsMs } of paced) {
    const tokens = (clientTokPerSec * sum(gapsMs)) / 1000
    expect(tokens).toBeLessThan(1.1 * gapsMs.length)
    expect(tokens).toBeGreaterThan(0.9 * gapsMs.filter((ms) => ms >= 0.5).length)
  }
}

function expectScores(result) {
  expect(result).toMeetBudget({ promptTokens: { min: { min: 4 } }, inputTokPerSec: { min: { min: 0 } } })
  expect([result.stats.ttftMs, codesOf(result).includes('short-output')]).toEqual([null, false])
}

async function ownLlama(name, ...args) {
  const { url, stop } = await startLlama(live.folder, name, name === 'sleeper', args)
  onTestFinished(stop)
  return { provider: 'llamacpp', url }
}

test.each(['ollama', 'openai', 'openai-responses', 'anthropic'])(
  "a thinking model has its true rate on Ollama's %s route",
  async (provider) => {
    const result = await benchmark({ ...ASK, model: 'thinker', provider, url: live.ollama })
    expectTrueRate(result)
    expect(result.stats.firstAnswerMs).toBeNull()
  },
)

test('completions and embeddings run on both daemons, and rerank on llama-server', async () => {
  for (const server of [{ url: live.ollama }, { provider: 'llamacpp', url: live.llama }])
    expectTrueRate(await benchmark({ ...ASK, ...server, endpoint: 'completions' }))
  for (const server of [
    { url: live.ollama },
    { provider: 'openai', url: live.ollama },
    await ownLlama('embedder', '--embeddings', '--pooling', 'mean'),
  ])
    expectScores(await benchmark({ ...EMBED, ...server }))
  expectScores(
    await benchmark({
      ...EMBED,
      ...(await ownLlama('ranker', '--reranking')),
      model: 'tiny',
      endpoint: 'rerank',
      query: 'which',
    }),
  )
  expect(await failure(benchmark({ ...EMBED, provider: 'llamacpp', url: live.llama }))).toContain('--embeddings')
})

test("Ollama's prompt rate counts only the tokens after its template's preamble", async () => {
  const evaluated = async (model) => {
    const { samples } = await benchmark({ ...ASK, model, maxTokens: 2, url: live.ollama })
    return samples.map(({ promptTokens, promptTokPerSec, promptEvalMs }) => [
      promptTokens,
      (promptTokPerSec * promptEvalMs) / 1000,
    ])
  }
  const [[plain]] = await evaluated('tiny')
  for (const [counted, timed] of await evaluated('preamble')) {
    expect(counted).toBeGreaterThan(10 * plain)
    expect(Math.abs(timed - plain)).toBeLessThan(3.5)
  }
})

test("a sleeping router model's load is not taken for a queue", async () => {
  const router = await ownLlama('sleeper', '--sleep-idle-seconds', '1')
  await benchmark({ ...ASK, ...router, runs: 1 })
  await expect
    .poll(() => fetch(`${router.url}/models`).then((got) => got.text()), { timeout: 60_000 })
    .toContain('"sleeping"')
  const result = await benchmark({ ...ASK, ...router, runs: 1, warmup: 0 })
  expect([codesOf(result).includes('reloaded'), codesOf(result).includes('queued')]).toEqual([true, false])
})

describe('nginx before llama-server', () => {
  let nginx
  beforeAll(async () => {
    nginx = await startNginx(live.folder, live.llama)
  }, 200_000)
  afterAll(() => nginx?.stop())
  const through = (url, more) =>
    benchmark({ ...ASK, provider: 'llamacpp', url, headers: { 'accept-encoding': 'gzip' }, ...more })

  test('gives the true rate as it is, compressed, over TLS, and over TLS through a proxy', async () => {
    const tls = { ca: nginx.ca }
    const { url: proxy, tunnels } = await mockProxy()
    for (const [url, more] of [[nginx.direct], [nginx.gzip], [nginx.tls, { tls }], [nginx.tls, { tls, proxy }]]) {
      const result = await through(url, more)
      expectTrueRate(result)
      expect(result).toHaveConditions({ server: 'llama.cpp', cachePrefix: false })
    }
    expect(tunnels).not.toEqual([])
    expect((await fetch(`${nginx.gzip}/props`)).headers.get('content-encoding')).toBe('gzip')
    expect(await failure(through(nginx.tls))).toContain('tls: { ca }')
  })

  test("has no CPU time, until the server's process is named", async () => {
    const { warnings, stats } = await through(nginx.direct, { serverCpu: true })
    expect([stats.serverCpuMs, warnings.map(({ message }) => message).join()]).toEqual([
      null,
      expect.stringContaining('belongs to nginx'),
    ])
    expect((await through(nginx.direct, { serverCpu: { pid: live.llamaPid } })).stats.serverCpuMs.n).toBe(5)
  })

  test('that buffers is named, and gives no client rate', async () => {
    const result = await through(nginx.buffered)
    expect([result.stats.clientTokPerSec, result.stats.itlMs, result.stats.serverTokPerSec.n]).toEqual([null, null, 5])
    expect(codesOf(result)).toContain('buffered-stream')
  })
})

describe('LiteLLM before Ollama', () => {
  let gateway
  beforeAll(async () => {
    gateway = await startLiteLlm(live.folder, live.ollama)
  }, 200_000)
  afterAll(() => gateway?.stop())
  const through = (options) => benchmark({ url: gateway.url, apiKey: gateway.apiKey, ...options })

  test.each([
    ...['tiny', 'thinker'].flatMap((model) =>
      ['llamacpp', 'openai', 'openai-responses', 'anthropic'].map((provider) => ({ provider, model })),
    ),
    { provider: 'gemini' },
    { provider: 'openai', endpoint: 'completions' },
  ])('gives the true rate for %j, and defeats the cache by a prefix', async (route) => {
    const result = await through({ ...ASK, ...route })
    expectTrueRate(result)
    const notices = result.notices.filter(({ code }) => code !== 'busy-machine')
    expect([result.conditions.cachePrefix, notices]).toEqual([true, []])
  })

  test("has no CPU time, since the gateway's is not the model's", async () => {
    const result = await through({ ...ASK, provider: 'openai', serverCpu: true })
    expect([result.stats.serverCpuMs, codesOf(result).includes('no-server-cpu')]).toEqual([null, true])
  })

  test('embeds', async () => expectScores(await through({ ...EMBED, provider: 'openai' })))
})
