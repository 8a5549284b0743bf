import { expect, test } from 'vitest'
import { benchmark, dataset } from '../../../src/index.ts'
import { datasetOf, jsonLines } from '../../support/datasets.ts'
import { scratchFile } from '../../support/files.ts'
import { failure } from '../../support/results.ts'
import { fake } from '../../support/servers.ts'

test('a turn with an earlier timestamp does not overtake the turn before it', async () => {
  const turns = [500, 100].map((timestamp, i) => ({ prompt: `turn ${i + 1}`, session: 'a', timestamp }))
  const { rows } = await datasetOf(jsonLines(...turns))
  expect(rows.map(({ prompt }) => prompt)).toEqual(['turn 1', 'turn 2'])
})

const datedFile = (hours) =>
  scratchFile(jsonLines(...hours.map((hour) => ({ text: 'Hi', timestamp: new Date(hour * 3.6e6).toISOString() }))))

test.each([
  ['days apart', [0, 96, 120], 'no row is due for 96 hours'],
  ['over days', Array.from({ length: 100 }, (_, i) => i / 2), 'would take 50 hours'],
])('rows that are dated %s are refused at once, with a remedy that works', async (_, hours, cause) => {
  const options = { url: await fake({ speed: Infinity }), model: 'm', workload: dataset(datedFile(hours)) }
  const message = await failure(benchmark({ ...options, signal: AbortSignal.timeout(10_000) }))
  expect(message).toMatch(new RegExp(`${cause}.*"concurrency"`))
  expect((await benchmark({ ...options, concurrency: 1, runs: 3 })).samples).toHaveLength(3)
  expect((await benchmark({ ...options, runs: 1 })).samples).toHaveLength(1)
})
