import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { mockModels } from '../support/apps.ts'
import { readJson, write } from '../support/files.ts'
import { project, RUNNERS } from '../support/process.ts'

const PRUNE = { INFERENCE_BUDGET_UPDATE: 'prune' }

describe.each(RUNNERS)('in $name', ({ run, load, config, ending }) => {
  /** A project that has recorded three tests, of which one was then renamed and one deleted with its file. */
  async function withLeftovers() {
    const { url } = await mockModels()
    const source = (...names) => `${load('observe', 'inference-budget')}
      const ask = () => fetch('${url}/v1/chat/completions', { method: 'POST',
        body: JSON.stringify({ model: 'm', messages: [{ role: 'user', content: 'Hi' }] }) }).then((got) => got.text())
      for (const name of ${JSON.stringify(names)})
        test(name, async () => { await expect(await observe(ask, { runs: 3 })).toMatchCallSnapshot() })
      if (process.env.EXTRA) eval(process.env.EXTRA)`
    const [a, gone] = [`a.${ending}`, `old/gone.${ending}`]
    const folder = project({ ...config(), [a]: source('kept', 'renamed'), [gone]: source('gone') })
    const runTests = (args = [], env = {}) => run(folder, args, env)
    const recorded = await runTests([], { INFERENCE_BUDGET_SOURCE: 'record' })
    expect([recorded.code, /unused/.test(recorded.output)], recorded.output).toEqual([0, false])
    write(join(folder, a), source('kept'))
    rmSync(join(folder, gone))
    const listStored = () => ({
      entries: readJson(join(folder, `__calls__/${a}.json`)).snapshots.map(({ name }) => name),
      recordings: readdirSync(join(folder, '__recordings__', a)).map((name) => name.split('-')[0]),
      gone: ['__calls__', `__recordings__/gone.${ending}`].filter((path) => existsSync(join(folder, 'old', path)))
        .length,
    })
    return { folder, a, runTests, listStored }
  }

  test('a whole run lists what is unused, -u removes the entries, and prune the recordings', async () => {
    const { folder, a, runTests, listStored } = await withLeftovers()
    // A recording that the user named, and the files of a test that this configuration does not run.
    write(join(folder, '__recordings__', a, 'mine-golden.json'), '{}')
    write(join(folder, 'other.e2e.js'), '')
    cpSync(join(folder, `__calls__/${a}.json`), join(folder, '__calls__/other.e2e.js.json'))

    const { output } = await runTests()
    expect(output).toContain('found 2 unused call snapshots. To remove, run with -u:')
    expect(output).toContain(`__calls__/${a}.json > "renamed"`)
    expect(output).toMatch(/found 2 unused recordings.*prune:\n.*renamed-\w+\.json\n.*gone-\w+\.json/)
    expect(listStored()).toEqual({ entries: ['kept', 'renamed'], recordings: ['kept', 'mine', 'renamed'], gone: 2 })

    expect((await runTests(['-u'])).output).toContain('removed 2 unused call snapshots')
    expect(listStored()).toEqual({ entries: ['kept'], recordings: ['kept', 'mine', 'renamed'], gone: 1 })

    // This run is live, and still keeps the recording that its test would replay.
    expect((await runTests([], PRUNE)).output).toContain('removed 2 unused recordings')
    expect(listStored()).toEqual({ entries: ['kept'], recordings: ['kept', 'mine'], gone: 0 })
    expect(readJson(join(folder, '__calls__/other.e2e.js.json')).snapshots).toHaveLength(2)
  })

  test('nothing is removed after a run that may have left tests out', async () => {
    const { a, runTests, listStored } = await withLeftovers()
    const before = listStored()
    for (const [why, args, EXTRA = ''] of [
      ['was filtered', [a]],
      ['was filtered', ['-t', 'kept']],
      ['was sharded', ['--shard=1/1']],
      ['skipped tests', [], "test.skip('renamed', () => {})"],
      ['skipped tests', [], "test.only('other', () => {})"],
      ['failed', [], "test('renamed', () => { throw new Error('early') })"],
      ['failed', [], "throw new Error('while loading')"],
    ]) {
      const { output } = await runTests([...args, '-u'], { ...PRUNE, EXTRA })
      expect(output).toContain(`nothing was pruned, because this run ${why}.`)
      expect(listStored()).toEqual(before)
    }
  })
})

test('nothing is removed after a Vitest run is cancelled', async () => {
  const [{ run, ending }] = RUNNERS
  const stale = `__recordings__/gone.${ending}/gone-abcdef.json`
  const folder = project({
    'vitest.config.mjs': `import { inferenceBudget } from 'inference-budget/vitest/plugin'
      let vitest
      const cancelling = { onInit(given) { vitest = given }, onTestModuleEnd() { vitest.cancelCurrentRun('keyboard-input') } }
      export default { plugins: [inferenceBudget()], test: { globals: true, reporters: [cancelling] } }`,
    [`a.${ending}`]: "test('t', () => {})",
    [stale]: '{}',
  })
  expect((await run(folder, [], PRUNE)).output).toContain('nothing was pruned, because this run was interrupted.')
  expect(existsSync(join(folder, stale))).toBe(true)
})
