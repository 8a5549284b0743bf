import { expect, test } from 'vitest'
import { refuseTooMuch } from '../../../src/datasets/item.ts'
import { datasetOf, jsonLines, refusal } from '../../support/datasets.ts'

const numbers = (length) => Array.from({ length }, (_, i) => i)
const numbered = (length) => jsonLines(...numbers(length).map((i) => ({ prompt: `${i}` })))
const prompts = async (file, options) => (await datasetOf(file, options)).rows.map(({ prompt }) => prompt)

test.each([
  ['JSON Lines', '{"text": "A"}\n{"text": ""}\n{"text": "B"}\n{oops'],
  ['a list', '[{"text": "A"}, {"text": ""}, {"text": "B"}, oops'],
  ['CSV', 'text,tag\nA,x\n,x\nB,x\n"oops'],
])('a limit counts the rows given, and what follows in %s is not read', async (_, file) => {
  expect(await prompts(file, { limit: 2 })).toEqual(['A', 'B'])
  expect(await refusal(datasetOf(file, { limit: 3 }))).toMatch(/^data, line \d/)
})

test('a limit cuts the last conversation short', async () => {
  const file = jsonLines({ turns: ['A', 'B'] }, { turns: ['C', 'D'] })
  expect((await datasetOf(file, { limit: 3 })).rows).toStrictEqual([
    { prompt: 'A', session: 'item 1' },
    { prompt: 'B', session: 'item 1' },
    { prompt: 'C' },
  ])
})

test('a seed alone shuffles, in the same way each time', async () => {
  const shuffled = await prompts(numbered(50), { seed: 1 })
  expect(shuffled.toSorted((a, b) => a - b)).toEqual(numbers(50).map(String))
  expect(await prompts(numbered(50), { seed: 1 })).toEqual(shuffled)
  expect(await prompts(numbered(50), { seed: 2 })).not.toEqual(shuffled)
})

test('a sample is drawn from the whole file', async () => {
  const sample = await prompts(numbered(4000), { seed: 3, limit: 400 })
  const quarters = numbers(4).map((quarter) => sample.filter((i) => Math.floor(i / 1000) === quarter).length)
  expect(new Set(sample).size).toBe(400)
  expect(Math.min(...quarters)).toBeGreaterThan(70)
})

test.each([1, 2, 3])('with seed %i, a sample begins the shuffle, and keeps scattered turns together', async (seed) => {
  const file = jsonLines(...numbers(300).map((i) => ({ session_id: i % 100, prompt: `${i}` })))
  const sample = await prompts(file, { seed, limit: 20 })
  expect(sample).toEqual((await prompts(file, { seed })).slice(0, 20))
  expect(sample.map(Number)).toEqual(numbers(20).map((i) => (sample[i - (i % 3)] % 100) + 100 * (i % 3)))
})

test('an item beyond the limit is refused', async () => {
  expect(await refusal(datasetOf(`A\n${'b'.repeat(64_000_001)}`))).toContain(
    'line 2 begins an item that is longer than the limit of 64,000,000 characters',
  )
})

test('more than can be held is refused', () => {
  expect(() => refuseTooMuch('data', { rows: 11, characters: 0 }, 10)).toThrow('more than the 10 rows')
  expect(() => refuseTooMuch('data', { rows: 1, characters: 6e8 }, 10)).toThrow('500,000,000 characters')
})
