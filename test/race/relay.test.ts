// A race in which each side starts its own revision of a backend, in a process of its own.
import { expect, test } from 'vitest'
import { mockModels } from '../support/apps.ts'
import { backendSource } from '../support/backend.ts'
import { RUNNERS } from '../support/process.ts'
import { dialect, repository } from '../support/repository.ts'

test.each(RUNNERS)("in $name, a race sees each side's backend through its own relay", async (runner) => {
  const server = await mockModels()
  const { ending } = runner
  const imports = {
    'inference-budget': 'startRelay',
    'node:child_process': 'spawn',
    'node:events': 'once',
  }
  const tests = dialect(runner, server.url).tests(
    imports,
    `let relay, backend, url
    beforeAll(async () => {
      relay = await startRelay({ to: '${server.url}' })
      backend = spawn(process.execPath, ['backend.mjs'], { env: { ...process.env, ...relay.env } })
      url = 'http://127.0.0.1:' + Number(await once(backend.stdout, 'data'))
    }, 100_000)
    afterAll(() => (backend.kill(), relay.close()))
    test('races', async () => {
      expect(await race(() => fetch(url), {}, { relay, settleMs: 0 })).toHaveNoRegression()
    })`,
  )
  const { race } = repository(
    runner,
    { 'backend.mjs': backendSource("{ '/': () => chat('answer') }"), [`a.${ending}`]: tests },
    { 'backend.mjs': backendSource("{ '/': async () => (await chat('guard'), chat('answer')) }") },
  )
  const { code, output, of } = await race()
  expect(code, output).toBe(1)
  expect(of.races, output).toMatchObject({ verdict: 'regressed', pairs: 10 })
  expect([of.races.base.stats.calls.max, of.races.head.stats.calls.min]).toEqual([1, 2])
  expect(of.races.differences.join()).toContain('guard: is a new call')
})
