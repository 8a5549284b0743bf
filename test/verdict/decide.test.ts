import { describe, expect, test } from 'vitest'
import { valuesPerRun } from '../../src/result/metrics/per-run.ts'
import { normal, seeded } from '../../src/support/random.ts'
import { isPast, limitFrom } from '../../src/verdict/baselines/history.ts'
import { calibration } from '../../src/verdict/comparisons/calibrate.ts'
import { decide, failsGate } from '../../src/verdict/comparisons/decide.ts'
import { pairRuns } from '../../src/verdict/comparisons/pairs.ts'
import { alphaAt } from '../../src/verdict/comparisons/schedule.ts'
import { comparisonFrom, failure, resultOf, times } from '../support/results.ts'

/** Pairs whose head is `factor` times the base, give or take `noise`, on a machine that drifts wildly. */
function pairs(n, factor, noise = 0.01, level = 100) {
  const random = seeded(n)
  return times(n, (i) => {
    const base = level * (1 + 0.5 * Math.sin(i))
    return [base, base * factor * Math.exp(noise * normal(random))]
  })
}

const look = (metric, list, last = true) => decide(new Map([[metric, list]]), 0.05, last)

test.each([
  ['tokPerSec', pairs(30, 0.9), 'regressed'],
  ['tokPerSec', pairs(30, 1.1), 'improved'],
  ['tokPerSec', pairs(30, 0.97), 'unchanged'],
  ['ttftMs', pairs(30, 1.1, 0.01, 500), 'regressed'],
  ['ttftMs', pairs(30, 0.9, 0.01, 500), 'improved'],
  ['ttftMs', pairs(30, 1.3, 0.01, 10), 'unchanged'],
  ['tpotMs', pairs(30, 1.3, 0.01, 10), 'regressed'],
  ['tokPerSec', pairs(19, 1), 'inconclusive'],
  ['tokPerSec', pairs(30, 1, 0.4), 'inconclusive'],
  ['tokPerSec', times(30, null), 'inconclusive'],
])('%s (case %#) is %2$s', (metric, list, verdict) => expect(look(metric, list).verdict).toBe(verdict))

test('the change is head over base, inside its interval', () => {
  const { change, interval } = look('tokPerSec', pairs(30, 0.8)).metrics.tokPerSec
  expect(change).toBeCloseTo(-0.2, 1)
  expect(interval[0] < change && change < interval[1]).toBe(true)
})

test('up to 100 pairs, all looks and metrics together spend one error rate, wherever the last look falls', () => {
  for (const last of [10, 40, 50, 100]) {
    const earlier = times(last, (n) => alphaAt(n, false, 3)).reduce((a, b) => a + b)
    expect(3 * (earlier + alphaAt(last, true, 3))).toBeCloseTo(alphaAt(10, true, 1), 10)
  }
})

test('each further metric widens the intervals, so that they all share one error rate', () => {
  const list = pairs(30, 1, 0.2)
  const widthAmong = (...metrics) => {
    const [low, high] = decide(new Map(metrics.map((metric) => [metric, list])), 0.05, true).metrics.ttftMs.interval
    return high - low
  }
  expect(widthAmong('ttftMs', 'latencyMs', 'wallMs')).toBeGreaterThan(widthAmong('ttftMs'))
})

test('the looks from 100 pairs on take nothing from the last one', () => {
  expect([alphaAt(150, false, 1), alphaAt(300, true, 1)]).toEqual([0.001, alphaAt(100, true, 1)])
})

