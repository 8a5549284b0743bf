// The edges of the timing rules in docs/reference/method.md, each from both sides.

import { expect, test } from 'vitest'
import { measure } from '../../src/index.ts'
import { didLoadModel } from '../../src/result/build/cold.ts'
import { event, exchangeOf, finalOf, PATHS, resultOf, resultOfExchanges, times } from '../support/results.ts'

const sampleOf = (call) => resultOf([call]).samples[0]

test.each([
  ['spans 1 ms', { gaps: [1] }, true],
  ['spans more', { gaps: [1.1] }, false],
  ['has gaps under 0.05 ms', { gaps: times(100, 0.04), promptMs: 1 }, true],
  ['has longer ones', { gaps: times(100, 0.06), promptMs: 1 }, false],
  ['has gaps under 0.5 ms after a wait of 50 times its span', { gaps: times(10, 0.4), promptMs: 201 }, true],
  ['has them after a shorter wait', { gaps: times(10, 0.4), promptMs: 199 }, false],
  ['has longer ones after such a wait', { gaps: times(10, 0.51), promptMs: 9000 }, false],
])('output that %s is a burst: %3$s', (_kind, call, isBurst) => {
  const { gapsMs, clientTokPerSec } = sampleOf({ ...call, tokens: call.gaps.length + 1 })
  expect([gapsMs.length === 0, clientTokPerSec === null]).toEqual([isBurst, isBurst])
})

test('reasoning that was streamed is in the client rate', () => {
  const delta = (content) => event({ choices: [{ delta: content }] })
  const usage = { prompt_tokens: 1, completion_tokens: 3, completion_tokens_details: { reasoning_tokens: 1 } }
  const reads = [
    [100, delta({ reasoning: 'a' })],
    [400, delta({ content: 'b' })],
    [500, delta({ content: 'c' }) + event({ choices: [], usage }) + event('[DONE]')],
  ]
  expect(resultOfExchanges([exchangeOf(PATHS.openai, reads)]).samples[0].clientTokPerSec).toBe(5)
})

test("overhead is the client's TTFT less the server's, and needs both", () => {
  expect([
    sampleOf({ waitMs: 30, loadMs: 5 }).overheadMs,
    sampleOf({ exchange: { streamed: false } }).overheadMs,
  ]).toEqual([30, null])
  expect(sampleOf({ final: { prompt_eval_duration: undefined } }).overheadMs).toBeNull()
})

test('two tokens have a rate, and a final object whose one token is the stop has no TTFT', () => {
  expect(measure(finalOf({ tokens: 2 })).tokPerSec).toBe(50)
  const ttfts = ['stop', 'length'].map((done_reason) => measure({ ...finalOf({ tokens: 1 }), done_reason }).ttftMs)
  expect(ttfts).toEqual([null, 100])
})

test.each([
  [{ listed: false, loadMs: null }, null, true],
  [{ listed: null, loadMs: null }, 10, null],
  [{ listed: false, loadMs: 35 }, 10, false],
  [{ listed: false, loadMs: 36 }, 10, true],
  [{ listed: true, loadMs: 130 }, 10, false],
  [{ listed: true, loadMs: 131 }, 10, true],
  [{ listed: null, loadMs: 250 }, null, false],
  [{ listed: null, loadMs: 251 }, null, null],
])('%j against a warm load of %s paid a load: %s', (signs, warmMs, paid) =>
  expect(didLoadModel(signs, warmMs)).toBe(paid),
)

test('totals count the quiet spells only under open-loop load, and need every call', () => {
  const calls = [1000, 4120].map((startMs) => ({ exchange: { startMs } }))
  expect([null, 2].map((rate) => resultOf(calls, { setup: { rate } }).totals.tokPerSec)).toEqual(
    [80 / 1.76, 20].map((n) => expect.closeTo(n)),
  )
  expect(resultOf([{}, { exchange: { fake: 'scaled' } }]).totals.tokPerSec).toBeNull()
  const uncounted = resultOf([{}, { final: { prompt_eval_count: undefined } }], { price: { input: 1, output: 1 } })
  expect([uncounted.samples[1].costUsd, uncounted.totals.costUsd, uncounted.totals.energyJ]).toEqual([null, null, null])
})
