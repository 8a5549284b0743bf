import { describe, expect, test } from 'vitest'
import { appResult, botCalls, botResult, PRICES } from '../support/apps.ts'
import { failure, oneLine, resultOf, times } from '../support/results.ts'

const bot = botResult()
const said = async (result, budget) => oneLine(await failure(() => expect(result).toMeetBudget(budget)))
const most = (max) => ({ max: { max } })

test.each([
  ['toHaveP95FirstByteBelow', '231ms', 230],
  ['toHaveP95RunTimeBelow', '1.02s', 1010],
  ['toHaveCostPerRunBelow', 0.00586, 0.00585],
])('%s passes %s and fails %s', (name, passing, failing) => {
  expect(bot)[name](passing)
  expect(bot).not[name](failing)
})

test.each([
  [
    'a sleep',
    { answer: { at: 1630 } },
    {},
    { runMs: most(1100) },
    "it went to the app's own time before answer 1.51 s, answer 880 ms.",
  ],
  [
    'a sleep at the end',
    {},
    { endMs: 3000 },
    { appMs: most(100) },
    "it went to the app's own time after its calls 1.99 s.",
  ],
  [
    'a slow step',
    { guard: { ms: 2000 }, answer: { at: 2000 } },
    {},
    { firstByteMs: most(800) },
    'it went to guard 2.00 s.',
  ],
  [
    'calls made serial',
    { language: { at: 100 }, answer: { at: 220 } },
    {},
    { serialCalls: most(2) },
    'the chain is search → language → answer.',
  ],
  [
    'another call',
    { rewrite: { model: 'big', at: 1010, ms: 10 } },
    {},
    { calls: most(4) },
    'the calls are search, guard, language, answer, rewrite.',
  ],
  [
    'a doubled prompt',
    { answer: { promptTokens: 1000 } },
    {},
    { runPromptTokens: most(600) },
    'it went to answer 1000 tokens.',
  ],
  [
    'a dearer call',
    { guard: { model: 'big', promptTokens: 900 } },
    {},
    { runCostUsd: most(0.006) },
    'it went to guard $0.00904, answer $0.0058.',
  ],
  [
    'a buffering route',
    {},
    { firstByteMs: 1010 },
    { firstByteMs: most(800) },
    'came 780 ms after the first token of answer, so the app holds the stream back.',
  ],
  [
    'no streaming',
    { answer: { ttft: undefined } },
    {},
    { firstByteMs: most(800) },
    'answer is not streamed, so the first byte waits for all of it.',
  ],
  [
    'a slow step among the calls',
    {},
    {},
    { latencyMs: most(800) },
    'By step it is: answer 880 ms, language 120 ms, guard 100 ms.',
  ],
])('the failure for %s names its place', async (_kind, changes, app, budget, place) => {
  expect(await said(botResult(changes, app), budget)).toContain(place)
})

test.each([
  ['that streams', botResult({ answer: { at: 1630 } }, { firstByteMs: 2000 })],
  ['whose answer is a moment long', botResult({ answer: { at: 1630, ms: 110 } }, { firstByteMs: 1741 })],
])('an app %s is not said to hold its stream back', async (_kind, result) => {
  expect(await said(result, { firstByteMs: most(800) })).not.toContain('holds the stream back')
})

test('the place is that of the run which broke the limit, and the failure shows the typical one', async () => {
  const runs = [...times(4, { calls: botCalls() }), { calls: botCalls({ answer: { at: 1630 } }) }]
  expect(await failure(() => expect(appResult(runs)).toHaveP95RunTimeBelow('2s'))).toMatchInlineSnapshot(`
    "expect(result).toHaveP95RunTimeBelow()

    ✗ p95 run time is 2.51 s (the slowest of 5), and must be below 2 s
      In run 5, it went to the app's own time before answer 1.51 s, answer 880 ms.
      Here run time is the time from the function's start to the end of what it
      returned. Over 5 runs it ran from 1.01 s to 2.51 s, with a spread of 45.8%.

    The typical run (run 1) took 1.01 s, of which the app's own time is 10 ms
      search        30 ms  ▒▒
      guard        100 ms  ▒▒▒▒▒▒
      language     120 ms  ▒▒▒▒▒▒▒
      answer       880 ms         ▒▒▒▒▒▒████████████████████████████████████████████
      first byte   230 ms               ▲
      ▒ waiting for the model · █ its output · ░ the app · ▲ first byte

    Conditions:
      small + big · OpenAI-compatible API · hardware unknown · live
      5 warm runs of 4 calls · 544 prompt tokens a run · cache allowed"
  `)
})

