import { describe, expect, test } from 'vitest'
import { checkFit, warnOfFit } from '../../src/commands/fit/check.ts'
import { countAtOnce, estimatePace, estimateTokens } from '../../src/commands/fit/estimate.ts'
import { Prober } from '../../src/commands/fit/prober.ts'
import { surveyCache, surveyDepths, surveySlots, surveyTokens } from '../../src/commands/fit/survey.ts'
import { SimulatedServer } from '../../src/fake/simulated-server.ts'
import { fakeDaemon, fitProfile } from '../../src/index.ts'
import { chatDialect } from '../../src/protocol/dialects/chat.ts'
import { describeFit, timeOutput, timePrompt } from '../../src/result/server-pace.ts'
import { data, read, readJson, scratchFile, unusedPath } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { event, failure } from '../support/results.ts'
import { closedPort, fake, handled, mockOpenAi } from '../support/servers.ts'

const { tokens } = readJson(data('profile-1.json'))
const CPU = {
  tokPerSec: 80,
  outputHalvedAt: 1500,
  ttftMs: 40,
  promptTokPerSec: 300,
  promptHalvedAt: 500,
  prefixCache: true,
  tokens,
}
const GPU = { tokPerSec: 120, ttftMs: 30, promptTokPerSec: 6000, prefixCache: true, tokens }

/** A made-up server that takes no real time, and reports neither its timings nor its cache. */
function makeProber(profile, { stallsAt = 0, context = Infinity } = {}) {
  const server = new SimulatedServer(profile, [])
  const { slots = 1 } = profile
  const freeAtMs = Array(slots).fill(0)
  let [calls, nowMs] = [0, 0]
  async function call({ input, maxTokens }) {
    const asking = { model: 'm', body: { messages: input, max_tokens: maxTokens } }
    const { promptTokens, outputTokens, promptEvalMs, evalMs } = server.script(chatDialect, asking, {
      loaded: true,
      streams: slots,
    })
    if (promptTokens > context) return { failure: { kind: 'http', message: 'too long' } }
    const clientTtftMs = promptEvalMs + (++calls === stallsAt ? 2500 : 0)
    const latencyMs = clientTtftMs + evalMs
    const startMs = Math.max(nowMs, freeAtMs[calls % slots])
    const span = [startMs, startMs + latencyMs]
    freeAtMs[calls % slots] = span[1]
    // The calls of one batch are all sent before any ends.
    await Promise.resolve()
    nowMs = Math.max(nowMs, span[1])
    return {
      span,
      metrics: { promptTokens, outputTokens, clientTtftMs, latencyMs, clientTokPerSec: (1000 * outputTokens) / evalMs },
    }
  }
  return new Prober({ call }, () => {})
}

async function fitPace(prober, prefixCache = true, context = Infinity) {
  const depths = await surveyDepths(prober, await surveyTokens(prober), context)
  const groups = depths.flatMap(({ bytes, ...kinds }) => Object.values(kinds))
  return estimatePace(groups, estimateTokens(prober.all), prefixCache)
}

const longest = ({ all }) => Math.max(...all.map(({ promptTokens }) => promptTokens))

describe('a fit', () => {
  test.each([
    ['prompt time that grows with depth', CPU, {}],
    ['a stall in one call', CPU, { stallsAt: 25 }],
    [
      'slow small batches',
      {
        ...CPU,
        smallBatches: [
          { under: 32, tokPerSec: 70, halvedAt: 140 },
          { under: 64, tokPerSec: 300, halvedAt: 33 },
        ],
      },
      {},
    ],
    ['linear prompt time', GPU, {}],
    ['no cache', { ...CPU, prefixCache: false }, {}],
  ])('of a server with %s is within 10% on other requests', async (_what, profile, quirks) => {
    const pace = await fitPace(makeProber(profile, quirks), profile.prefixCache)
    const cases = [
      [120, 0],
      [450, 0],
      [1500, 0],
      ...(profile.prefixCache
        ? [
            [450, 430],
            [1500, 1450],
            [1500, 1200],
          ]
        : []),
    ]
    const ratios = cases.flatMap(([all, cached]) => [
      timePrompt(pace, all, cached) / timePrompt(profile, all, cached),
      timeOutput(pace, all, 200) / timeOutput(profile, all, 200),
    ])
    expect(ratios.filter((ratio) => !(Math.abs(ratio - 1) < 0.1))).toEqual([])
    expect(pace.smallBatches?.length).toBe(profile.smallBatches?.length)
  })

  test.each([
    ['2,000 tokens on a slow server', CPU, {}, Infinity, [2000, 2500]],
    ['8,000 on a quick one', GPU, {}, Infinity, [8000, 9000]],
    ['what a short context allows', GPU, { context: 1024 }, 1024, [800, 1024]],
    ['what a server takes that does not tell its context', GPU, { context: 4096 }, Infinity, [2000, 4096]],
  ])('covers %s', async (_what, profile, quirks, context, [least, most]) => {
    const prober = makeProber(profile, quirks)
    await fitPace(prober, true, context)
    expect(longest(prober)).toSatisfy((covered) => covered >= least && covered <= most)
  })

  test.each([
    [1, 1],
    [4, 4],
    [100, 64],
  ])('finds a cache of %i prompts by its times alone', async (cachedPrompts, expected) => {
    expect(await surveyCache(makeProber({ ...CPU, cachedPrompts }), 2000)).toBe(expected)
  })

  test.each([
    [1, 0],
    [4, 0.5],
    [16, 0],
  ])('finds %i slots, and how they share', async (slots, sharing) => {
    const found = await surveySlots(makeProber({ ...GPU, slots, sharing }), GPU)
    expect(found).toMatchObject({ slots, sharing: expect.closeTo(sharing, 1) })
  })

  test('does not take answers that barely touch for two slots', () => {
    expect(countAtOnce([{ outputSpan: [0, 102] }, { outputSpan: [100, 200] }])).toBe(1)
  })
})

