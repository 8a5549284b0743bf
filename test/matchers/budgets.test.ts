import { expect as standalone } from 'expect'
import { describe, expect, test } from 'vitest'
import { resultFrom } from '../../src/index.ts'
import { matchers } from '../../src/matchers/standalone.ts'
import { readBudget } from '../../src/verdict/budgets/budget.ts'
import { isStepMet } from '../../src/verdict/budgets/sweep.ts'
import { data } from '../support/files.ts'
import { comparisonFrom, failure, resultOf, times } from '../support/results.ts'

standalone.extend(matchers)

const five = resultFrom(data('five-finals.jsonl'))
const rich = resultOf([{ loadMs: 900 }, ...times(4, { tokPerSec: 40 })], {
  setup: { mode: 'cold-then-warm', digest: 'abcdef0123456789', quantization: 'Q4_K_M' },
  price: { input: 10, output: 20 },
  each: (i) => ({ listed: i > 0, energyJ: 20 * (i + 1) }),
})

describe.each([
  ['Vitest', expect],
  ['standalone expect', standalone],
])('in %s', (_name, assert) => {
  // The second limit is the measured value itself, which a strict matcher refuses.
  test.each([
    ['toHaveMedianTokPerSecAbove', 39.9, 40],
    ['toHaveMedianPromptTokPerSecAbove', 199, 200],
    ['toHaveMedianTtftBelow', '0.11s', 100],
    ['toHaveP95TtftBelow', 101, '100ms'],
    ['toHaveP95LatencyBelow', '1.1s', '1.075s'],
    ['toHaveP99ItlBelow', 26, 25],
    ['toHaveColdLoadBelow', '1s', 900],
    ['toHaveCostPerCallBelow', 0.0011, 0.001],
    ['toHaveJoulesPerTokenBelow', 1.76, 1.75],
    ['toHaveSpreadBelow', '1%', 0],
  ])('%s passes %s and fails %s', (name, passing, failing) => {
    assert(rich)[name](passing)
    assert(rich).not[name](failing)
    expect(() => assert(rich)[name](failing)).toThrow(/must be (above|below)/)
    expect(() => assert(rich).not[name](passing)).toThrow('Expected this not to hold')
  })

  test.each([
    ['a promise', Promise.resolve(five), '`await` is missing'],
    ['undefined', undefined, 'must be the result of benchmark()'],
    ['a look-alike', { stats: {} }, 'must be the result of benchmark()'],
    ['a comparison', comparisonFrom([{}], [{}]), 'comparison.head'],
    ['two calls', resultOf([{}, {}]), 'a budget needs 3'],
    ['a failed call', resultOf([{}, {}, {}, { error: 'boom' }]), 'boom'],
    ['a call without the metric', resultOf([{}, {}, {}, { tokens: 1 }]), '1 did not measure it'],
  ])('no budget passes on %s, negated or not', (_kind, subject, message) => {
    expect(() => assert(subject).toHaveMedianTokPerSecAbove(1)).toThrow(message)
    expect(() => assert(subject).not.toHaveMedianTokPerSecAbove(1e6)).toThrow(message)
    expect(() => assert(subject).not.toMeetBudget({ tokPerSec: { median: { min: 1e6 } } })).toThrow(message)
  })
})

test('min and max are inclusive', () => {
  expect(five).toMeetBudget({
    tokPerSec: { median: { min: 50, max: 50 } },
    ttftMs: { p95: { max: '1.2s' } },
    errorRate: { max: 0 },
  })
})

test('maxErrorRate tolerates failed calls up to its share', () => {
  const calls = (failed) =>
    resultOf([...times(10 - failed, {}), ...times(failed, { error: 'boom' })], { labels: { maxErrorRate: 0.1 } })
  expect(calls(1)).toHaveMedianTokPerSecAbove(1)
  expect(() => expect(calls(2)).toHaveMedianTokPerSecAbove(1)).toThrow('maxErrorRate allows 10%')
})

test('the error rate and goodput count failed calls themselves', () => {
  const result = resultOf([...times(7, {}), { promptMs: 900 }, ...times(2, { error: 'boom' })])
  expect(result).toHaveErrorRateBelow('21%')
  expect(result).not.toHaveErrorRateBelow(0.2)
  expect(result).toHaveGoodputAbove('69%', { ttftMs: { max: 400 }, itlMs: { max: 20 } })
  expect(result).not.toHaveGoodputAbove('70%', { ttftMs: { max: 400 } })
  expect(() => expect(result).not.toHaveGoodputAbove('70%', { costUsd: { max: 1 } })).toThrow('`price`')
})

test('a cold load cannot be judged without a verified one', () => {
  expect(() => expect(resultOf(times(5, {}))).not.toHaveColdLoadBelow(1)).toThrow("Use mode: 'cold'")
  const warm = resultOf(times(5, { loadMs: 5 }), { setup: { mode: 'cold', warmLoadMs: 5 } })
  expect(() => expect(warm).toHaveColdLoadBelow('9s')).toThrow('no run paid for one')
})

