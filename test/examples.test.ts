import { expect, test } from 'vitest'
import { root } from './support/files.ts'
import { jest, vitest } from './support/process.ts'

test.each([
  ['vitest', () => vitest(root, ['--root', 'examples/vitest']), 'FAKE DAEMON'],
  ['app', () => vitest(root, ['--root', 'examples/app']), 'REPLAY of'],
  ['jest', () => jest(root, ['--config', 'examples/jest/jest.config.cjs']), '✓ cold load'],
])('the %s example passes, and prints its block', async (_name, run, expected) => {
  const { code, output } = await run()
  expect(code, output).toBe(0)
  expect(output).toContain(expected)
})