describe("a fit's check", () => {
  const check = async (server) => checkFit(await surveyed(server), await fitPace(makeProber(CPU)), 4)
  async function surveyed(server) {
    const prober = makeProber(server)
    await surveyTokens(prober)
    return prober
  }

  test('finds a small error on the server that was fitted', async () => {
    const error = await check(CPU)
    expect(error).toBeLessThan(0.1)
    expect(warnOfFit(error, { machineWait: 0.05, otherLoad: 0 })).toEqual([])
  })

  test.each([
    ['generates faster', { tokPerSec: 160 }],
    ['reads prompts faster', { promptTokPerSec: 600 }],
    ['has no cache', { prefixCache: false }],
  ])('warns if the server now %s', async (_how, change) => {
    expect(warnOfFit(await check({ ...CPU, ...change }), undefined)).toMatchObject([{ code: 'poor-fit' }])
  })

  test("warns of a busy machine, and the twin's label has both warnings", () => {
    const warnings = warnOfFit(0.4, { machineWait: 0.9, otherLoad: 0.7 })
    expect(describeFit({ ...readJson(data('profile-1.json')).fit, error: 0.4, warnings })).toMatch(
      /; 40% off in its check; on a busy machine\)$/,
    )
  })
})

describe('fitProfile', () => {
  const profile = { tokPerSec: 1000, ttftMs: 1, prefixCache: true, tokens }

  test('needs only an address and a model, on a route with no timings, and gives what the fake daemon takes', async () => {
    const url = await fake({ profile, speed: 1 })
    const fitted = await fitProfile({ provider: 'openai', url, model: 'm' })
    expect(fitted).toMatchObject({
      formatVersion: 1,
      kind: 'profile',
      prefixCache: true,
      fit: { provider: 'openai', model: 'm', error: expect.any(Number), warnings: expect.any(Array) },
    })
    expect(fitted.fit.promptTokens).toBeGreaterThan(2000)
    expect(fitted.tokens.perPiece).toBeCloseTo(tokens.perPiece, 0)
    await (await fakeDaemon({ profile: fitted })).close()
  })

  test('says why a server cannot be fitted', async () => {
    const said = (url, more) => failure(fitProfile({ url, model: 'gpt-demo', ...more }))
    const answering = (count) =>
      mockOpenAi(({ raw }, response) => {
        const choices = [{ delta: { content: 'a'.repeat(40) }, finish_reason: 'stop' }]
        const usage = count && { prompt_tokens: count(raw), completion_tokens: 16 }
        return handled(response.end(event({ choices, usage }) + event('[DONE]')))
      })
    const [silent, constant, buffering] = await Promise.all([undefined, () => 9, ({ length }) => length].map(answering))
    expect(await said(await closedPort())).toContain('No Ollama server')
    expect(await said(await fake())).toContain('no pace to fit')
    expect(await said(silent.url, { provider: 'openai' })).toContain('sent no token counts')
    expect(await said(constant.url, { provider: 'openai' })).toContain('its counts are not real')
    expect(await said(buffering.url, { provider: 'openai', maxPromptTokens: 100 })).toContain(
      'no answer was streamed for long enough',
    )
    expect(await said(silent.url, { prompt: 'Hi' })).toContain('"prompt"')
  })

  test('the command saves a profile with its load time, and without the key', async () => {
    const url = await fake({ profile: { ...profile, loadMs: 2000 }, speed: 1 })
    const out = unusedPath()
    const flags = ['--url', url, '--model', 'm', '--api-key', 'my-secret-key', '--max-prompt-tokens', '100']
    const { code, output } = await cli(['profile', ...flags, '--out', out])
    expect([code, output]).toEqual([0, expect.stringContaining(`serve --profile ${out}`)])
    expect(readJson(out).loadMs).toBeGreaterThan(500)
    expect(read(out) + output).not.toContain('my-secret-key')
  })

  test.each([
    ['{"name": "my-package"}', 'is not a fitted profile'],
    ['{"formatVersion": 2, "kind": "profile"}', 'Upgrade the package'],
  ])('the command never replaces %s', async (content, expected) => {
    const out = scratchFile(content)
    const { code, stderr } = await cli(['profile', '--url', await closedPort(), '--model', 'm', '--out', out])
    expect([code, stderr, read(out)]).toEqual([2, expect.stringContaining(expected), content])
  })
})