describe('rare stalls', () => {
  const stalling = (n, head, base = 0) =>
    pairs(n, 1).map(([a, b], i) => [i >= n - base ? a * 10 : a, i < head ? b * 10 : b])

  test('keep the sampling going while the head has more', () => {
    expect([
      look('latencyMs', stalling(50, 0), false).settled,
      look('latencyMs', stalling(50, 2), false).settled,
    ]).toEqual([true, false])
  })

  test('need more evidence in a long comparison, except under the first rule', () => {
    const verdictBy = (version) => decide(new Map([['latencyMs', stalling(300, 7)]]), 0.05, true, [], version).verdict
    expect([verdictBy(1), verdictBy(2)]).toEqual(['regressed', 'inconclusive'])
  })

  test('are a regression once they are more than chance', () => {
    expect(
      [stalling(100, 7), stalling(100, 6), stalling(100, 9, 8)].map((list) => look('latencyMs', list).verdict),
    ).toEqual(['regressed', 'inconclusive', 'unchanged'])
  })
})

test('with no order of its calls, as in format 1, a run sums them, takes the first TTFT, and divides total tokens by total time', () => {
  const result = resultOf(
    [
      { tokens: 40, tokPerSec: 40 },
      { tokens: 60, tokPerSec: 20, promptMs: 300 },
    ],
    { each: () => ({ run: 1 }) },
  )
  expect(
    ['outputTokens', 'evalMs', 'ttftMs', 'tokPerSec'].map((metric) => pairRuns(result, result, metric)[0][0]),
  ).toEqual([100, 4000, 100, 25])
})

describe('the matchers', () => {
  const wobble = (size, seed) => {
    const random = seeded(seed)
    return () => Math.exp(size * normal(random))
  }
  const noisy = (n, size, seed, tokPerSec = 50) => {
    const next = wobble(size, seed)
    return times(n, () => ({ tokPerSec: tokPerSec * next() }))
  }

  test('a regression names both sides, each change, what differs and the phase', async () => {
    const comparison = comparisonFrom(
      times(20, { promptTokens: 26, promptMs: 45 }),
      times(20, { promptTokens: 205, promptMs: 360, waitMs: 6 }),
    )
    expect(await failure(() => expect(comparison).toHaveNoRegression())).toMatchInlineSnapshot(`
      "expect(comparison).toHaveNoRegression()

      ✗ TTFT regressed: 45 ms → 366 ms, +713% (+713% to +713%; tolerance 11%)
      ✗ latency regressed: 825 ms → 1.15 s, +38.9% (+38.9% to +38.9%; tolerance 5%)

      base     26 prompt tokens
      head     205 prompt tokens
      both     demo · Ollama · hardware unknown · live · 20 warm runs, 0 errors
               single stream · cache off

      metric   base    head    change  interval          verdict
      tok/s    50.0    50.0    +0.0%   +0.0% to +0.0%    unchanged
      TTFT     45 ms   366 ms  +713%   +713% to +713%    regressed
      latency  825 ms  1.15 s  +38.9%  +38.9% to +38.9%  regressed

      verdict  regressed after 20 pairs in random order
      differs  system
      cause    prompt 26 → 205 tokens; prompt evaluation accounts for 315 of the
               321 ms added to latency"
    `)
  })

  test('slower generation is named as the phase', () => {
    expect(comparisonFrom(times(20, {}), times(20, { tokPerSec: 25 })).explanation).toBe(
      'speed 50.0 → 25.0 tok/s; generation accounts for all of the 780 ms added to latency',
    )
  })

  test('an inconclusive comparison passes, unless told to fail, and says what would decide', async () => {
    const comparison = comparisonFrom(noisy(20, 0.2, 1), noisy(20, 0.2, 2))
    expect(comparison).toHaveNoRegression()
    expect(await failure(() => expect(comparison).toHaveNoRegression({ inconclusive: 'fail' }))).toMatch(
      /about\s+\d+\s+pairs\s+would\s+decide/,
    )
  })

  test('an inconclusive metric that is surely worse, by more than the tolerance, fails', async () => {
    const comparison = comparisonFrom(times(40, {}), noisy(40, 0.05, 3, 46.7))
    expect(comparison.metrics.tokPerSec.verdict).toBe('inconclusive')
    expect(await failure(() => expect(comparison).toHaveNoRegression())).toContain('surely worse')
  })

  test.each([
    ['a failed call', times(30, {}), [...times(29, {}), { error: 'boom' }], 'boom'],
    ['a missing metric', times(30, {}), times(30, { tokens: 1 }), 'tok/s cannot be judged'],
    ['too few pairs', times(4, {}), times(4, {}), 'Raise maxTimeMs'],
  ])('%s fails, negated or not', (_kind, base, head, message) => {
    expect(() => expect(comparisonFrom(base, head)).toHaveNoRegression()).toThrow(message)
    expect(() => expect(comparisonFrom(base, head)).not.toHaveNoRegression()).toThrow(message)
  })

  test('toHaveImproved needs the whole interval beyond the tolerance', () => {
    const comparison = comparisonFrom(times(20, {}), times(20, { tokPerSec: 60 }))
    expect(comparison).toHaveImproved('tokPerSec')
    expect(comparison).not.toHaveImproved('ttftMs')
    expect(() => expect(comparison).not.toHaveImproved('costUsd')).toThrow('name one of the compared metrics')
  })

  test('calibration promises less for less time, and never less than the tolerance', () => {
    const { budgets, noise } = calibration(comparisonFrom(noisy(60, 0.1, 4), noisy(60, 0.1, 5)), [5000, 60_000, 6e7])
    const [tooShort, minute, ages] = noise[0].catchable
    expect([budgets[1].pairs, tooShort]).toEqual([33, null])
    expect(minute).toBeGreaterThan(0.08)
    expect(ages).toBeCloseTo(0.051, 2)
  })
})

