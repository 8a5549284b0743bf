import { describe, expect, test } from 'vitest'
import { exponential, seeded } from '../../src/support/random.ts'
import { chooseLoad } from '../../src/verdict/budgets/search.ts'
import { isStepMet, readBudgets, summariseSweep } from '../../src/verdict/budgets/sweep.ts'
import { compareUnpaired } from '../../src/verdict/comparisons/comparison.ts'
import { RateTest } from '../../src/workload/rate-test.ts'
import { arrivalsOf, held, underLoad } from '../support/queue.ts'
import { codesOf, failure, resultOf, times } from '../support/results.ts'

const limits = readBudgets({ ttftMs: { p95: { max: '1s' } } }, 'sweep()')
const lax = readBudgets({ ttftMs: { p95: { max: '1h' } } }, 'sweep()')
const SEEDS = times(20, (i) => i)

describe('arrivals', () => {
  test.each([5, 40, 100])('%i of them come at the rate that was asked, on any seed', (calls) => {
    for (const seed of SEEDS)
      expect(underLoad({ limit: 100, rate: 4, calls, seed }).totals.sentPerSec).toBeCloseTo(4, 3)
  })

  test('random gaps vary as much as they are long, and constant ones do not', () => {
    const spread = (kind) => {
      const gaps = arrivalsOf(2001, 10, { kind }).map((atMs, i, all) => atMs - all[i - 1])
      return Math.sqrt(gaps.slice(1).reduce((total, gap) => total + (gap - 100) ** 2, 0) / 2000) / 100
    }
    expect([spread('poisson'), spread('constant')]).toEqual([expect.closeTo(1, 1), expect.closeTo(0, 6)])
  })

  test('calls that left late lower the rate that is reported', () => {
    const calls = times(11, (i) => ({ exchange: { startMs: 1 + 100 * i, lateMs: 100 * i } }))
    expect(resultOf(calls, { setup: { rate: 10 } }).totals.sentPerSec).toBe(5)
  })
})

describe('a rate', () => {
  test('is not certified on five calls', () => {
    const rates = [10, 100, 1000]
    const results = rates.map((rate) => underLoad({ limit: 9, rate, calls: 5 }))
    expect(summariseSweep({ option: 'rate', limits }, rates, results).highestLoad).toBe(null)
    expect(results[2].notices).toEqual([
      { code: 'short-load', message: expect.stringContaining('5 calls in 4 ms cannot show') },
    ])
  })

  test('is not certified on many calls that were all sent before the first had ended', () => {
    expect(isStepMet('rate', underLoad({ limit: 20, slots: 200, rate: 40, calls: 200 }), lax)).toBe(false)
  })

  test('a ninth past the limit is saturated, however lax the budget', () => {
    for (const seed of SEEDS) {
      const result = underLoad({ limit: 9, rate: 10, calls: 201, seed })
      expect([codesOf(result).includes('saturated'), isStepMet('rate', result, lax)]).toEqual([true, false])
    }
  })

  test('well under the limit is met, also with answers of very different lengths', () => {
    for (const seed of SEEDS) {
      const random = seeded(seed)
      const varied = { slots: 8, size: () => exponential(random) }
      for (const more of [{}, varied])
        expect(isStepMet('rate', underLoad({ limit: 9, rate: 5, calls: 151, seed, ...more }), lax)).toBe(true)
    }
  })
})

describe('a hold', () => {
  const sentBy = (rate, wallMs, hasFailed = false) => {
    const hold = new RateTest(rate)
    let taken = 0
    for (; hold.hasMore(taken); taken++) {
      const atMs = (taken * 1000) / rate
      hold.note({ atMs, wallMs: wallMs(atMs), clientTtftMs: null }, hasFailed)
    }
    return taken
  }

  test('lasts for 30 calls and 5 s at least', () => {
    expect([0.1, 10, 1000].map((rate) => sentBy(rate, () => 50))).toEqual([31, 201, 5001])
  })

  test('lasts longer where a call is long', () => expect(sentBy(10, () => 4000)).toBe(601))

  test('ends early once the server is far behind, or fails', () => {
    expect(sentBy(1000, (atMs) => 100 + 100 * atMs)).toBeLessThan(50)
    expect(sentBy(1000, () => 120_000, true)).toBe(30)
  })
})

