// The simulated prompt cache against llama-server's real one. LIVE_GGUF names a model to use instead of random weights.

import { join } from 'node:path'
import { afterAll, beforeAll, expect, inject, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { sum } from '../../src/stats/summary.ts'
import { assistant, user, words } from '../support/requests.ts'
import { freePort, launch } from './daemons.ts'

const { folder } = inject('live')
const RULES = `You answer the visitors of a park. ${words(900, 'rules')}`

let server
beforeAll(async () => {
  const [model, port] = [process.env.LIVE_GGUF ?? join(folder, 'gguf/tiny.gguf'), await freePort()]
  const args = `--host 127.0.0.1 --port ${port} --ctx-size 4096 --parallel 1 --threads 1 --offline`.split(' ')
  server = await launch('llama-server', ['-m', model, ...args], {
    env: { HOME: folder },
    url: `http://127.0.0.1:${port}`,
    ready: '/health',
    log: join(folder, 'prompt-cache.log'),
  })
}, 200_000)
afterAll(() => server?.stop())

let requests = 0

test.each([
  ['an intact prefix', (history) => [RULES, history], [0.7, 1]],
  ['a request id before the system prompt', (history) => [`Request ${++requests}. ${RULES}`, history], [0, 0.1]],
  [
    'a rewritten first message',
    ([first, ...rest]) => [RULES, [user(`Request ${++requests}. ${first.content}`), ...rest]],
    [0.3, 0.7],
  ],
])(
  'the cacheable share of a conversation with %s is within 10 points of the real one',
  async (name, render, [low, high]) => {
    async function converse(topic) {
      const history = []
      for (const said of [`${topic}: ${words(400, name + topic)}`, 'And on Sundays?', 'What does that cost?']) {
        history.push(user(said))
        const [content, rest] = render(history)
        const body = JSON.stringify({
          model: 'local',
          max_tokens: 12,
          temperature: 0,
          messages: [{ role: 'system', content }, ...rest],
        })
        const answer = await (await fetch(`${server.url}/v1/chat/completions`, { method: 'POST', body })).json()
        history.push(assistant(answer.choices[0].message.content))
      }
    }
    // The simulation is of a server that has already answered other users.
    await converse('Parking')
    const { samples, shape } = await observe(converse, { inputs: ['Dogs', 'Tickets', 'Weather'], runs: 3, warmup: 0 })

    const real =
      sum(samples.map(({ cachedTokens }) => cachedTokens)) / sum(samples.map(({ promptTokens }) => promptTokens))
    const steps = shape.summary.inputs.flatMap(({ usage }) => Object.values(usage))
    const [read, uncached] = ['cacheReadTokens', 'uncachedTokens'].map((part) =>
      sum(steps.map((step) => step[part].median)),
    )
    const simulated = read / (read + uncached)
    console.info(`${name}: llama-server ${(100 * real).toFixed(1)}%, simulated ${(100 * simulated).toFixed(1)}%`)
    expect(samples).toHaveLength(9)
    expect(real).toBeGreaterThanOrEqual(low)
    expect(real).toBeLessThanOrEqual(high)
    expect(Math.abs(simulated - real)).toBeLessThan(0.1)
  },
)
