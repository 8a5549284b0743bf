import { expect, inject, test } from 'vitest'
import { benchmark, compare } from '../../src/index.ts'
import { codesOf, colds, failure } from '../support/results.ts'
import { LONG_SYSTEM } from './daemons.ts'

const { ollama: url } = inject('live')
const ASK = { url, model: 'tiny', prompt: 'explain recursion', maxTokens: 32 }

/** A warm call that waits 100 ms for a core looks like a reload, so a few may. */
const areWarm = (flags) => flags.filter((cold) => cold === false).length >= (2 / 3) * flags.length

test('cold runs each pay a load, and warm runs do not', async () => {
  const [cold, warm, both] = [
    await benchmark({ ...ASK, mode: 'cold', runs: 3 }),
    await benchmark(ASK),
    await benchmark({ ...ASK, mode: 'cold-then-warm', runs: 4 }),
  ]
  expect([...colds(cold), colds(both)[0]]).toEqual([true, true, true, true])
  expect([areWarm(colds(warm)), areWarm(colds(both).slice(1))]).toEqual([true, true])
  expect(cold.stats.loadMs.min).toBeGreaterThan(3 * warm.stats.loadMs.min)
})

test("the conditions are the daemon's own", async () => {
  const { models } = await fetch(`${url}/api/tags`).then((answer) => answer.json())
  const { version } = await fetch(`${url}/api/version`).then((answer) => answer.json())
  const { digest } = models.find(({ name }) => name === 'tiny:latest')
  const result = await benchmark({
    url,
    model: 'library/TINY',
    messages: [{ role: 'user', content: 'hello' }],
    maxTokens: 32,
    contextLength: 2048,
  })
  expect(result).toHaveConditions({ digest, serverVersion: version, contextLength: 2048, gpuShare: 0, source: 'live' })
})

test.each([
  ["the request's", { system: LONG_SYSTEM }],
  ["the model's built-in", { model: 'persona' }],
  ["a chat model's built-in", { model: 'persona', prompt: undefined, messages: [{ role: 'user', content: 'hello' }] }],
])('%s long system prompt is really evaluated on every run', async (_whose, options) => {
  const [missed, cached] = [
    await benchmark({ ...ASK, ...options }),
    await benchmark({ ...ASK, ...options, promptCache: 'allow' }),
  ]
  expect(missed.stats.promptTokens.min).toBeGreaterThan(200)
  expect(missed.stats.promptEvalMs.min).toBeGreaterThan(4 * cached.stats.promptEvalMs.min)
  expect(cached.stats.promptTokPerSec).toBeNull()
})

test('a model that shares its runner with another is warm, and has its context', async () => {
  await benchmark({ ...ASK, mode: 'cold-then-warm', runs: 2 })
  const result = await benchmark({ ...ASK, model: 'persona', runs: 3 })
  expect([areWarm(colds(result)), result.conditions.gpuShare]).toEqual([true, 0])
  expect(colds(await benchmark({ ...ASK, model: 'persona', mode: 'cold', runs: 2 }))).toEqual([true, true])
})

test('a clamped context is a warning, and a prompt that would be cut is an error', async () => {
  expect(codesOf(await benchmark({ ...ASK, contextLength: 16_384, runs: 1 }))).toContain('context-limited')
  expect(await failure(benchmark({ ...ASK, contextLength: 256, prompt: 'word '.repeat(2000) }))).toMatch(
    /context.*Shorten the prompt/,
  )
})

test('an unknown model lists those installed', async () => {
  expect(await failure(benchmark({ ...ASK, model: 'tiyn' }))).toContain('tiny:latest')
})

test("a call behind another client's is called queued", async () => {
  await benchmark({ ...ASK, runs: 1 })
  let other
  const onProgress = ({ phase, done }) => {
    if (phase === 'measuring' && done === 1)
      other = fetch(`${url}/api/generate`, {
        method: 'POST',
        body: JSON.stringify({ model: 'tiny', prompt: 'a', stream: false, options: { num_predict: 600 } }),
      })
  }
  expect(codesOf(await benchmark({ ...ASK, onProgress }))).toContain('queued')
  await other
})

test('two context lengths are compared with no load in a sample', async () => {
  const comparison = await compare({
    ...ASK,
    maxTokens: 8,
    maxPairs: 10,
    base: { contextLength: 1024 },
    head: { contextLength: 2048 },
  })
  expect(areWarm([...colds(comparison.base), ...colds(comparison.head)])).toBe(true)
  expect(comparison.differences).toEqual(['context 1024 → 2048'])
})

test.each([
  ['a larger model', { model: 'larger' }, 96, 'generation accounts'],
  ['a longer system prompt', { system: LONG_SYSTEM }, 4, 'prompt evaluation accounts'],
])('%s is caught, with its phase', async (_change, head, maxTokens, phase) => {
  const { verdict, explanation } = await compare({ ...ASK, maxTokens, base: {}, head })
  expect([verdict, explanation]).toEqual(['regressed', expect.stringContaining(phase)])
})
