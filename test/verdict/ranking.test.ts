import { expect, test } from 'vitest'
import { buildRanking, rankEarly } from '../../src/verdict/comparisons/ranking.ts'
import { resultOf, times } from '../support/results.ts'

const RULE = { names: ['slow', 'quick'], tolerance: 0.05 }
const at = (tokPerSec) => resultOf(times(15, { tokPerSec }))

test('a ranking goes on while a variant could still get back within maxErrorRate', () => {
  const bestAfterOneFailure = (maxErrorRate) => {
    const quick = resultOf([{ error: 'boom' }, ...times(14, { tokPerSec: 50 })], { labels: { maxErrorRate } })
    return rankEarly(RULE, [at(25), quick])?.best
  }
  expect([0, 0.05].map(bestAfterOneFailure)).toEqual([['slow'], undefined])
})

test('a variant is best overall only if every value was measured', () => {
  const bestOf = (values) => buildRanking({ ...RULE, option: 'contextLength', values }, [at(25), at(50)]).best
  expect([bestOf([2048]), bestOf([2048, 8192])]).toEqual([['quick'], []])
})
