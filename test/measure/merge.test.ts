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
