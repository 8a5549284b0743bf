import { expect, test } from 'vitest'
import { benchmark, merge } from '../../src/index.ts'
import { ASK, mockOllama } from '../support/servers.ts'

/** Two shards on one server. Each takes its own options on top. */
async function measureShards(first, second) {
  const { url } = await mockOllama()
  return Promise.all([first, second].map((own, i) => benchmark({ ...ASK, url, runs: 4, shard: `${i + 1}/2`, ...own })))
}

test('a merged result tolerates only the failures that every shard does', async () => {
  const shards = await measureShards({ maxErrorRate: 0.5 }, { maxErrorRate: 0.1 })
  expect(merge(shards).conditions.maxErrorRate).toBe(0.1)
})

test.each([
  [
    { price: { input: 1, output: 1 } },
    { price: { input: 100, output: 1 } },
    '{ input 1, output 1 } → { input 100, output 1 }',
  ],
  [{}, { price: 'list' }, 'price none → the list of'],
  [{}, { timeoutMs: '1min' }, 'timeoutMs 120000 → 60000'],
])('shards with %j and %j are refused', async (first, second, difference) => {
  const saved = JSON.parse(JSON.stringify(await measureShards(first, second)))
  expect(() => merge(saved)).toThrow(difference)
})

test('equal options merge however they are written, and so does a shard that did not store them', async () => {
  const [first, second] = await measureShards(
    { price: { input: 1, output: 2 } },
    { price: { output: 2, input: 1, cachedInput: undefined }, timeoutMs: '2min' },
  )
  const old = { ...second, share: { ...second.share, options: undefined } }
  for (const other of [second, old]) expect(merge([first, other]).samples).toHaveLength(4)
  expect(merge([first, second]).notices).toEqual([])
})

test('shards that called different addresses say so', async () => {
  const { url } = await mockOllama()
  const { conditions, notices } = merge(await measureShards({}, { url }))
  expect(conditions.url).toBeNull()
  expect(notices).toEqual([{ code: 'mixed-addresses', message: expect.stringContaining(url) }])
})
