import { describe, expect, test } from 'vitest'
import { resultFrom, select } from '../../src/index.ts'
import { findFirstByte } from '../../src/result/timeline.ts'
import { appResult, botCalls, botResult, PRICES } from '../support/apps.ts'
import { codesOf, failure, resultOf, times } from '../support/results.ts'

const runOf = (calls, app = {}, terms = { prices: PRICES }) => appResult([{ calls, ...app }], terms).runs[0]

test("a run's metrics cover every call, and its samples only those that generate", () => {
  const result = botResult({}, { endMs: 1050 }, 1)
  expect(result.runs).toMatchObject([
    {
      runMs: 1050,
      appMs: 10 + 40,
      calls: 4,
      serialCalls: 2,
      runPromptTokens: 8 + 18 + 18 + 500,
      runOutputTokens: 44,
      runCostUsd: expect.closeTo((8 + 2 * 22 + 5800) / 1e6, 12),
    },
  ])
  expect(result.runs[0].timeline[3]).toMatchObject({
    step: 'answer',
    kind: 'generation',
    model: 'big',
    startMs: 130,
    endMs: 1010,
  })
  expect(result.samples.map(({ step, model, startMs }) => [step, model, startMs])).toEqual([
    ['guard', 'small', 0],
    ['language', 'small', 0],
    ['answer', 'big', 130],
  ])
})

test.each([
  [
    [
      [0, 100],
      [0, 100],
      [0, 100],
    ],
    1,
  ],
  [
    [
      [0, 100],
      [100, 100],
      [200, 100],
    ],
    3,
  ],
  [
    [
      [0, 500],
      [10, 100],
      [120, 100],
      [510, 10],
    ],
    3,
  ],
  [
    [
      [0, 100],
      [99, 100],
    ],
    1,
  ],
])('calls at %j make %i in a row', (spans, expected) => {
  expect(runOf(spans.map(([at, ms]) => ({ step: 'big', at, ms }))).serialCalls).toBe(expected)
})

test('a call that outlasts the run takes none of its app time away', () => {
  expect(runOf([{ step: 'big', at: 40, ms: 900 }], { endMs: 100 })).toMatchObject({ runMs: 100, appMs: 40, calls: 1 })
})

describe("a run's sum", () => {
  const answer = { step: 'big', at: 10, ms: 10 }

  test('gains nothing from a refused call, which still counts as a call', () => {
    expect(runOf([{ step: 'big', at: 0, ms: 5, status: 429 }, answer])).toMatchObject({
      calls: 2,
      runPromptTokens: 20,
      runCostUsd: 0.001,
    })
  })

  test('is null when a call may have been billed and did not say', () => {
    const cutOff = { ...answer, at: 0, exchange: { reads: [], failure: { kind: 'timeout', message: 'no end' } } }
    expect(runOf([cutOff, answer])).toMatchObject({ calls: 2, runPromptTokens: null, runCostUsd: null })
  })

  test.each([
    ['connect ECONNREFUSED', 20],
    ['socket hang up', null],
  ])('beside a call that ended in "%s" is %s, since only one that never arrived is free', (message, tokens) => {
    const lost = { ...answer, at: 0, exchange: { status: null, reads: [], failure: { kind: 'network', message } } }
    expect(runOf([lost, answer]).runPromptTokens).toBe(tokens)
  })

  test("is null without a model's price, and `price` is never an embedding's", () => {
    const price = { input: 1, output: 1 }
    expect(runOf(botCalls(), {}, { price }).runCostUsd).toBeNull()
    expect(runOf(botCalls(), {}, { price, prices: { 'SEARCH:latest': { input: 2 } } }).runCostUsd).toBeCloseTo(
      596e-6,
      12,
    )
    expect(runOf([answer], {}, { prices: { big: { input: 1 } } }).runCostUsd).toBeNull()
  })

  test('is null beside an unseen call, as the app time is', () => {
    const nulls = { appMs: null, calls: null, serialCalls: null, runPromptTokens: null, runCostUsd: null }
    expect(runOf([answer], { unseen: ['host/converse'] })).toMatchObject({ runMs: 20, ...nulls })
  })
})

test("under a fake at another speed a run has no times, and keeps its calls' order", () => {
  const calls = botCalls().map((call) => ({ ...call, exchange: { fake: 'scaled' } }))
  expect(runOf(calls)).toMatchObject({
    runMs: null,
    firstByteMs: null,
    appMs: null,
    serialCalls: 2,
    runPromptTokens: 544,
  })
  expect(runOf(botCalls({ search: { exchange: { fake: 'scaled' } } })).runMs).toBeNull()
})

test.each([
  ['a streamed answer, past an opening frame', { ttft: 100 }, [1, 150, 301, 400], 301],
  ['a stream that the route holds back', { ttft: 100 }, [1, 702], 702],
  ['an unstreamed answer', {}, [1, 400, 705], 705],
  ['an opening frame alone', { ttft: 100 }, [1], null],
  ['an answer that does not wait for a call in the background', { ms: 5000 }, [60], 60],
])('the first byte of %s', (_kind, answer, chunksMs, expected) => {
  const { timeline } = runOf([
    { step: 'small', at: 0, ms: 50 },
    { step: 'big', at: 200, ms: 500, ...answer },
  ])
  expect(findFirstByte(chunksMs, timeline, 710)).toBe(expected)
})

