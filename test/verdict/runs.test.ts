// Runs are the unit of a comparison of functions, and of a function's baseline.

import { describe, expect, test, vi } from 'vitest'
import { valuesPerRun } from '../../src/result/metrics/per-run.ts'
import { findAnswer } from '../../src/result/timeline.ts'
import { appResult, botCalls, botResult, raceOf } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { failure, oneLine, times } from '../support/results.ts'

const bot = botResult()
const verdicts = ({ metrics }) =>
  Object.fromEntries(Object.entries(metrics).map(([metric, { verdict }]) => [metric, verdict]))

test("a run's latency is the time in flight, its TTFT and rate are the streamed answer's, and its counts add", () => {
  const late = botResult({ audit: { model: 'small', at: 900, ms: 300 } })
  expect(['latencyMs', 'ttftMs', 'tokPerSec', 'promptTokens'].map((metric) => valuesPerRun(late, metric)[0])).toEqual([
    120 + 1070,
    100,
    50,
    556,
  ])
})

test('of two streamed calls the answer is the one that ends last', () => {
  const ttfts = [300, 2000].map((ms) => {
    const calls = { draft: { model: 'small', at: 0, ttft: 40, ms } }
    return valuesPerRun(botResult(calls), 'ttftMs')[0]
  })
  expect(ttfts).toEqual([100, 40])
})

test('with nothing streamed the answer is the last generating call that succeeded', () => {
  const later = { search: { at: 3000 }, guard: { at: 4000, status: 500 } }
  const [{ timeline }] = botResult({ answer: { ttft: undefined }, ...later }).runs
  expect(findAnswer(timeline).step).toBe('answer')
})

test('a failed call takes the value of its own run, and of no other', () => {
  const runs = times(4, (i) => ({ calls: botCalls(i === 1 ? { guard: { status: 500 } } : {}) }))
  expect(valuesPerRun(appResult(runs), 'ttftMs')).toEqual([100, null, 100, 100])
})

test('an unstreamed classifier beside a streamed answer leaves every default judgeable', () => {
  const comparison = raceOf(bot, bot)
  expect(Object.entries(verdicts(comparison)).join(' ')).toBe(
    'tokPerSec,unchanged ttftMs,unchanged latencyMs,unchanged runMs,unchanged firstByteMs,unchanged runCostUsd,unchanged',
  )
  expect(comparison).toHaveNoRegression({ inconclusive: 'fail' })
})

test("a classifier that its server times does not take the answer's clock away", () => {
  const timings = [
    [100, JSON.stringify({ choices: [{ message: { content: 'a' } }], timings: { predicted_n: 2, predicted_ms: 10 } })],
  ]
  const timed = botResult({ guard: { exchange: { reads: timings } } })
  expect([timed.conditions.timedBy.tokPerSec, valuesPerRun(timed, 'tokPerSec')[0]]).toEqual(['server', 50])
})

test('an added parallel call changes no time, and only the cost', () => {
  const comparison = raceOf(bot, botResult({ topic: { model: 'big', at: 0, ms: 110, promptTokens: 400 } }))
  expect(verdicts(comparison)).toMatchObject({ latencyMs: 'unchanged', runMs: 'unchanged', runCostUsd: 'regressed' })
  expect(comparison.explanation).toBe('topic is a new call of $0.0048')
})

const HARMS = [
  ['parallel calls made serial', { language: { at: 100 }, answer: { at: 230 } }, {}, 'language now waits for guard'],
  ['a sleep', { answer: { at: 630 } }, {}, "the app's own time before answer took 10 ms → 510 ms"],
  ['a sleep at the end', {}, { endMs: 1510 }, "the app's own time after its calls took 0 ms → 500 ms"],
  [
    'a second call',
    { rewrite: { model: 'small', at: 130, ms: 300 }, answer: { at: 430 } },
    {},
    'rewrite is a new call of 300 ms',
  ],
  [
    'a doubled prompt',
    { answer: { promptTokens: 1000, ttft: 200, ms: 980 } },
    {},
    'the first token of answer took 100 ms → 200 ms (prompt tokens 500 → 1000)',
  ],
  [
    'a buffering route',
    {},
    { firstByteMs: 1010 },
    "the app holds the stream back: from the answer's first token to the first byte took 0 ms → 780 ms",
  ],
]