describe('the search for capacity', () => {
  function search(range, judge, isWhole = false) {
    const tried = []
    const choose = () => chooseLoad(range, tried, isWhole)
    for (let load = choose(); load; load = choose()) tried.push({ load, ...judge(load) })
    return { tried, found: Math.max(0, ...tried.filter(({ met }) => met).map(({ load }) => load)) }
  }

  test.each([1.5, 3, 9, 20, 55])('finds a limit of %d calls a second within 15 per cent, in minutes', (limit) => {
    let seconds = 0
    const { found } = search([1, 64], (rate) => {
      const result = held({ limit, rate })
      seconds += result.totals.durationMs / 1000
      const served = codesOf(result).includes('saturated') ? result.totals.callsPerSec : undefined
      return { met: isStepMet('rate', result, lax), served }
    })
    expect(Math.abs(found / limit - 1)).toBeLessThan(0.15)
    expect(seconds).toBeLessThan(limit < 5 ? 600 : 300)
  })

  test('finds any number of streams, exactly where there are few', () => {
    for (const limit of times(70, (i) => i)) {
      const { found, tried } = search([1, 64], (load) => ({ met: load <= limit }), true)
      expect(Math.min(limit, 64) - found).toBeLessThanOrEqual(limit * 0.1)
      expect(new Set(tried.map(({ load }) => load)).size).toBe(tried.length)
    }
  })
})

describe('budgets on a load', () => {
  // Ten calls of 40 tokens, one a second, each of 880 ms.
  const calls = times(10, (i) => ({
    waitMs: i < 2 ? 100 : 0,
    promptMs: i < 2 ? 0.001 : 100,
    exchange: { startMs: 1 + 1000 * i },
  }))
  const result = resultOf(calls, { setup: { rate: 1, concurrency: 256 }, price: { input: 0, output: 1000 } })

  test.each([
    [{ totals: { tokPerSec: { min: 40 } } }, { totals: { tokPerSec: { min: 41 } } }, 'total tok/s is 40.5'],
    [{ totals: { durationMs: { max: '10s' } } }, { totals: { durationMs: { max: '9s' } } }, 'duration is 9.88 s'],
    [{ totals: { sentPerSec: { min: 1 } } }, { totals: { sentPerSec: { min: 1.1 } } }, 'calls sent a second is 1.00'],
    [{ totals: { costUsd: { max: 0.41 } } }, { totals: { costUsd: { max: 0.39 } } }, 'total cost is $0.4'],
    [{ tpotMs: { p95: { max: 20.1 } } }, { tpotMs: { p95: { max: 19.9 } } }, 'p95 TPOT is 20 ms'],
    [
      { goodput: { min: '80%', limits: { ttftMs: { max: 100 } } } },
      { goodput: { min: '81%', limits: { ttftMs: { max: 100 } } } },
      'goodput is 80%',
    ],
  ])('%j passes, and a tighter one fails', async (kept, broken, message) => {
    expect(result).toMeetBudget(kept)
    expect(await failure(() => expect(result).toMeetBudget(broken))).toContain(message)
  })

  test.each([
    [{ totals: {} }, 'sets no limit'],
    [{ totals: { tokPerSecond: { min: 1 } } }, 'Did you mean "tokPerSec"'],
    [{ goodput: { min: 0.5, limits: {} } }, 'give at least one limit'],
    [{ totals: { energyJ: { max: 1e9 } } }, 'cannot be judged'],
  ])('%j never passes', async (budget, message) => {
    expect(await failure(() => expect(result).toMeetBudget(budget))).toContain(message)
  })

  test('a total does not pass on the calls that happened to succeed', async () => {
    const failing = resultOf([...calls, { error: 'boom' }])
    expect(await failure(() => expect(failing).toMeetBudget({ totals: { tokPerSec: { min: 0.01 } } }))).toContain(
      '1 failed',
    )
  })
})

test('results that were measured apart are compared, and labelled as unpaired', () => {
  const random = seeded(1)
  const measured = (runs, tokPerSec) => resultOf(times(runs, () => ({ tokPerSec: tokPerSec * (1 + 0.02 * random()) })))
  const [same, slower] = [50, 40].map((rate) =>
    compareUnpaired([measured(30, 50), measured(40, rate)], { tolerance: 0.05 }),
  )
  expect([same.verdict, slower.verdict]).toEqual(['unchanged', 'regressed'])
  expect(same.notices).toEqual([{ code: 'unpaired', message: expect.stringContaining('the first 30 are judged') }])
})