test('the notice app-time is given when most of a run lies outside its calls, and counts only when it is named', () => {
  const slept = botResult({ answer: { at: 1630 } })
  expect(slept.notices).toEqual([{ code: 'app-time', message: expect.stringMatching(/^60% of a run \(1.51 s\)/) }])
  expect(botResult({ answer: { at: 1000 } }).notices).toEqual([])
  const single = appResult(times(5, { calls: [{ step: 'big', at: 1500, ttft: 10, ms: 100 }] }))
  expect(single).toHaveNoWarnings()
  expect(() => expect(single).toHaveNoWarnings(['app-time'])).toThrow('has the notice app-time')
})

test('a function that returns before any of its calls has answered is asked about its await', () => {
  const codes = (endMs) => botResult({}, { endMs }).notices.map(({ code }) => code)
  expect([codes(5), codes(500)]).toEqual([['unawaited-calls'], []])
})

describe('select', () => {
  const result = botResult()

  test('gives the statistics, conditions and sums of those calls alone', () => {
    const big = select(result, { model: 'big' })
    expect(big.samples).toEqual(result.samples.filter(({ step }) => step === 'answer'))
    expect(big.conditions).toMatchObject({ model: 'big', promptTokens: 500, runs: 20, callsPerRun: 1 })
    expect(big.stats).toMatchObject({
      ttftMs: { n: 20, p95: 100 },
      runPromptTokens: { median: 500 },
      runMs: null,
      appMs: null,
    })
    expect([codesOf(result).includes('mixed-calls'), codesOf(big)]).toEqual([true, []])
    expect(big).toHaveP95TtftBelow(101)
  })

  test.each([
    [{ step: 'guard' }, ['guard']],
    [{ streamed: false, kind: 'generation' }, ['guard', 'language']],
    [{ streamed: true }, ['answer']],
    [{ kind: 'embedding' }, ['search']],
  ])('%j keeps %j', (selection, steps) => {
    expect([...new Set(select(result, selection).samples.map(({ step }) => step))]).toEqual(steps)
  })

  test('lets a budget judge embeddings', () => {
    const search = select(result, { kind: 'embedding' })
    expect(search).toHaveP95LatencyBelow(31)
    expect(search).not.toHaveP95LatencyBelow(30)
    expect(search).toHaveNoWarnings()
  })

  test('times an embedding from its own start, and not at all under a fake at another speed', () => {
    const search = (more) => select(botResult({ search: { at: 60, ...more } }), { kind: 'embedding' })
    expect(search().stats).toMatchObject({ latencyMs: { median: 30 }, ttftMs: null })
    expect(search().totals.callsPerSec).toBeCloseTo(1000 / 30, 6)
    const scaled = search({ exchange: { fake: 'scaled' } })
    expect([scaled.stats.latencyMs, scaled.totals.callsPerSec]).toEqual([null, null])
  })

  test('has no throughput where runs overlapped, and stays a replay', () => {
    const overlapped = appResult(times(3, { calls: botCalls() }), {
      setup: { concurrency: 3 },
      labels: { source: 'replay' },
    })
    expect(select(overlapped, { model: 'big' })).toMatchObject({
      totals: { tokPerSec: null, callsPerSec: null },
      conditions: { source: 'replay' },
    })
  })

  test('keeps the failures of its calls, and no others', () => {
    const failing = botResult({ guard: { status: 500 } })
    expect([select(failing, { step: 'guard' }).errorRate, select(failing, { step: 'answer' }).errorRate]).toEqual([
      1, 0,
    ])
    expect(select(failing, { step: 'answer' }).stats.promptTokens.min).toBe(500)
  })

  test('works on a saved result, on its own result, and on a benchmark', () => {
    const saved = resultFrom(JSON.parse(JSON.stringify(result)))
    expect(select(saved, { model: 'small' })).toEqual(select(result, { model: 'small' }))
    expect(select(select(result, { model: 'small' }), { step: 'language' }).stats.latencyMs.median).toBe(120)
    expect(select(resultOf(times(3, {})), { model: 'demo', streamed: true }).samples).toHaveLength(3)
  })

  test.each([
    [
      { step: 'anser' },
      'no call has step anser. The result has: "search" (model search, embedding, not streamed); "guard"',
    ],
    [{ model: 'big', streamed: false }, 'no call has model big, streamed false'],
    [{ tag: 'long' }, 'no call has tag long'],
    [{ modle: 'big' }, 'Did you mean "model"?'],
    [{ step: undefined }, 'say which calls'],
  ])('%j is an error', async (selection, message) => {
    expect(await failure(() => select(result, selection))).toContain(message)
  })
})