test.each(HARMS)('%s regresses, and its place is named first', (_kind, changes, app, place) => {
  const comparison = raceOf(bot, botResult(changes, app))
  expect([comparison.verdict, comparison.explanation.slice(0, place.length)]).toEqual(['regressed', place])
})

test('streaming that is turned off regresses, and is named', () => {
  const comparison = raceOf(bot, botResult({ answer: { ttft: undefined } }))
  expect([comparison.metrics.firstByteMs.verdict, comparison.explanation]).toEqual([
    'regressed',
    'answer is no longer streamed',
  ])
})

test.each([
  [
    'a count that stayed',
    [{}, {}],
    [{ language: { ms: 620 }, answer: { at: 630 } }, {}],
    'language took 120 ms → 620 ms',
  ],
  [
    'a gap that stayed',
    [{ answer: { at: 620 } }, {}],
    [{ answer: { at: 620 } }, { endMs: 2000 }],
    "the app's own time after its calls took 0 ms → 500 ms",
  ],
  [
    'a hold that stayed',
    [{}, { firstByteMs: 630 }],
    [{ answer: { at: 630 } }, { firstByteMs: 1130 }],
    "the app's own time before answer took 10 ms → 510 ms",
  ],
  [
    'a cost that barely moved',
    [{}, {}],
    [{ guard: { promptTokens: 1018 }, answer: { promptTokens: 510 } }, {}],
    'guard went from $0.000022 to $0.00102',
  ],
])('%s is not named', (_kind, base, head, explanation) => {
  expect(raceOf(botResult(...base), botResult(...head)).explanation).toBe(explanation)
})

test('of several places the largest comes first', () => {
  const head = botResult({ language: { ms: 320 }, answer: { at: 730 } })
  expect(raceOf(bot, head).explanation).toBe(
    "the app's own time before answer took 10 ms → 410 ms; language took 120 ms → 320 ms",
  )
})

test('a step that grew beside a longer one, and a gap that only moved, are not blamed', () => {
  const base = botResult({ answer: { at: 620 } })
  const head = botResult({ search: { ms: 110 }, rewrite: { model: 'small', at: 620, ms: 200 }, answer: { at: 820 } })
  expect(raceOf(base, head).explanation).toBe('rewrite is a new call of 200 ms')
})

test('a default that a side lacks is left out with a notice, and one that was asked for fails', async () => {
  const unread = botResult({}, { endMs: null, firstByteMs: null, unread: true })
  const comparison = raceOf(bot, unread)
  expect(Object.keys(comparison.metrics)).toEqual(['tokPerSec', 'ttftMs', 'latencyMs', 'runCostUsd'])
  expect(comparison.notices[0]).toEqual({
    code: 'left-out',
    message: expect.stringContaining('run time is not compared, since the head lacks it'),
  })
  expect(comparison).toHaveNoRegression()
  expect(await failure(() => expect(raceOf(bot, unread, { metrics: ['runMs'] })).toHaveNoRegression())).toContain(
    'run time cannot be judged',
  )
})

test('only what is left out is noticed, and the cost only once something is priced', () => {
  const leftOut = (...sides) => raceOf(...sides).notices.map(({ message }) => message.split('.')[0])
  const unpriced = appResult(times(20, { calls: botCalls() }))
  const lacks = (who) => [`cost per run is not compared, since ${who} it`]
  expect([leftOut(bot, bot), leftOut(unpriced, unpriced)]).toEqual([[], []])
  expect(leftOut(unpriced, bot)).toEqual(lacks('the base lacks'))
  const partly = botResult({ guard: { model: 'other' } })
  expect(leftOut(partly, partly)).toEqual(lacks('both sides lack'))
  expect(leftOut(unpriced, bot, { metrics: ['runMs'] })).toEqual([])
})

