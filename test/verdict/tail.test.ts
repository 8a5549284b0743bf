import { describe, expect, test } from 'vitest'
import { normal, seeded } from '../../src/support/random.ts'
import { decide } from '../../src/verdict/comparisons/decide.ts'
import { comparisonFrom, failure, oneLine, times } from '../support/results.ts'

/** Pairs around `level`, each call off by `noise`, in which the head's i-th is also `factor(i)` times as much. */
function pairs(n, factor, { noise = 0.02, level = 52, seed = 1 } = {}) {
  const random = seeded(seed)
  const call = () => level * Math.exp(noise * normal(random))
  return times(n, (i) => [call(), call() * factor(i)])
}

const every =
  (nth, factor, others = 1) =>
  (i) =>
    i % nth === 0 ? factor : others
const look = (list, { metric = 'latencyMs', last = true } = {}) => decide(new Map([[metric, list]]), 0.05, last)

test.each([
  ['a quarter of the calls 2.5 times slower', 'regressed', pairs(100, every(4, 2.5))],
  ['the same on a noisy machine', 'regressed', pairs(100, every(4, 2.5), { noise: 0.15 })],
  ['the same while the others are quicker', 'regressed', pairs(100, every(4, 2.5, 0.7))],
  ['a fifth of the calls 30% slower', 'regressed', pairs(100, every(5, 1.3), { level: 500 })],
  ['too few slow calls to be sure', 'inconclusive', pairs(24, every(4, 2.5))],
  ['too few, while the others are quicker', 'inconclusive', pairs(36, every(6, 2.5, 0.7))],
  ['slow calls that lose a few milliseconds', 'unchanged', pairs(100, every(4, 2.5), { level: 12 })],
  ['a fifth of the calls 10% slower', 'unchanged', pairs(100, every(5, 1.1), { level: 500 })],
  ['a slow tail on the base', 'unchanged', pairs(100, every(5, 0.4))],
])('%s: %s', (_kind, verdict, list) => expect(look(list).verdict).toBe(verdict))

test('the tail of a rate is its low end', () => {
  const verdictAt = (factor) => look(pairs(100, every(5, factor)), { metric: 'tokPerSec' }).verdict
  expect([verdictAt(0.4), verdictAt(2.5)]).toEqual(['regressed', 'unchanged'])
})

test.each([1.04, 1.12])('a change of all calls by %f is no tail, however noisy', (factor) => {
  const tails = times(20, (seed) => {
    const list = pairs(300, () => factor, { noise: 0.6, level: 500, seed })
    return look(list).metrics.latencyMs.tail
  })
  expect(tails.filter((tail) => tail?.significant)).toEqual([])
  expect(tails.filter(Boolean).length).toBeLessThanOrEqual(1)
})

test.each([
  ['no slow call', true, pairs(30, () => 1)],
  ['one slow call', false, pairs(30, every(30, 2))],
  ['one slow call in many', true, pairs(100, every(100, 2))],
  ['three slow calls in many', false, pairs(150, every(50, 2))],
  ['slow calls on both sides, among which a tail could hide', false, pairs(30, (i) => [2, 0.3, 2, 0.3][i] ?? 1)],
  ['a quicker head in few pairs', false, pairs(15, () => 0.5)],
  ['a quicker head', true, pairs(30, () => 0.5)],
])('with %s, an early look settles: %s', (_kind, settled, list) => {
  const decision = look(list, { last: false })
  expect([decision.verdict === 'inconclusive', decision.settled]).toEqual([false, settled])
})

describe('the matchers', () => {
  const withTail = (n) =>
    comparisonFrom(
      times(n, { promptMs: 52 }),
      times(n, (i) => ({ promptMs: i % 4 === 0 ? 130 : 52 })),
    )

  test('fail a slower tail in plain words', async () => {
    const message = oneLine(await failure(() => expect(withTail(60)).toHaveNoRegression()))
    expect(message).toContain(
      '✗ TTFT regressed, with a slower tail: the head was much worse in 15 of 60 pairs (typically 52 ms → 130 ms), the base in 0. Typical call: 52 ms → 52 ms, +0.0%',
    )
    expect(message).toContain(
      "regressed after 60 pairs in random order: in the tail, some of the head's calls are much worse (TTFT)",
    )
  })

  test('leave a likely one open, and say what would decide', async () => {
    const comparison = withTail(28)
    expect(comparison).toHaveNoRegression()
    const message = oneLine(await failure(() => expect(comparison).toHaveNoRegression({ inconclusive: 'fail' })))
    expect(message).toMatch(
      /TTFT is inconclusive, and may have a slower tail: .* 7 of 28 pairs .* about 50 pairs would/,
    )
    expect(message).toContain('are much worse (TTFT), which may be chance')
    expect(withTail(50).verdict).toBe('regressed')
  })
})
