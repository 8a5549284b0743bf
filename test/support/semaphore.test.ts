import { expect, test } from 'vitest'
import { Semaphore } from '../../src/support/semaphore.ts'

test('two slots let two calls in, and the others one for each that leaves, in order', async () => {
  const slots = new Semaphore(2)
  const calls = [0, 1, 2, 3].map(() => slots.join())
  const admitted = []
  for (const [i, { ahead }] of calls.entries()) Promise.resolve(ahead).then(() => admitted.push(i))
  calls[1].leave()
  calls[1].leave()
  await new Promise(setImmediate)
  expect(admitted).toEqual([0, 1, 2])
  for (const { leave } of calls) leave()
  expect([slots.join(), slots.join(), slots.join()].map(({ ahead }) => ahead === undefined)).toEqual([
    true,
    true,
    false,
  ])
})