describe('no budget on the run passes, negated or not,', () => {
  const failed = { error: { kind: 'http', status: 500, message: 'The function returned HTTP 500.' } }
  test.each([
    ['on a benchmark', resultOf(times(5, {})), 'runMs', 'Measure a function'],
    ['on two runs', botResult({}, {}, 2), 'runMs', 'a budget needs 3'],
    ['on a status of 400 or more', botResult({}, failed), 'calls', 'The function returned HTTP 500.'],
    [
      'on a quick fallback for a call that failed',
      botResult({ answer: { status: 503, ms: 1 } }),
      'runMs',
      'Its step answer failed (http)',
    ],
    ['on an embedding that failed', botResult({ search: { status: 401 } }), 'runMs', 'Its step search failed'],
    ['on a stream that was not read', botResult({}, { endMs: null, unread: true }), 'runMs', 'consume: true'],
    [
      'on a model with no price',
      botResult({ guard: { model: 'other' } }),
      'runCostUsd',
      'It is missing for guard (other).',
    ],
    ['on an interrupted result', { ...bot, conditions: { ...bot.conditions, partial: true } }, 'calls', 'interrupted'],
  ])('%s', async (_kind, result, metric, message) => {
    expect(await said(result, { [metric]: most(1e9) })).toContain(message)
    expect(oneLine(await failure(() => expect(result).not.toMeetBudget({ [metric]: most(0) })))).toContain(message)
  })

  test('on its sums beside one unseen call, whatever maxErrorRate allows', async () => {
    const runs = [...times(19, { calls: botCalls() }), { calls: botCalls(), unseen: ['host/…/converse'] }]
    const result = appResult(runs, { prices: PRICES, labels: { maxErrorRate: 0.5 } })
    for (const metric of ['calls', 'runPromptTokens', 'runCostUsd'])
      expect(await said(result, { [metric]: most(1e9) })).toContain('host/…/converse')
    expect(() => expect(result).toHaveGoodputAbove(0, { calls: { max: 9 } })).toThrow('unseen-calls')
    expect(result).toHaveP95RunTimeBelow('2s')
  })
})

describe('too few runs to judge', () => {
  const good = { calls: botCalls() }
  const failed = { calls: botCalls({ search: { status: 500 } }) }
  const unread = { ...good, endMs: null, unread: true }
  const of = (runs, maxErrorRate) => appResult(runs, { labels: { maxErrorRate } })

  test.each([
    ['failed', [good, good, failed]],
    ['lack it', [good, good, unread]],
  ])('are left when the others %s, whatever maxErrorRate allows', async (_kind, runs) => {
    expect(await said(of(runs, 0.9), { runMs: most(1e9) })).toContain('2 of 3 runs measured it, and a budget needs 3')
  })

  test.each([0, 1, 2, 3, 4])('is one that failed at place %i of five', async (place) => {
    const runs = times(5, (i) => (i === place ? failed : good))
    const message = await said(of(runs, 0), { runMs: most(1e9) })
    expect(message).toContain(`of 5 runs, 1 failed The first failure was in run ${place + 1}.`)
    expect(message).not.toContain('consume')
  })

  test('tells runs that failed from runs that lack it', async () => {
    const message = await said(of([good, good, good, failed, unread, unread], 0), { runMs: most(1e9) })
    expect(message).toMatch(/of 6 runs, 1 failed and 2 did not measure it.*Pass consume: true to have it read/)
    expect(await said(of([good, good, good, unread], 0), { runMs: most(1e9) })).toContain('runs, 1 did not measure it')
  })

  test.each(['runPromptTokens', 'runOutputTokens'])('names the step that lacks its part of %s', async (metric) => {
    const uncounted = botResult({ guard: { promptTokens: null, tokens: null } })
    expect(await said(uncounted, { [metric]: most(1e9) })).toContain('It is missing for guard (small).')
  })

  test("is an interrupted result, for a call's metric too", async () => {
    const partial = { ...bot, conditions: { ...bot.conditions, partial: true } }
    expect(await said(partial, { latencyMs: most(1e9) })).toContain('interrupted')
  })
})

