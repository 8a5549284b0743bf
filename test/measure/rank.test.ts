import { describe, expect, test } from 'vitest'
import { rank } from '../../src/index.ts'
import { unusedPath } from '../support/files.ts'
import { failure } from '../support/results.ts'
import { ASK, closedPort, mockOllama, mockOpenAi, refuse } from '../support/servers.ts'

// The mock states its durations, so the rankings do not depend on this machine. A call's seed is its tok/s.
const bySeed = (more = {}) => mockOllama({ phases: ({ options }) => ({ tokPerSec: options.seed }), ...more })
const VARIANTS = { slow: { seed: 40 }, quick: { seed: 50 }, close: { seed: 49 } }
const standings = ({ rows }) => rows.map(({ name, standing }) => `${name} ${standing}`)

test('variants are put in order, with their ratios, after rounds in every order', async () => {
  const { url, calls } = await bySeed()
  const ranking = await rank({ ...ASK, url, variants: VARIANTS })
  expect(ranking).toMatchObject({ by: 'tokPerSec', rounds: 30, best: ['quick', 'close'] })
  expect(standings(ranking)).toEqual(['quick leader', 'close tied', 'slow behind'])
  expect([ranking.rows[2].ratio, ...ranking.rows[2].interval]).toEqual(Array(3).fill(expect.closeTo(0.8)))
  expect(ranking.rows[0].result.conditions).toMatchObject({ seed: 50, memoryBytes: 100, slots: null })
  const firsts = calls.slice(-90).flatMap(({ options }, i) => (i % 3 ? [] : options.seed))
  expect(new Set(firsts).size).toBe(3)
})

test('variants that cannot be loaded together are not charged for reloading', async () => {
  const variants = { a: {}, b: { model: 'large' }, c: { contextLength: 2048 } }
  const { url } = await mockOllama()
  const { rows, best } = await rank({ ...ASK, url, variants, runs: 12, by: 'serverTtftMs' })
  expect([best.length, ...rows.map(({ result }) => result.stats.loadMs.max)]).toEqual([3, 5, 5, 5])
})

test("a user's own server that does not report loads gets an unmeasured call at each change of model", async () => {
  const { url, calls } = await mockOpenAi()
  await rank({ ...ASK, provider: 'openai', url, variants: { a: {}, b: { model: 'large' } }, runs: 10, by: 'wallMs' })
  const switches = calls.filter(({ body }, i) => i > 2 && body.model !== calls[i - 1].body.model)
  expect(new Set(switches.map(({ body }) => body.max_tokens))).toEqual(new Set([16]))
})

test('a variant that fails does not end the ranking, and cannot win it', async () => {
  const intercept = ({ options }, response, n) =>
    options.seed === 50 && n > 20 && refuse(response, 500, { error: 'boom' })
  const ranking = await rank({ ...ASK, url: (await bySeed({ intercept })).url, variants: VARIANTS })
  expect(standings(ranking)).toEqual(['close leader', 'slow behind', 'quick failed'])
  expect(ranking.rows[2]).toMatchObject({ ratio: null, reason: expect.stringMatching(/^\d+ of 15 calls failed$/) })
})

test('too few rounds name no winner', async () => {
  const ranking = await rank({ ...ASK, url: (await bySeed()).url, variants: VARIANTS, maxTimeMs: 0 })
  expect(ranking).toMatchObject({ rounds: 1, best: [] })
})

describe('with vary', () => {
  test('each value has a ranking, by the total rate under load, and replays to the same', async () => {
    const { url } = await bySeed()
    const options = {
      ...ASK,
      url,
      variants: VARIANTS,
      vary: { concurrency: [1, 2] },
      runs: 10,
      recording: unusedPath(),
    }
    const live = await rank({ ...options, source: 'record' })
    expect(live).toMatchObject({ values: [1, 2], rankings: [{ by: 'tokPerSec' }, { by: 'totalTokPerSec' }] })
    const replay = { ...options, url: await closedPort(), source: 'replay' }
    const figures = ({ rankings }) => rankings.map(({ rows }) => rows.map(({ result, ...row }) => row))
    expect(figures(await rank(replay))).toEqual(figures(live))
    const renamed = { slow: VARIANTS.slow, other: VARIANTS.quick, close: VARIANTS.close }
    expect(await failure(rank({ ...replay, variants: renamed }))).toContain('the variants were slow, quick, close')
    expect(await failure(rank({ ...replay, runs: undefined }))).toContain('"runs" was 10')
  })

  test('a server that cannot set its context length says so', async () => {
    const variants = { a: { url: (await mockOllama()).url }, b: { provider: 'openai', url: (await mockOpenAi()).url } }
    const { rankings } = await rank({ ...ASK, variants, vary: { contextLength: [2048] }, runs: 10, by: 'promptTokens' })
    const results = Object.fromEntries(rankings[0].rows.map(({ name, result }) => [name, result]))
    expect([results.a.conditions.contextLength, results.a.notices]).toEqual([2048, []])
    expect(results.b.notices.at(-1).message).toContain('cannot set its context length')
  })
})

test.each([
  [{ variants: { a: {} } }, 'at least two variants'],
  [{ variants: { a: {}, b: { modle: 'x' } } }, 'variant "b": "modle" is not known. Did you mean "model"?'],
  [{ variants: { a: {}, b: { concurrency: 2 } } }, 'variant "b": "concurrency" is not known'],
  [{ by: 'ttft' }, 'Did you mean "ttftMs"?'],
  [{ by: 'runMs' }, "only an app's function has runMs"],
  [{ by: 'totalTokPerSec' }, 'needs a "concurrency" above 1'],
  [{ rate: 5 }, 'there is no "rate"'],
  [{ vary: { rate: [1] } }, 'there is no "rate"'],
  [{ vary: { seed: [1, 2] } }, '"seed" is set by "vary"'],
  [{ vary: { contextLength: [2048] }, provider: 'llamacpp' }, 'no variant can set "contextLength"'],
  [{ variants: { a: {}, b: { prompt: 'Hi' } }, prompt: undefined, vary: { inputTokens: [9] } }, '"prompt" is set by'],
  [{ runs: 5 }, '"runs" must be'],
  [{ mode: 'cold-then-warm' }, 'the rounds must be alike'],
])('%j is refused', async (options, message) => {
  expect(await failure(rank({ ...ASK, url: await closedPort(), variants: VARIANTS, ...options }))).toContain(message)
})
