import { expect, test } from 'vitest'
import { compare } from '../../src/index.ts'
import { mockModels } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'

test('a comparison that is replayed at the recorded pace alternates its sides, and never overlaps their runs', async () => {
  const { chat } = await mockModels()
  const events = []
  const side = (name) => async () => {
    events.push(`${name} starts`)
    await chat('m')
    events.push(`${name} ends`)
  }
  const options = { base: side('base'), head: side('head'), metrics: ['runMs'], maxPairs: 10, recording: unusedPath() }
  await compare({ ...options, source: 'record' })
  events.length = 0
  await compare({ ...options, source: 'replay', pace: 'recorded' })
  const pair = ['base starts', 'base ends', 'head starts', 'head ends']
  expect(events.slice(0, 8)).toEqual([...pair, ...pair])
})
