// What the user wrote is used, or refused.
import { describe, expect, test, vi } from 'vitest'
import { benchmark, compare, resultFrom, shouldSkip, sweep } from '../../src/index.ts'
import { botResult } from '../support/apps.ts'
import { data, scratchFile, unusedPath } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { failure, resultOf, times } from '../support/results.ts'
import { ASK, closedPort, mockOllama } from '../support/servers.ts'

const FIVE = times(5, {})
const replayed = resultOf(FIVE, { labels: { source: 'replay' }, setup: { adjusted: ['no seed'] } })

describe('toHaveConditions', () => {
  test.each([
    [{ source: /live/ }, { source: /^re/g }],
    [{ source: expect.stringMatching('live') }, { source: expect.any(String) }],
    [{ timedBy: { tokPerSec: /client/ } }, { timedBy: { tokPerSec: expect.stringContaining('serv') } }],
    [{ timedBy: expect.objectContaining({ ttftMs: 'server' }) }, { timedBy: { ttftMs: 'client' } }],
    [{ adjusted: [/temperature/] }, { adjusted: [/seed/] }],
    [{ adjusted: [] }, { adjusted: expect.arrayContaining(['no seed']) }],
    [{ runs: /^50$/ }, { runs: /^5$/ }],
  ])('%# takes patterns and asymmetric matchers', (wrong, right) => {
    expect(replayed).not.toHaveConditions(wrong)
    expect(replayed).toHaveConditions(right)
    expect(replayed).toHaveConditions(right)
  })

  test.each([
    { source: {} },
    { source: new Date() },
    { source: new Set(['live']) },
    { source: () => true },
    { source: { length: undefined } },
    { timedBy: {} },
    { timedBy: /server/ },
    { timedBy: { typo: undefined } },
    { adjusted: /./ },
    { source: 'replay', digest: undefined },
  ])('%# refuses what it cannot check', (given) => {
    expect(() => expect(replayed).toHaveConditions(given)).toThrow(
      /cannot be checked against that|is undefined|is not known/,
    )
  })
})

test.each([
  { ttftMs: {} },
  { ttftMs: undefined },
  { ttftMs: { p95: undefined } },
  { ttftMs: { p95: {} } },
  { ttftMs: { p95: { min: 0, max: undefined } } },
  { errorRate: undefined },
])('a part of a budget with no limit is refused, beside one that has (%#)', (part) => {
  expect(() => expect(replayed).toMeetBudget({ latencyMs: { max: { max: '1h' } }, ...part })).toThrow(
    /no limit|is undefined|needs a min/,
  )
})

test('so is one of a goodput', () => {
  expect(() => expect(replayed).toHaveGoodputAbove('1%', { latencyMs: { max: '1h' }, ttftMs: undefined })).toThrow(
    'is undefined',
  )
})

test('an argument that nothing reads is refused', async () => {
  const ask = { ...ASK, url: await closedPort() }
  for (const attempt of [
    () => expect(replayed).toMeetBudget({ ttftMs: { max: { max: '1h' } } }, { latencyMs: { max: { max: 1 } } }),
    () => expect(replayed).toHaveP95TtftBelow('1h', { maxErrorRate: 0 }),
    () => expect(replayed).toHaveNoWarnings('reloaded', 'short-output'),
    () => expect(replayed).toMatchPerfBaseline({ file: unusedPath() }, { steady: true }),
    () => benchmark(ask, { runs: 50 }),
    () => sweep({ ...ask, vary: { seed: [1] } }, { runs: 50 }),
    () => compare({ ...ask, base: {} }, { tolerance: '1%' }),
  ])
    expect(await failure(attempt)).toContain('would be ignored')
})

test.each([
  [['--budget', 'ttftMs.median<=1', '--budget', 'ttftMs.median<=1h'], 1],
  [['--budget', '{"tokPerSec":{"median":{"min":99}}}', '--budget', 'tokPerSec.median>=1'], 1],
  [['--budget', 'ttftMs.median<=1h', '--budget', '{"latencyMs":{}}'], 2],
])('every --budget applies: %j', async (flags, code) => {
  expect((await cli(['report', data('five-finals.jsonl'), ...flags])).code).toBe(code)
})

