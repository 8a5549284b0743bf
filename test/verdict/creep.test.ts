import { expect, test } from 'vitest'
import { findCreep } from '../../src/verdict/baselines/creep.ts'

test('slow creep is not held against a run that has recovered', () => {
  const rule = { tolerance: 0.05, steady: true, metrics: 1 }
  const toRun = (tokPerSec) => ({ values: { tokPerSec } })
  const creepAfter = (...latest) => findCreep('tokPerSec', [50, 50, 50, ...latest].map(toRun), rule)
  expect([creepAfter(47, 43, 44), creepAfter(44, 43, 47)]).toEqual([{ runs: 3, from: 50, to: 44 }, undefined])
})
