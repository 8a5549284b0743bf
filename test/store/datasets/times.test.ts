import { expect, test } from 'vitest'
import { datasetOf, jsonLines } from '../../support/datasets.ts'

test('a turn with an earlier timestamp does not overtake the turn before it', async () => {
  const turns = [500, 100].map((timestamp, i) => ({ prompt: `turn ${i + 1}`, session: 'a', timestamp }))
  const { rows } = await datasetOf(jsonLines(...turns))
  expect(rows.map(({ prompt }) => prompt)).toEqual(['turn 1', 'turn 2'])
})
