import { expect, test } from 'vitest'
import { matchTestName } from '../../src/test-scope/relaunch.ts'

test('the base is started for one test, and not for others whose names contain its name', () => {
  const pattern = new RegExp(matchTestName('the (bot) > is fast?'))
  const names = ['the (bot) is fast?', 'the (bot) > is fast?', 'the (bot) is fast? twice', 'in CI the (bot) is fast?']
  expect(names.map((name) => pattern.test(name))).toEqual([true, true, false, false])
})
