import { EventEmitter, once } from 'node:events'
import { expect, test } from 'vitest'
import { observe, select } from '../../src/index.ts'
import { describeRunFailure } from '../../src/result/build/run-result.ts'
import { valuesPerRun } from '../../src/result/metrics/per-run.ts'
import { readBudget } from '../../src/verdict/budgets/budget.ts'
import { judgeLimit } from '../../src/verdict/budgets/judge.ts'
import { mockModels } from '../support/apps.ts'

const judge = (result, budget) => judgeLimit(result, readBudget(budget, 'test')[0])

/** The first call of each run never answers. The app makes a second one, reads it, and then aborts the first. */
async function observeHedge({ second = ['m', 'Answer.'], stream = false, reason = undefined, ...options } = {}) {
  const server = new EventEmitter()
  const { chat } = await mockModels((_, __, nth) => nth % 2 && server.emit('stalled'))
  const app = async () => {
    const loser = new AbortController()
    const first = chat('m', 'Answer.', { stream }, { signal: loser.signal }).catch(() => {})
    await once(server, 'stalled')
    const answer = await chat(second[0], second[1], { stream })
    loser.abort(reason)
    await first
    return answer
  }
  return observe(app, { runs: 3, ...options })
}

test.each([false, true])('the loser of a hedged request is abandoned, with stream: %s', async (stream) => {
  const result = await observeHedge({ stream, prices: { m: { input: 1, output: 1 } } })
  expect([result.errors, result.runs.filter(describeRunFailure)]).toEqual([[], []])
  for (const { samples } of [result, select(result, { model: 'm' })])
    expect(samples[0]).toMatchObject({ finishReason: 'abandoned', superseded: true })
  expect(valuesPerRun(result, 'latencyMs')[0]).toBe(result.samples[1].latencyMs)
  for (const metric of ['runMs', 'latencyMs'])
    expect(judge(result, { [metric]: { p95: { max: '1h' } } }).state).toBe('pass')
  // The loser is a call, and is billed for an amount that nobody states.
  expect(result.stats.calls.min).toBe(2)
  expect(judge(result, { runCostUsd: { mean: { max: 1 } } }).unusable).toBe(true)
})

test('a hedge on another model is one step if the user says so', async () => {
  expect((await observeHedge({ second: ['other', 'Answer.'], steps: { answer: () => true } })).errors).toEqual([])
})

test.each([
  ['another prompt answered', { second: ['m', 'Classify.'] }],
  ['another model answered', { second: ['other', 'Answer.'] }],
  ['its deadline passed', { reason: new DOMException('Too slow.', 'TimeoutError') }],
])('an aborted call is a failure if %s', async (_, options) => {
  expect((await observeHedge(options)).errorRate).toBe(0.5)
})