test('the gate tolerates failed runs and calls up to maxErrorRate, and no further', () => {
  const side = (failures, changes) =>
    appResult(
      times(20, (i) => ({ calls: botCalls(i < failures ? changes : {}) })),
      { labels: { maxErrorRate: 0.1 } },
    )
  const gate =
    (...head) =>
    () =>
      expect(raceOf(side(0), side(...head))).toHaveNoRegression()
  expect(gate(2, { search: { status: 500 } })).not.toThrow()
  expect(gate(3, { search: { status: 500 } })).toThrow("3 of the head's 20 runs failed")
  expect(gate(7, { guard: { status: 500 } })).toThrow("7 of the head's 60 calls failed")
})

test.each([
  [
    'returns an error status',
    botResult({}, { endMs: 5, error: { kind: 'http', status: 500, message: 'HTTP 500' } }),
    {},
    "20 of the head's 20 runs failed",
  ],
  ['has lost its retrieval', botResult({ search: { status: 404 } }), {}, 'Its step search failed'],
  [
    'has moved a call out of sight',
    botResult({}, { unseen: ['host/converse'] }),
    { metrics: ['runCostUsd'] },
    'host/converse',
  ],
])('a head that %s fails the gate', async (_kind, head, rule, message) => {
  expect(oneLine(await failure(() => expect(raceOf(bot, head, rule)).toHaveNoRegression()))).toContain(message)
})

describe("a function's baseline", () => {
  function baseline() {
    const file = unusedPath()
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    const match = (result, more) =>
      expect(result).toMatchPerfBaseline({ file, name: 'bot', machine: 'box', steady: true, ...more })
    const start = async (result) => {
      await match(result)
      vi.stubEnv('INFERENCE_BUDGET_UPDATE', 'append')
    }
    return { file, start, match, said: async (...args) => oneLine(await failure(match(...args))) }
  }

  test('sees a second call that doubles the cost, and a doubled prompt beside two small calls', async () => {
    const { start, match, said } = baseline()
    await start(bot)
    await match(bot)
    const second = await said(botResult({ critic: { model: 'big', at: 130, ms: 100, promptTokens: 500 } }))
    expect(second).toMatch(/cost per run \$0.00585 → \$0.0117 \(\+99.1%\).*critic is a new call/)
    await match(bot)
    const doubled = await said(botResult({ answer: { promptTokens: 1000 } }))
    expect(doubled).toMatch(/prompt tokens 536 → 1036.*answer went from 500 to 1000 tokens/)
  })

  test.each(HARMS)('names the place of %s', async (_kind, changes, app, place) => {
    const { start, said } = baseline()
    await start(bot)
    expect(await said(botResult(changes, app))).toContain(place)
  })

  test('finds a step again when a new one has taken its name', async () => {
    const { start, said } = baseline()
    const of = (...calls) => appResult(times(3, { calls }))
    await start(of({ step: 'm', key: 'answer', at: 0, ms: 500 }))
    const head = of(
      { step: 'm', key: 'rewrite', at: 0, ms: 200 },
      { step: 'm #2', model: 'm', key: 'answer', at: 200, ms: 500 },
    )
    expect(await said(head)).toContain('latest run, m is a new call of 200 ms')
  })

  test('never passes once a metric that it holds is gone, or its runs fail', async () => {
    const { start, said } = baseline()
    await start(bot)
    expect(await said(botResult({}, { unseen: ['host/converse'] }))).toContain('unseen-calls')
    expect(await said(botResult({}, { endMs: null, unread: true }))).toContain('consume: true')
    expect(await said(botResult({ search: { status: 500 } }))).toContain('Its step search failed')
  })
})

test('a side call with an empty answer counts for the time that it took, and leaves latency judgeable', () => {
  const empty = JSON.stringify({ choices: [{ message: { content: '' }, finish_reason: 'stop' }] })
  const result = botResult({ language: { exchange: { reads: [[120, empty]] } } })
  expect(result.samples.find(({ step }) => step === 'language').latencyMs).toBeNull()
  expect(raceOf(result, result).metrics.latencyMs).toMatchObject({ pairs: 20, base: 1000, verdict: 'unchanged' })
})
