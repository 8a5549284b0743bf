// A load changes CPU time by far less than these changes of work do.
import { expect, inject, test } from 'vitest'
import { benchmark, compare, observe } from '../../src/index.ts'
import { RUNNERS } from '../support/process.ts'
import { repository } from '../support/repository.ts'
import { codesOf, times } from '../support/results.ts'

const live = inject('live')
const ASK = { model: 'tiny', prompt: 'explain recursion', maxTokens: 32, serverCpu: true }

test.each([
  ['Ollama, whose runner is its child', { url: live.ollama }],
  ["Ollama's chat completions", { provider: 'openai', url: live.ollama }],
  ['llama-server', { provider: 'llamacpp', url: live.llama }],
  ["llama-server's router", { provider: 'llamacpp', url: live.router }],
])('the CPU time of %s grows with the answer', async (_server, server) => {
  const [short, long] = [
    await benchmark({ ...ASK, ...server, maxTokens: 8 }),
    await benchmark({ ...ASK, ...server, maxTokens: 256 }),
  ]
  expect([short.stats.serverCpuMs.n, long.stats.serverCpuMs.n]).toEqual([5, 5])
  expect(long.stats.serverCpuMs.min).toBeGreaterThan(3 * short.stats.serverCpuMs.min)
  expect(codesOf(long).filter((code) => code.includes('cpu'))).toEqual([])
})

test.each([
  ['Ollama', { url: live.ollama }],
  ['the router', { provider: 'llamacpp', url: live.router }],
])('a cold call to %s has one, though its runner starts within it', async (_server, server) => {
  expect((await benchmark({ ...ASK, ...server, mode: 'cold', runs: 3 })).stats.serverCpuMs.n).toBe(3)
})

test('a model with twice the layers is caught on CPU time alone', async () => {
  const race = { url: live.ollama, base: {}, head: { model: 'larger' }, metrics: ['serverCpuMs'] }
  expect((await compare({ ...ASK, ...race })).metrics.serverCpuMs.verdict).toBe('regressed')
})

const ask = (url) =>
  fetch(`${url}/v1/chat/completions`, {
    method: 'POST',
    body: JSON.stringify({ model: 'tiny', max_tokens: 32, messages: [{ role: 'user', content: 'hello' }] }),
  }).then((answer) => answer.text())

test("an app's run adds up the calls that overlap, on both daemons", async () => {
  const measure = (urls) => observe(() => Promise.all(urls.map(ask)), { serverCpu: true })
  const [one, many] = [await measure([live.ollama]), await measure([live.llama, ...times(6, live.ollama)])]
  expect(many.stats.runServerCpuMs.min).toBeGreaterThan(3 * one.stats.runServerCpuMs.min)
  expect([many.stats.runServerCpuMs.n, many.stats.serverCpuMs.n]).toEqual([5, 5])
})

test("a race against a revision has the CPU time of the base's runs too", async () => {
  const [vitest] = RUNNERS
  const app = (calls) =>
    `export const app = async () => { for (let i = 0; i < ${calls}; i++) await (${ask})('${live.ollama}') }`
  const speed = `${vitest.load('compare', 'inference-budget')}
    ${vitest.load('app', './app.mjs')}
    test('races', async () => {
      expect(await compare({ base: { ref: 'main', timeoutMs: '100s' }, head: app, metrics: ['serverCpuMs'] })).toHaveNoRegression()
    })`
  const { race } = repository(vitest, { 'app.mjs': app(1), [`a.${vitest.ending}`]: speed }, { 'app.mjs': app(3) })
  const { of, output } = await race()
  expect(of.races?.metrics.serverCpuMs.verdict, output).toBe('regressed')
})
