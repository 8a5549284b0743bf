import { expect } from 'vitest'
import { listShapeChanges } from '../../src/steps/shape-changes.ts'
import { readCallSnapshots } from '../../src/store/call-snapshot.ts'
import { times } from './results.ts'

/** A made-up system prompt of 1,100 bytes. */
export const RULES = times(
  20,
  (n) =>
    `Rule ${String(n + 1).padEnd(2)}: be ${'abcdefghijklmnopqrst'[n].repeat(5)} with each customer of the shop here.\n`,
).join('')

/** Each change as a line, once it is sure that the matcher fails on those that are marked so, and on no others. */
export async function judgeCalls(result, options) {
  const stored = readCallSnapshots(options.file).find(({ name }) => name === options.name)
  const changes = listShapeChanges(stored, result.shape, 0.05)
  const passed = await expect(result)
    .toMatchCallSnapshot(options)
    .then(
      () => true,
      () => false,
    )
  expect(passed).toBe(!changes.some(({ worse }) => worse))
  return changes.map(({ step, text, worse }) => `${worse ? '✗' : '!'} ${step}: ${text}`)
}
