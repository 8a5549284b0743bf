import { describe, expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { regressionFindings } from '../../src/matchers/regression.ts'
import { isSameButForClock } from '../../src/protocol/prompt/clock-text.ts'
import { describeRunFailure } from '../../src/result/build/run-result.ts'
import { readBudget } from '../../src/verdict/budgets/budget.ts'
import { judgeLimit } from '../../src/verdict/budgets/judge.ts'
import { appResult, botCalls, mockModels, raceOf } from '../support/apps.ts'
import { times } from '../support/results.ts'

const judge = (result, budget) => judgeLimit(result, readBudget(budget, 'test')[0])

describe("an app's error rate and goodput", () => {
  const ERROR_PAGE = { calls: botCalls(), error: { kind: 'http', message: 'HTTP 500', status: 500 } }
  const FAILED_SEARCH = { calls: botCalls({ search: { status: 500 } }) }
  const withFailures = (failed, run) => appResult(times(10, (i) => (i < failed ? run : { calls: botCalls() })))

  test.each([
    ['an error page', ERROR_PAGE],
    ['a failed embedding', FAILED_SEARCH],
  ])('count a run with %s', (_, run) => {
    const result = withFailures(2, run)
    const goodput = (min) => judge(result, { goodput: { min, limits: { latencyMs: { max: 9000 } } } })
    expect(judge(result, { errorRate: { max: '19%' } })).toMatchObject({
      state: 'fail',
      text: expect.stringContaining('2 of 10 runs'),
      detail: expect.stringContaining('HTTP 500'),
    })
    expect(goodput('81%')).toMatchObject({ state: 'fail', text: expect.stringContaining('8 of 10 runs succeeded') })
    expect([judge(result, { errorRate: { max: '20%' } }).state, goodput('80%').state]).toEqual(['pass', 'pass'])
  })

  test('still count a call that a retry made good', () => {
    const calls = [
      { step: 'm', at: 0, ms: 5, status: 429 },
      { step: 'm', at: 10, ms: 50 },
    ]
    expect(judge(appResult(times(5, { calls })), { errorRate: { max: '1%' } }).text).toContain('(5 of 10)')
  })
})

describe('a retry', () => {
  test.each([
    ['It is 2026-03-01T10:00:00.120Z.', 'It is 2026-03-01T10:00:01.480Z.', true],
    ['Now: 9:59 AM', 'Now: 10:00 AM', true],
    ['Now: 12:59:59 PM', 'Now: 1:00:00 PM', true],
    ['ts=1772359200120', 'ts=1772359201480', true],
    ['ts=1772359200.12', 'ts=1772359201.48', true],
    ['Book 10:30', 'Book 11:00', false],
    ['Book 10:30', 'Book 22:30', false],
    ['Call 5550001111', 'Call 5550009999', false],
    ['Page 1 at 10:00:00', 'Page 2 at 10:00:01', false],
  ])('of %j a second later may be %j: %s', (before, after, expected) => {
    expect(isSameButForClock(before, after, 1000)).toBe(expected)
  })

  test.each(['system', 'user'])('may have the time in its %s prompt', async (role) => {
    const { chat } = await mockModels((_, response, nth) => nth % 2 && response.writeHead(429).end('{}'))
    let ms = 0
    const ask = () => {
      const text = `It is 2026-03-01T10:00:00.${100 + ms++}Z.`
      return role === 'system' ? chat('m', text) : chat('m', 'Be brief.', { user: text })
    }
    const { runs } = await observe(() => ask().then(ask), { runs: 2 })
    expect(runs.map(describeRunFailure)).toEqual([undefined, undefined])
  })
})

describe("a comparison's default metric", () => {
  const answer = (more = {}) => ({ calls: [{ step: 'm', at: 0, ms: 500, ...more }] })
  const plain = appResult(times(30, answer()))
  const streamedBut = (lacking, ms = 500) =>
    appResult(times(30, (i) => answer(i < lacking ? { ms } : { ttft: 100, ms })))
  const failures = (comparison) =>
    regressionFindings(comparison, 'pass').flatMap(({ state, text }) => (state === 'fail' ? text : []))

  test('is left out, with a notice, if neither side has it', () => {
    const comparison = raceOf(plain, plain)
    expect(failures(comparison)).toEqual([])
    expect(Object.keys(comparison.metrics)).toEqual(['latencyMs', 'runMs', 'firstByteMs'])
    expect(comparison.notices.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/^TTFT is not compared/),
    )
  })

  test('fails if one side lost it, or if it was asked for', () => {
    expect(failures(raceOf(streamedBut(0), plain))).toContainEqual(expect.stringContaining('TTFT cannot be judged'))
    expect(failures(raceOf(plain, plain, { metrics: ['ttftMs'] }))).toHaveLength(1)
    expect(failures(raceOf(streamedBut(2), streamedBut(2), { metrics: ['ttftMs'] }))).toHaveLength(1)
  })

  test('fails if no time was measured at all', () => {
    const untimed = appResult(times(30, answer({ exchange: { fake: 'scaled' } })))
    expect(failures(raceOf(untimed, untimed))).toHaveLength(3)
  })

  test('may lack a few pairs, and then does not lead the message', () => {
    expect(failures(raceOf(streamedBut(2), streamedBut(2)))).toEqual([])
    expect(failures(raceOf(streamedBut(2), streamedBut(2, 900))).join()).not.toContain('cannot be judged')
    expect(failures(raceOf(streamedBut(10), streamedBut(10)))[0]).toContain('cannot be judged')
  })
})
