import { expect, test, vi } from 'vitest'
import { start } from './process.ts'

test("a program's own `once` listener handles the first signal, and the second ends it with a clean-up", async () => {
  const code = `import { writeSync } from 'node:fs'
    import { onExit } from './src/support/on-exit.ts'
    process.once('SIGINT', () => setImmediate(() => writeSync(1, 'handled ')))
    onExit(() => writeSync(1, 'cleaned'))
    setInterval(() => {}, 1000)
    writeSync(1, 'ready ')`
  const { child, seen, done } = start(process.execPath, ['--import=tsx', '--input-type=module', '-e', code])
  for (const printed of ['ready ', 'ready handled ']) {
    await vi.waitFor(() => expect(seen.stdout).toBe(printed), 60_000)
    child.kill('SIGINT')
  }
  expect([(await done).stdout, child.signalCode]).toEqual(['ready handled cleaned', 'SIGINT'])
})