test('a few milliseconds are no stall, however many times the base they are', () => {
  const stalls = (metric, pair) => look(metric, [pair]).metrics[metric].stalls.head
  expect([
    stalls('ttftMs', [4, 23]),
    stalls('ttftMs', [4, 24]),
    stalls('tokPerSec', [9, 2]),
    stalls('ttftMs', [100, 290]),
  ]).toEqual([0, 1, 1, 0])
})

test('a look settles on a regression, and on a metric that no pair has, but not on an open verdict', () => {
  const settles = (...lists) =>
    decide(new Map(lists.map((list, i) => [['tokPerSec', 'ttftMs'][i], list])), 0.05, false).settled
  const open = pairs(30, 1, 0.4)
  expect([settles(pairs(30, 0.5), open), settles(open, times(30, null)), settles(open, open)]).toEqual([
    true,
    true,
    false,
  ])
})

test('the pairs that would decide are those that narrow the interval to the tolerance, and only an open verdict has them', () => {
  const { change, interval, pairsNeeded } = look('tokPerSec', pairs(30, 1, 0.2)).metrics.tokPerSec
  const narrowing = (change - interval[0]) / (0.05 + change)
  expect(pairsNeeded).toBe(Math.ceil((30 * narrowing ** 2) / 10) * 10)
  expect(look('tokPerSec', pairs(30, 0.5)).metrics.tokPerSec.pairsNeeded).toBeNull()
})

test.each([
  [0.06, [0.01, 0.11], true],
  [0.06, [-0.01, 0.13], false],
  [0.04, [0.01, 0.07], false],
])('an inconclusive change of %f in %j fails the gate: %s', (change, interval, fails) => {
  expect(failsGate('ttftMs', { verdict: 'inconclusive', change, interval, tolerance: 0.05 })).toBe(fails)
})

test("a server's clock is never held against a client's", () => {
  const [byServer, byClient] = [{}, { final: { eval_duration: undefined } }].map((call) =>
    resultOf([{ gaps: times(39, 10), ...call }]),
  )
  expect([byServer.samples[0].tokPerSec, pairRuns(byServer, byClient, 'tokPerSec')]).toEqual([50, [[100, 100]]])
  const unstreamed = resultOf([{ waitMs: 50, exchange: { streamed: false } }])
  expect(pairRuns(resultOf([{ waitMs: 50 }]), unstreamed, 'ttftMs')).toEqual([[100, 100]])
})