test('a sweep has the tighter of two flags, and a second --vary or --base of one option is refused', async () => {
  const on = ['--url', (await mockOllama()).url, '--model', 'demo']
  const budgets = ['--budget', 'tokPerSec.median>=99', '--budget', 'tokPerSec.median>=1']
  const [swept, varied, based] = await Promise.all([
    cli(['sweep', ...on, '--vary', 'concurrency=1', ...budgets, '--json', '/dev/stdout']),
    cli(['sweep', ...on, '--vary', 'seed=1', '--vary', 'seed=2']),
    cli(['compare', ...on, '--base', 'seed=1', '--base', 'seed=2']),
  ])
  expect(swept.stdout).toContain('"withinBudget": [false]')
  expect([varied.stderr, based.stderr]).toEqual(times(2, expect.stringContaining('twice')))
})

test('resultFrom and report apply their options to a saved result', async () => {
  const saved = resultOf([...FIVE, { error: 'boom' }], { labels: { task: 'code' } })
  const result = resultFrom(saved, { name: 'n', hardware: 'h', maxErrorRate: '20%', model: 'demo:latest' })
  expect(result).toMatchObject({ name: 'n', conditions: { task: 'code', hardware: 'h', maxErrorRate: 0.2 } })
  expect(() => resultFrom(saved, { model: 'other' })).toThrow('is a result of "demo", and not of "other"')
  expect(resultFrom(botResult(), { model: 'big' }).samples).toHaveLength(20)
  expect((await cli(['report', scratchFile(JSON.stringify(saved)), '--model', 'other'])).code).toBe(2)
})

describe('a request snapshot', () => {
  async function written() {
    const [home, away] = [await mockOllama(), await mockOllama()]
    const options = { ...ASK, url: home.url, maxPairs: 10, base: { snapshot: unusedPath() } }
    await compare(options)
    return { home, away, options }
  }

  test.each(['mode', 'promptCache', 'url'])('is raced when the head has another %s', async (option) => {
    const { home, away, options } = await written()
    const head = {
      mode: { mode: 'cold' },
      promptCache: { promptCache: 'allow' },
      url: { url: away.url, apiKey: 'for-away' },
    }[option]
    const { snapshot, changed, pairs } = await compare({ ...options, head })
    expect([snapshot.state, changed[0], pairs]).toEqual(['raced', option, 10])
    expect(JSON.stringify(home.requests)).not.toContain('for-away')
  })

  test('that is identical has measured nothing, and so has no warnings or conditions to pass on', async () => {
    const comparison = await compare((await written()).options)
    for (const subject of [comparison, comparison.head])
      expect(() => expect(subject).toHaveNoWarnings()).toThrow('nothing was measured')
    expect(() => expect(comparison.head).toHaveConditions({ source: 'live' })).toThrow('nothing was measured')
  })
})

test('an interrupted result does not pass toHaveNoWarnings', () => {
  expect(resultOf(FIVE)).toHaveNoWarnings()
  expect(() => expect(resultOf(FIVE, { labels: { partial: true } })).toHaveNoWarnings()).toThrow('interrupted')
})

test.each([
  [{ TF_BUILD: 'True' }, true],
  [{ JENKINS_URL: 'http://jenkins.invalid' }, true],
  [{ TEAMCITY_VERSION: '2030.1' }, true],
  [{ CODEBUILD_BUILD_ARN: 'arn:aws:codebuild' }, true],
  [{ CI_NAME: 'codeship' }, true],
  [{ TF_BUILD: 'True', CI: 'false' }, false],
  [{ TASK_ID: '7' }, false],
])('%j is CI: %s', async (variables, isCi) => {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  vi.spyOn(process.stderr, 'write').mockImplementationOnce(() => true)
  expect(shouldSkip({ url: await closedPort() })).toBe(!isCi)
  vi.restoreAllMocks()
  const writing = compare({ ...ASK, url: await closedPort(), base: { snapshot: unusedPath() } })
  expect(
    await writing.then(
      () => false,
      ({ message }) => message.includes('none is written in CI'),
    ),
  ).toBe(isCi)
})