test.each([
  ['toMeetBudget', [{ tokPerSec: { p95: { min: 40 } } }], 'The slow tail of a rate is p5'],
  ['toMeetBudget', [{ ttft: { p95: { max: 1 } } }], 'Did you mean "ttftMs"?'],
  ['toMeetBudget', [{ ttftMs: { p50: { max: 1 } } }], 'Did you mean "median"?'],
  ['toMeetBudget', [{ ttftMs: { p95: 400 } }], '"ttftMs.p95" must be an object, not 400'],
  ['toMeetBudget', [{ ttftMs: { p95: {} } }], 'needs a min or a max'],
  ['toMeetBudget', [{}], 'sets no limit'],
  ['toHaveSpreadBelow', [10], 'ambiguous'],
  ['toHaveMedianTtftBelow', ['fast'], "such as '1.5s'"],
  ['toHaveMedianTokPerSecAbove', [Number.NaN], 'not NaN'],
  ['toHaveMedianTokPerSecAbove', [], 'not undefined'],
  ['toHaveConditions', [{ quantisation: 'Q4' }], 'Did you mean "quantization"?'],
  ['toHaveConditions', [{}], 'at least one'],
  ['toHaveNoWarnings', [['reload']], 'Did you mean "reloaded"?'],
])('%s(%j) is refused, even negated', (name, args, message) =>
  expect(() => expect(five).not[name](...args)).toThrow(message),
)

test('conditions match by digest prefix and by any spelling of the model, and never when unknown', () => {
  expect(rich).toHaveConditions({
    digest: 'sha256:abcdef',
    model: 'demo:latest',
    quantization: expect.stringMatching(/^Q4/),
    timedBy: { ttftMs: 'client' },
  })
  expect(rich).not.toHaveConditions({ digest: 'bcdef' })
  expect(() => expect(five).not.toHaveConditions({ quantization: 'Q8_0' })).toThrow('is not known')
})

test('toHaveNoWarnings takes all codes, or some', () => {
  const short = resultOf(times(5, { tokens: 8 }))
  expect(short).toHaveNoWarnings(['reloaded'])
  expect(() => expect(short).toHaveNoWarnings()).toThrow('has the warning short-output')
  expect(() => expect(resultOf(times(5, { error: 'boom' }))).toHaveNoWarnings()).toThrow('every call failed')
})

describe('a failure message', () => {
  test('lists every broken limit, the likeliest cause and the conditions', async () => {
    const result = resultOf([...times(4, { loadMs: 5 }), { loadMs: 900, tokPerSec: 30 }], {
      setup: { quantization: 'Q4_K_M' },
    })
    const budget = { tokPerSec: { median: { min: 10 }, p5: { min: 40 } }, ttftMs: { p95: { max: 400 } } }
    expect(await failure(() => expect(result).toMeetBudget(budget))).toMatchInlineSnapshot(`
      "expect(result).toMeetBudget()

      ✗ p5 tok/s is 30.0 (the slowest of 5), and must be at least 40
        Here tok/s is tokens generated per second. Over 5 calls it ran from 30.0 to
        50.0, with a spread of 17.4%, timed by the server.
      ✗ p95 TTFT is 1.00 s (the slowest of 5), and must be at most 400 ms
        Here TTFT is the time to the first token. Over 5 calls it ran from 105 ms to
        1.00 s, with a spread of 126%, timed by the client.

      Likeliest cause (reloaded): The model was loaded during run 5, which should have
        been warm. Another client, other options or a short keep_alive can evict it.

      Conditions:
        demo · Q4_K_M · Ollama · hardware unknown · live
        5 warm runs · single stream · 20 prompt tokens · cache off"
    `)
  })

  test('shows as many digits as tell the value from the limit', () => {
    expect(() => expect(resultOf(times(3, { tokPerSec: 39.9996 }))).toHaveMedianTokPerSecAbove(40)).toThrow(
      'is 39.9996, and must be above 40\n',
    )
  })
})

test('a limit on the error rate is judged, on three calls or more, and never on an interrupted result', () => {
  const oneInThree = resultOf([{}, {}, { error: 'boom' }])
  expect(oneInThree).not.toMeetBudget({ errorRate: { max: '30%' } })
  expect(oneInThree).toMeetBudget({ errorRate: { max: '34%' } })
  expect(() => expect(resultOf([{}, {}])).toHaveErrorRateBelow(1)).toThrow('cannot be judged on 2 calls')
  expect(() => expect(resultOf(times(5, {}), { labels: { partial: true } })).toHaveErrorRateBelow(1)).toThrow(
    'interrupted',
  )
  expect(() => expect(five).not.toHaveErrorRateBelow(0)).toThrow('nothing is below 0')
})

test('a good call keeps every limit, with every gap, and has each metric', () => {
  const result = resultOf([...times(4, {}), { promptMs: 900 }, { gaps: [...times(38, 20), 500] }, { tokens: 1 }, {}])
  const limits = { ttftMs: { max: 400 }, itlMs: { max: 100 } }
  expect(() => expect(result).toHaveGoodputAbove(1, limits)).toThrow('5 of 8 calls')
  expect(() => expect(result).toHaveGoodputAbove(0, {})).toThrow('give at least one limit')
})

test('one limit that cannot be judged fails a negated budget too, beside one that is broken', () => {
  expect(() =>
    expect(five).not.toMeetBudget({ tokPerSec: { median: { min: 99 } }, costUsd: { max: { max: 1 } } }),
  ).toThrow('cost cannot be judged')
})

test('a sweep meets its budget only where it keeps every limit', () => {
  const limits = (most) => readBudget({ tokPerSec: { median: { min: 1 } }, ttftMs: { max: { max: most } } }, 'budget')
  expect([1200, 1199].map((most) => isStepMet('model', five, limits(most)))).toEqual([true, false])
})

test.each([
  [{ runs: 5, mode: 'cold-then-warm' }, true],
  [{ runs: 4 }, false],
  [{ quantization: 'Q8_0' }, false],
  [{ timedBy: { ttftMs: 'client', tokPerSec: 'client' } }, false],
])('the conditions %j hold: %s', (conditions, holds) => {
  expect(matchers.toHaveConditions.call({}, rich, conditions).pass).toBe(holds)
})

test('warnings can be judged while some call succeeded', () => {
  expect(resultOf([...times(5, {}), { error: 'boom' }])).toHaveNoWarnings()
})