test("a run's sum needs every call's part, and its energy per token is total over total", () => {
  const ofRun = (calls, metric, each) =>
    valuesPerRun(resultOf(calls, { each: (i) => ({ run: 1, ...each?.(i) }) }), metric)[0]
  expect(ofRun([{}, { final: { eval_duration: undefined } }], 'evalMs')).toBeNull()
  expect(ofRun([{ tokens: 10 }, { tokens: 30 }], 'joulesPerToken', (i) => ({ energyJ: [50, 30][i] }))).toBe(2)
})

test("a batch's rate is the mean of its calls, if most of them have one", () => {
  const rateWithout = (n) => {
    const calls = times(4, (i) => (i < n ? { tokens: 1 } : {}))
    return valuesPerRun(resultOf(calls, { setup: { concurrency: 4 }, each: () => ({ run: 1 }) }), 'tokPerSec')[0]
  }
  expect([0, 1, 2].map(rateWithout)).toEqual([50, 50, null])
})

describe('the gate', () => {
  const lacking = (n, labels) =>
    comparisonFrom(times(40, {}), [...times(40 - n, {}), ...times(n, { tokens: 1 })], { labels })

  test('lets each side lose the share of pairs that maxErrorRate allows, and no more', () => {
    expect(() => expect(lacking(1)).toHaveNoRegression()).toThrow('39 of 40 pairs measured it')
    expect(lacking(4, { maxErrorRate: 0.05 })).toHaveNoRegression()
    expect(() => expect(lacking(5, { maxErrorRate: 0.05 })).toHaveNoRegression()).toThrow('35 of 40 pairs')
    expect(() => expect(lacking(40, { maxErrorRate: 1 })).toHaveNoRegression()).toThrow('0 of 40 pairs')
  })

  test('leaves out a few pairs whose answer came in one burst, says so, and refuses many', () => {
    const byClient = { final: { eval_duration: undefined } }
    const bursting = (n) => {
      const burst = { ...byClient, waitMs: 780, gaps: times(39, 0) }
      return comparisonFrom([...times(n, burst), ...times(40 - n, byClient)], times(40, byClient))
    }
    expect(bursting(8)).toHaveNoRegression({ inconclusive: 'fail' })
    expect(() => expect(bursting(8)).not.toHaveNoRegression()).toThrow('tok/s leaves out 8 pairs')
    expect(() => expect(bursting(9)).toHaveNoRegression()).toThrow('31 of 40 pairs measured it')
  })

  test('never passes an interrupted comparison', () => {
    expect(() => expect(lacking(0, { partial: true })).toHaveNoRegression()).toThrow('interrupted')
  })

  test('finds no improvement where a snapshot made no call', () => {
    const unraced = {
      ...comparisonFrom(times(20, {}), times(20, { tokPerSec: 60 })),
      snapshot: { path: 'a.json', state: 'identical' },
    }
    expect(() => expect(unraced).toHaveImproved('tokPerSec')).toThrow('nothing was measured')
  })
})

test("a history's limit is the prediction interval of its logarithms, at 1% over all timings", () => {
  // The logarithms have a mean of ln 100 and a deviation of 0.2, and Student's t for 0.5% at 4 degrees is 4.604.
  const past = [-0.2, -0.2, 0, 0.2, 0.2].map((log) => 100 * Math.exp(log))
  const reach = (metric) =>
    Math.log(limitFrom(metric, past, { tolerance: 0.05, steady: false, metrics: 2 }) / 100) / (0.2 * Math.sqrt(1.2))
  expect([reach('latencyMs'), reach('tokPerSec')]).toEqual([expect.closeTo(4.604, 1), expect.closeTo(-4.604, 1)])
  expect([isPast('latencyMs', 5, 5), isPast('tokPerSec', 5, 5)]).toEqual([false, false])
})