test('a call that a retry made good fails no run, and maxErrorRate tolerates runs that did fail', () => {
  const retried = [
    { step: 'big', at: 0, ms: 5, status: 429 },
    { step: 'big', at: 10, ms: 10 },
  ]
  expect(appResult(times(3, { calls: retried }))).toMeetBudget({ calls: { min: { min: 2 } }, runMs: most(20) })
  const quickFailure = { calls: [], endMs: 1, error: { kind: 'http', status: 500, message: 'no' } }
  const result = appResult([quickFailure, ...times(9, { calls: botCalls() })], { labels: { maxErrorRate: 0.1 } })
  expect(result).toMeetBudget({ runMs: { min: { min: 1010 } } })
})

test('goodput counts runs when its limits are on runs, failed ones included', () => {
  const runs = [
    ...times(8, { calls: botCalls() }),
    { calls: botCalls(), endMs: 9000 },
    { calls: botCalls({ guard: { status: 500 } }) },
  ]
  expect(appResult(runs)).toHaveGoodputAbove('79%', { runMs: { max: '2s' }, calls: { max: 4 } })
  expect(appResult(runs)).not.toHaveGoodputAbove('80%', { runMs: { max: '2s' } })
  expect(() => expect(bot).toHaveGoodputAbove(0, { runMs: { max: 1 }, ttftMs: { max: 1 } })).toThrow(
    'either calls or runs',
  )
})

describe('the likeliest cause', () => {
  const calls = (some) =>
    appResult(some.map((call) => ({ calls: [{ step: 'big', at: 0, ttft: 50, ms: 900, ...call }] })))
  const brokenCache = calls(times(20, (i) => (i % 2 ? { cachedTokens: 18 } : { cachedTokens: 0, ttft: 800, ms: 1650 })))

  test('of a cache that misses is no rate limit', async () => {
    const message = await said(brokenCache, { ttftMs: most(400) })
    expect(message).toMatch(
      /Likeliest cause \(two-regimes\): The calls fall into two groups by TTFT.*missed the prompt cache/,
    )
    expect(message).not.toContain('rate limit')
  })

  test('of an answer that was not streamed is not its length', async () => {
    const message = await said(calls(times(5, { ttft: undefined, tokens: 2 })), { ttftMs: most(400) })
    expect(message).toContain('Likeliest cause (not-streamed): The answer of big was not streamed.')
  })

  test.each([
    ['a count, by a timing', brokenCache, { cachedTokens: { min: { min: 1 } } }],
    ['TTFT, by two groups of latency', calls(times(20, (i) => ({ ms: i % 2 ? 900 : 9000 }))), { ttftMs: most(1) }],
    ['a missing price, by a short answer', calls(times(5, { tokens: 2 })), { costUsd: most(1) }],
    ['a missing price, by a burst', resultOf(times(5, { gaps: times(39, 0) })), { costUsd: most(1) }],
    ['a missing load time, by missing counts', calls(times(5, { tokens: null })), { loadMs: most(1) }],
    ['generation, by a load', resultOf([...times(4, { loadMs: 5 }), { loadMs: 900 }]), { evalMs: most(1) }],
  ])('does not explain %s', async (_kind, result, budget) => {
    expect(result.warnings).not.toEqual([])
    expect(await said(result, budget)).not.toContain('Likeliest cause')
  })

  test.each([
    ['short-output', resultOf(times(5, { tokens: 1 })), { tokPerSec: most(1) }],
    ['buffered-stream', resultOf(times(5, { gaps: times(39, 0) })), { itlMs: most(1) }],
    ['no-token-counts', calls(times(5, { tokens: null })), { outputTokens: most(1) }],
    ['app-time', botResult({ answer: { at: 1630 } }), { runMs: most(1) }],
  ])('is %s where that does explain it', async (code, result, budget) => {
    expect(await said(result, budget)).toContain(`Likeliest cause (${code})`)
  })
})
