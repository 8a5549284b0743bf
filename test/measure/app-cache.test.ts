import { describe, expect, test } from 'vitest'
import { compare, observe, select } from '../../src/index.ts'
import { regressionFindings } from '../../src/matchers/regression.ts'
import { readBudget } from '../../src/verdict/budgets/budget.ts'
import { judgeLimit } from '../../src/verdict/budgets/judge.ts'
import { mockModels } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { codesOf, times } from '../support/results.ts'

const judge = (result, budget) => judgeLimit(result, readBudget(budget, 'test')[0])
const listHits = ({ runs }) => runs.flatMap(({ run, cached }) => (cached ? run : []))

/** An app that searches in every run, and asks the model once for each question. */
function cachingApp({ chat, embed }) {
  const answers = new Map()
  return async (question = 'Hi') => {
    await embed(question)
    if (!answers.has(question)) answers.set(question, await chat('big', 'Answer.', { user: question }))
    return answers.get(question)
  }
}

describe('an app that caches its answers', () => {
  test('meets no budget on its runs, live or in a replay', async () => {
    const models = await mockModels()
    const options = { recording: unusedPath(), keepText: true }
    for (const source of ['record', 'replay']) {
      const result = await observe(cachingApp(models), { ...options, source })
      expect([listHits(result), result.stats.runMs]).toEqual([[1, 2, 3, 4, 5], null])
      expect(codesOf(result)).toContain('app-cached')
      for (const budget of [{ runMs: { p95: { max: '1h' } } }, { calls: { max: { max: 1 } } }])
        expect(judge(result, budget)).toMatchObject({ unusable: true, detail: expect.stringContaining('appCache') })
      expect(judge(result, { goodput: { min: 0.5, limits: { runMs: { max: '1h' } } } }).state).toBe('fail')
      expect(select(result, { kind: 'embedding' }).stats.calls).toBeNull()
    }
  })

  test('is judged on the runs that missed', async () => {
    const result = await observe(cachingApp(await mockModels()), { inputs: ['a', 'b', 'c', 'd'], runs: 6 })
    expect([listHits(result), result.stats.calls]).toEqual([[4, 5, 6], expect.objectContaining({ n: 3, min: 2 })])
    expect(judge(result, { runMs: { p95: { max: '1h' } } }).state).toBe('pass')
  })

  test('is found when its warm-ups run at once', async () => {
    expect(listHits(await observe(cachingApp(await mockModels()), { concurrency: 3, runs: 3 }))).toEqual([1, 2, 3])
  })

  test("keeps its hits with appCache: 'allow'", async () => {
    const models = await mockModels()
    let answer
    for (const app of [cachingApp(models), () => (answer ??= models.chat('big', 'Answer.'))]) {
      const result = await observe(app, { appCache: 'allow' })
      expect([result.stats.runMs.n, codesOf(result).includes('app-cached')]).toEqual([5, false])
    }
  })

  test('is compared only on the pairs that missed', async () => {
    const models = await mockModels()
    const run = (more) =>
      compare({ base: cachingApp(models), head: cachingApp(models), maxPairs: 20, metrics: ['calls'], ...more })
    const [hidden, varied, allowed] = [
      await run({ metrics: undefined }),
      await run({ inputs: times(13, String) }),
      await run({ appCache: 'allow' }),
    ]
    expect(hidden.verdict).toBe('inconclusive')
    expect(regressionFindings(hidden, 'pass')[0]).toMatchObject({
      unusable: true,
      detail: expect.stringContaining('cache'),
    })
    expect([varied, allowed].map(({ metrics }) => metrics.calls.pairs)).toEqual([12, 20])
    for (const judged of [varied, allowed]) expect(regressionFindings(judged, 'pass')[0].state).toBe('pass')
  })
})

test.each([
  [
    'an agent with an extra round',
    ({ chat }, nth) => [chat('big', `Round 1 of ${nth}`), nth === 0 && chat('big', 'Round 2 of 0')],
  ],
  ['a one-time set-up call', ({ chat }, nth) => [nth === 0 && chat('small', 'Plan.'), chat('big', 'Answer.')]],
  ['a judge of every third run', ({ chat }, nth) => [chat('big', 'Answer.'), nth % 3 === 0 && chat('small', 'Judge.')]],
  [
    'a route that fails after its warm-up',
    ({ chat, embed }, nth) => [
      nth === 0 ? chat('big', 'Answer.') : embed().then(() => new Response('', { status: 500 })),
    ],
  ],
])('%s is no cache', async (_, listCalls) => {
  const models = await mockModels()
  let nth = 0
  const result = await observe(async () => (await Promise.all(listCalls(models, nth++)))[0])
  expect([listHits(result), codesOf(result).includes('app-cached')]).toEqual([[], false])
})
