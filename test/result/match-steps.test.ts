import { expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { matchSteps, sketch } from '../../src/steps/match-steps.ts'
import { StepBook } from '../../src/steps/step-book.ts'
import { mockModels } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { failure, oneLine, times } from '../support/results.ts'
import { RULES } from '../support/shapes.ts'

const GUARD = 'Label the message as polite or abusive. Answer with that one word.'

test.each([
  ['after', `${GUARD} ${RULES}`],
  ['before', `${RULES} ${GUARD}`],
])('a baseline finds a step whose prompt gained text %s it, behind a new call', async (_where, longer) => {
  const { chat } = await mockModels()
  const options = { file: unusedPath(), name: 'bot', metrics: ['calls'] }
  const measure = (...systems) =>
    observe(
      async () => {
        for (const system of systems) await chat('m', system)
      },
      { runs: 5, warmup: 0 },
    )
  // In CI, Vitest's own update mode would keep the file from being written.
  expect.setState({ snapshotState: undefined })
  await expect(await measure(GUARD)).toMatchPerfBaseline(options)
  const result = await measure('Correct the spelling, and change nothing else.', longer)
  expect(oneLine(await failure(expect(result).toMatchPerfBaseline(options)))).toContain('latest run, m is a new call.')
})

test('the number of pairs that are compared grows linearly', () => {
  const countCompared = (n) => {
    const steps = () => times(n, (i) => ({ step: `m #${i}`, group: '', model: 'm', sketch: sketch(GUARD, 400) }))
    let compared = 0
    const matches = matchSteps(steps(), steps(), { bonus: () => compared++ * 0 })
    expect([...matches].filter(([now, was]) => now.step === was.step)).toHaveLength(n)
    return compared
  }
  expect(countCompared(1200) / countCompared(300)).toBeLessThan(4.5)
})

test('a thousand calls keep their steps from run to run', () => {
  const book = new StepBook()
  const calls = times(1000, (i) => ({ kind: 'generation', model: 'm', system: '', input: `${i}`, span: [i, i + 1] }))
  const names = book.name(calls, 'head')
  expect(new Set(names).size).toBe(1000)
  expect(book.name(calls, 'head')).toEqual(names)
})
