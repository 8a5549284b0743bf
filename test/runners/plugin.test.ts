import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { data, read, readJson } from '../support/files.ts'
import { project, RUNNERS, vitest } from '../support/process.ts'
import { closedPort, mockOllama } from '../support/servers.ts'

const FINALS = JSON.stringify(data('five-finals.jsonl'))

describe('the Vitest plugin', () => {
  const [{ config }] = RUNNERS
  const judged = (limit) =>
    `import { resultFrom } from 'inference-budget'\ntest('t', () => expect(resultFrom(${FINALS})).toHaveMedianTokPerSecAbove(${limit}))`

  test('gives the same summary for merged shards as for one run', async () => {
    const folder = project({ ...config(), 'a.test.mjs': judged(1), 'b.test.mjs': judged(60), 'c.test.mjs': judged(2) })
    const into = (name) => ({ GITHUB_STEP_SUMMARY: join(folder, name) })
    await vitest(folder, [], into('whole.md'))
    for (const shard of ['2/2', '1/2']) await vitest(folder, ['--reporter=blob', `--shard=${shard}`], into('merged.md'))
    await vitest(folder, ['--merge-reports'], into('merged.md'))
    expect(read(join(folder, 'whole.md'))).toContain('1 of 3 checks failed')
    expect(read(join(folder, 'merged.md'))).toBe(read(join(folder, 'whole.md')))
  })

  test("keeps the user's reporters and set-up files, and a JSON report on stdout stays parsable", async () => {
    const folder = project({
      ...config({}, { reporters: ['json'], setupFiles: ['./setup.mjs'], pool: 'threads', isolate: false }),
      'setup.mjs': 'globalThis.limit = 1',
      'a.test.mjs': judged('limit'),
      'b.test.mjs': judged('limit'),
    })
    const { stdout, stderr } = await vitest(folder, ['--maxWorkers=1'])
    expect(JSON.parse(stdout).numPassedTests).toBe(2)
    expect(stderr.match(/✓ median tok\/s/g)).toHaveLength(2)
  })

  test("in a root config reaches its projects: inline, inheriting or in folders, whatever the command line's filter and reporter", async () => {
    const inline = (name, more) => ({ ...more, test: { name, globals: true, include: [`${name}.test.mjs`] } })
    const folder = project({
      ...config({ json: 'report.json' }, { projects: [inline('a'), inline('b', { extends: true }), 'packages/*'] }),
      'a.test.mjs': judged(1),
      'b.test.mjs': judged(2),
      'packages/c/vitest.config.mjs': 'export default { test: { globals: true } }',
      'packages/c/c.test.mjs': judged(3),
    })
    const reported = async (...args) => {
      const { code, output } = await vitest(folder, args)
      expect(code, output).toBe(0)
      return readJson(join(folder, 'report.json')).entries.map(({ checks }) => checks[0].text.at(-1))
    }
    expect(await reported('--reporter=blob')).toEqual(['1', '2', '3'])
    expect(await reported('--project=a', '--reporter=dot')).toEqual(['1'])
    expect(await reported('--merge-reports')).toEqual(['1', '2', '3'])
  })

  test('leaves nothing behind for the leak detector', async () => {
    const folder = project({
      ...config(),
      'a.test.mjs': `import { benchmark } from 'inference-budget'
        test('t', () => benchmark({ url: '${(await mockOllama()).url}', model: 'demo', prompt: 'p' }))`,
    })
    const { code, output } = await vitest(folder, ['--detectAsyncLeaks'])
    expect([code, /leak/i.test(output)], output).toEqual([0, false])
  })

  test('sees a module-level client behind msw that a set-up file started', async () => {
    const folder = project({
      ...config({}, { setupFiles: ['./setup.mjs'] }),
      'setup.mjs': `import { setupServer } from 'msw/node'
        import { handlers } from 'inference-budget/msw'
        setupServer(...handlers({ finals: ${FINALS}, speed: Infinity })).listen({ onUnhandledRequest: 'error' })`,
      'a.test.mjs': `import { Ollama } from 'ollama'
        import { observe } from 'inference-budget'
        const client = new Ollama({ host: '${await closedPort()}' })
        test('t', async () => expect(await observe(() => client.generate({ model: 'demo', prompt: 'p' }))).toHaveMedianTokPerSecAbove(49))`,
    })
    const { code, output } = await vitest(folder)
    expect(code, output).toBe(0)
  })
})
