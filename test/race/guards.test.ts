// A revision comparison must not report a result when the two sides are not comparable.
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { mockModels } from '../support/apps.ts'
import { RUNNERS } from '../support/process.ts'
import { dialect, RACES, repository } from '../support/repository.ts'

const [, JEST] = RUNNERS

test("a base that loads the working tree's code only in a later run is refused", async () => {
  const { app, tests } = dialect(JEST, (await mockModels()).url)
  const { folder, race } = repository(
    JEST,
    {
      'rules/index.js': "module.exports = 'old'",
      'bot.js': `let runs = 0\n${app("++runs > 5 ? require('plugin') : 'early'")}`,
      'a.test.js': tests({ './bot.js': 'answer' }, RACES),
    },
    { 'rules/index.js': "module.exports = 'new'", 'node_modules/plugin/index.js': "module.exports = require('rules')" },
  )
  symlinkSync('../rules', join(folder, 'node_modules/rules'))
  const { code, output } = await race()
  expect(output).toMatch(/the base has loaded rules.index.js from the working tree/)
  expect(code).toBe(1)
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
