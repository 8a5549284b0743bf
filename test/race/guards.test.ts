// A revision comparison must not report a result when the two sides are not comparable.
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { mockModels } from '../support/apps.ts'
import { read, scratch, write } from '../support/files.ts'
import { RUNNERS } from '../support/process.ts'
import { dialect, RACES, repository } from '../support/repository.ts'

const [, JEST] = RUNNERS

test("a base that loads the working tree's code only in a later run is refused", async () => {
  const { app, tests } = dialect(JEST, (await mockModels()).url)
  const { folder, race } = repository(
    JEST,
    {
      'rules/index.js': "module.exports = 'old'",
      'bot.js': `let runs = 0\n${app("++runs > 5 ? require(process.env.OUTSIDE) : 'early'")}`,
      'a.test.js': tests({ './bot.js': 'answer' }, RACES),
    },
    { 'rules/index.js': "module.exports = 'new'" },
  )
  const outside = join(scratch(), 'plugin.js')
  write(outside, `module.exports = require(${JSON.stringify(join(folder, 'rules'))})`)
  const { code, output } = await race([], { OUTSIDE: outside })
  expect(output).toMatch(/the base has loaded rules.index.js from the working tree/)
  expect(code).toBe(1)
})

test.each(RUNNERS)("in $name, another test's new imports do not stop a comparison", async (runner) => {
  const server = await mockModels()
  const { js, app, tests, exporting } = dialect(runner, server.url)
  const { folder, race } = repository(
    runner,
    { [`agent.${js}`]: app("'old'"), 'agent.json': '{}', [`tools.${js}`]: exporting({ OLD: '1' }) },
    {
      [`agent.${js}`]: app("'new'"),
      [`tools.${js}`]: exporting({ OLD: '1', NEW: '[1]' }),
      [`added.${js}`]: exporting({ added: '1' }),
      [`a.${runner.ending}`]: tests(
        { [`./agent.${js}`]: 'answer', [`./tools.${js}`]: 'NEW, OLD', [`./added.${js}`]: 'added' },
        `test.each(NEW)('has tool %s', (tool) => expect(tool).toBe(added))
        ${RACES.replace('race(answer)', 'race(OLD && answer)')}`,
      ),
    },
  )
  rmSync(join(folder, 'agent.json'))
  const { code, output, of } = await race()
  expect([code, of.races?.pairs], output).toEqual([0, 10])
  expect(new Set(server.calls.map(({ messages }) => messages[0].content))).toEqual(new Set(['old', 'new']))
})

test('in CI, a comparison that did not run leads the summary and ends the log', async () => {
  const { app, tests } = dialect(JEST, (await mockModels()).url)
  const body = `test('races', () => race(answer))
    test('counts', async () => expect(await observe(answer)).toMeetBudget({ calls: { max: { max: 1 } } }))`
  const { race } = repository(JEST, {}, { 'bot.js': app("'a'"), 'a.test.js': tests({ './bot.js': 'answer' }, body) })
  const summary = join(scratch(), 'summary.md')
  const { code, output } = await race([], { CI: 'true', GITHUB_STEP_SUMMARY: summary })
  expect(code, output).toBe(0)
  expect(read(summary)).toContain('### ⚠️ Inference budget: 1 revision comparison did not run, 1 check passed')
  expect(output).toMatch(/1 revision comparison did not run:\n {2}a.test.js > races: .* which this change adds/)
})

test('sides with different numbers of inputs are not compared', async () => {
  const server = await mockModels()
  const { app, tests, exporting } = dialect(JEST, server.url)
  const { race } = repository(
    JEST,
    {
      'bot.js': app("'a'"),
      'questions.js': exporting({ inputs: "['a', 'b']" }),
      'a.test.js': tests(
        { './bot.js': 'answer', './questions.js': 'inputs' },
        "test('races', () => race(answer, {}, { inputs }))",
      ),
    },
    { 'questions.js': exporting({ inputs: "['a', 'b', 'c']" }) },
  )
  const { output, of } = await race()
  expect(of.races, output).toMatchObject({ verdict: 'inconclusive', pairs: 0, notices: [{ code: 'not-raced' }] })
  expect(of.races.notices[0].message).toMatch(/"inputs" are 2, and .* 3/)
  expect(server.calls).toEqual([])
})
