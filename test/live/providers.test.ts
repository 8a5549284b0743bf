import { join } from 'node:path'
import { expect, inject, onTestFinished, test } from 'vitest'
import { benchmark, compare, sweep } from '../../src/index.ts'
import { scratch } from '../support/files.ts'
import { codesOf, failure } from '../support/results.ts'
import { startLlama, startOllama } from './daemons.ts'

const live = inject('live')
const ASK = { model: 'tiny', prompt: 'explain recursion', maxTokens: 32 }

test.each(
  ['ollama', 'llama'].flatMap((server) =>
    ['openai', 'openai-responses', 'anthropic'].map((provider) => [provider, server]),
  ),
)('the %s route of %s is measured', async (provider, server) => {
  const result = await benchmark({ ...ASK, provider, url: live[server], system: 'be brief' })
  expect(result).toMeetBudget({
    outputTokens: { min: { min: 32 }, max: { max: 32 } },
    promptTokens: { min: { min: 20 } },
  })
  expect(result).toHaveConditions({ server: server === 'ollama' ? 'Ollama' : 'llama.cpp', source: 'live' })
  expect(result.samples.every(({ cut }) => cut)).toBe(true)
  // A reader that waits for a core finds an answer in one burst.
  expect(result.samples.some(({ clientTokPerSec, gapsMs }) => clientTokPerSec > 0 && gapsMs.length === 31)).toBe(true)
  expect(codesOf(result)).not.toContain('prompt-cached')
})

test.each(['llamacpp', 'openai'])('100 back-to-back calls to llama-server as %s lose none', async (provider) => {
  const { samples, errors } = await benchmark({ ...ASK, provider, url: live.llama, maxTokens: 2, runs: 100 })
  expect([samples.length, errors]).toEqual([100, []])
})

test("on llama-server the client's rate and the server's agree within 3%, in a call that met no hold-up", async () => {
  const { samples } = await benchmark({ ...ASK, provider: 'llamacpp', url: live.llama, maxTokens: 256, runs: 8 })
  const errors = samples.map((sample) => Math.abs(sample.clientTokPerSec / sample.serverTokPerSec - 1))
  expect(Math.min(...errors)).toBeLessThan(0.03)
})

test("llama-server's cache switch works, with no prefix", async () => {
  const on = (promptCache) => benchmark({ ...ASK, provider: 'llamacpp', url: live.llama, promptCache })
  const [missed, allowed] = [await on('miss'), await on('allow')]
  expect([missed.stats.cachedTokens.max, missed.conditions.cachePrefix, missed.conditions.contextLength]).toEqual([
    0,
    false,
    2048,
  ])
  expect(codesOf(allowed)).toContain('prompt-cached')
})

test('llama-server runs cold in router mode, and only there', async () => {
  const cold = { ...ASK, provider: 'llamacpp', mode: 'cold-then-warm', runs: 3 }
  for (let time = 0; time < 2; time++) {
    const { samples, stats, conditions } = await benchmark({ ...cold, url: live.router })
    expect(samples.map(({ cold, loadMs }) => [cold, loadMs])).toEqual([
      [true, null],
      [false, null],
      [false, null],
    ])
    expect(samples[0].ttftMs).toBeGreaterThan(stats.ttftMs.min)
    expect(conditions.contextLength).toBe(2048)
  }
  expect(await failure(benchmark({ ...cold, url: live.llama }))).toContain('router mode')
  expect(await failure(benchmark({ ...cold, url: live.router, model: 'nope' }))).toContain('larger')
})

test('several streams, and open-loop load, lose no call', async () => {
  for (const load of [{ concurrency: 2 }, { rate: 4 }]) {
    expect((await benchmark({ ...ASK, provider: 'llamacpp', url: live.llama, runs: 8, ...load })).samples).toHaveLength(
      8,
    )
  }
})

async function ownServers() {
  const servers = [await startOllama(live.folder, 'own-ollama'), await startLlama(live.folder, 'own-llama')]
  const stop = () => Promise.all(servers.map((server) => server.stop()))
  onTestFinished(stop)
  return { ollama: servers[0].url, llama: servers[1].url, stop }
}

test('what was recorded on both servers replays identically with both stopped', async () => {
  const [{ ollama, llama, stop }, folder] = [await ownServers(), scratch()]
  const suite = async (source) => {
    const on = (name, more) => ({ ...ASK, maxTokens: 8, source, recording: join(folder, name), ...more })
    const all = [
      await benchmark(on('cold', { url: ollama, mode: 'cold-then-warm' })),
      await benchmark(on('llamacpp', { url: llama, provider: 'llamacpp' })),
      await sweep(on('ollama', { url: ollama, vary: { provider: ['openai', 'openai-responses', 'anthropic'] } })),
      await sweep(on('llama', { url: llama, vary: { provider: ['openai', 'openai-responses', 'anthropic'] } })),
      await compare(on('compare', { maxPairs: 10, base: { url: ollama }, head: { url: llama, provider: 'llamacpp' } })),
    ]
    return JSON.stringify(all, null, 1).replaceAll(`"source": "${source === 'record' ? 'live' : 'replay'}"`, '')
  }
  const recorded = await suite('record')
  await stop()
  expect(await suite('replay')).toBe(recorded)
})

test('a daemon that is killed mid-run loses no finished sample', async () => {
  const { ollama, stop } = await ownServers()
  const result = await benchmark({
    ...ASK,
    url: ollama,
    runs: 8,
    onProgress: ({ phase, done }) => phase === 'measuring' && done === 3 && stop(),
  })
  expect([result.samples.length, result.errors.length, result.conditions.server]).toEqual([3, 5, 'Ollama'])
})
