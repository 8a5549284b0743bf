import { describe, expect, test } from 'vitest'
import { coinTail, normalQuantile, studentQuantile } from '../../src/stats/distributions.ts'
import { findLopsided } from '../../src/stats/lopsided.ts'
import { twoRegimes } from '../../src/stats/regimes.ts'
import { typicalShift } from '../../src/stats/signed-rank.ts'
import { coveredMs, type Span } from '../../src/stats/spans.ts'
import { summarise, summariseRepeats } from '../../src/stats/summary.ts'
import { normal, seeded } from '../../src/support/random.ts'
import { times } from '../support/results.ts'

test('time that several spans cover counts once, also after a span that lies inside another', () => {
  const span = (startMs, ms): Span => [startMs, startMs + ms]
  expect(coveredMs([span(50, 70), span(0, 100), span(10, 10), span(200, 10)])).toBe(130)
})

test('percentiles are nearest-rank, and floating point cannot shift one', () => {
  expect(summarise(times(1000, (i) => i + 1))).toMatchObject({
    p5: 50,
    median: 500,
    p90: 900,
    p95: 950,
    p99: 990,
    p999: 999,
  })
  expect(summarise([4, 1, 3, 2])).toMatchObject({ median: 2, p5: 1, p95: 4 })
  expect(summarise([])).toBeNull()
})

test('spread is 0 for equal values, and null around a mean of 0', () => {
  expect([summarise([0.1, 0.1, 0.1]).spread, summarise([0, 0]).spread, summarise([-1, 1]).spread]).toEqual([0, 0, null])
})

test('the distributions agree with printed tables', () => {
  expect(normalQuantile(0.025)).toBeCloseTo(1.96, 2)
  expect(studentQuantile(0.005, 4) / 4.604).toBeCloseTo(1, 1)
  expect(studentQuantile(0.005, 19)).toBeCloseTo(2.861, 2)
  expect(coinTail(8, 10)).toBeCloseTo(56 / 1024, 10)
  expect(coinTail(0, 0)).toBe(1)
})

describe('two regimes', () => {
  test.each([10, 15, 30, 100, 1000])('are found in under 1% of log-normal samples of %i', (n) => {
    const random = seeded(n)
    const trials = n > 100 ? 200 : 2000
    const alarms = times(trials, (i) =>
      twoRegimes(times(n, () => Math.exp((0.2 + (i % 5) * 0.3) * normal(random)))),
    ).filter(Boolean)
    // Three metrics are tried, so each gets a third.
    expect(alarms.length / trials).toBeLessThan(0.01 / 3)
  })

  test('that alternate have no change point', () => {
    expect(twoRegimes(times(40, (i) => (i % 2 ? 200 : 900) + i))).toMatchObject({
      low: { n: 20 },
      high: { n: 20 },
      changeAt: null,
    })
  })

  test('are not made of one outlier, or of a timer that ticks', () => {
    expect(twoRegimes([9000, ...times(30, (i) => 200 + i)])).toBeNull()
    expect(twoRegimes(times(40, (i) => 100 + (i % 2)))).toBeNull()
  })
})

describe('the signed-rank interval', () => {
  test.each([15, 40, 200])('misses the true shift no more often than it says, on %i heavy-tailed pairs', (n) => {
    const random = seeded(n)
    const intervals = times(
      1000,
      () =>
        typicalShift(
          times(n, () => 0.3 + normal(random) / Math.abs(normal(random))),
          0.05,
        ).interval,
    )
    for (const missed of [intervals.filter(([low]) => low > 0.3), intervals.filter(([, high]) => high < 0.3)]) {
      expect(missed.length).toBeGreaterThan(25)
      expect(missed.length).toBeLessThan(70)
    }
  })

  test('does not exist for too few pairs, and is a point for equal ones', () => {
    expect(typicalShift([1, 2, 3], 0.01)).toEqual({ estimate: expect.closeTo(2), interval: null })
    expect(typicalShift(times(20, 0), 0.01)).toEqual({ estimate: 0, interval: [0, 0] })
  })
})

describe('the largest differences', () => {
  test('are cut where they lean the most', () => {
    expect(findLopsided([-1, 5, -2, 4, 3, 0.5])).toEqual({
      evidence: expect.closeTo((1.94 ** 3 + 1.6 ** 3) / 2),
      from: 3,
      above: 3,
      below: 0,
    })
  })

  test('are never cut between equal sizes', () => {
    expect(findLopsided([...times(8, 1), ...times(8, -1)]).evidence).toBe(1)
  })

  test('reach an evidence of 20 in at most 1 in 20 of all patterns of signs', () => {
    const patterns = times(2 ** 12, (bits) => times(12, (i) => ((bits >> i) & 1 ? i + 1 : -i - 1)))
    const share = patterns.filter((signs) => findLopsided(signs).evidence >= 20).length / patterns.length
    expect(share).toBeGreaterThan(0.02)
    expect(share).toBeLessThanOrEqual(0.05)
  })
})

test('values that repeat have the statistics of them all', () => {
  const lists = [[3, 1, 1], [], [2, 3, 3, 9], Array(40).fill(2)]
  const { mean, spread, ...exact } = summarise(lists.flat())
  expect(summariseRepeats(lists)).toEqual({
    ...exact,
    mean: expect.closeTo(mean, 9),
    spread: expect.closeTo(spread, 9),
  })
  expect(exact).toMatchObject({ n: 47, p5: 2, median: 2, p95: 3, p99: 9 })
})
