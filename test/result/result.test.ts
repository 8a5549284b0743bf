import { describe, expect, test } from 'vitest'
import {
  codesOf,
  event,
  exchangeOf,
  ollamaCall,
  PATHS,
  resultOf,
  resultOfExchanges,
  times,
} from '../support/results.ts'

test('ITL percentiles come from the pooled raw gaps', () => {
  const { stats } = resultOf([{ gaps: times(50, 2) }, { gaps: [...times(48, 2), 500, 500] }])
  expect(stats.itlMs).toMatchObject({ n: 100, median: 2, p99: 500, mean: 11.96 })
})

test('a rate limiter that splits the run is named, with both groups and the run', () => {
  const result = resultOf(times(100, (i) => ({ promptMs: (i < 30 ? 120 : 2120) + (i % 5) - 2, tokPerSec: 487.5 })))
  expect(result.stats.latencyMs.median).toBeGreaterThan(result.stats.latencyMs.mean)
  expect(result.warnings).toEqual([
    {
      code: 'two-regimes',
      message: expect.stringMatching(
        /30 calls near 200 ms and 70 calls near 2.20 s. It changed at run 31. The mean describes no call/,
      ),
    },
  ])
})

test('failed calls are counted, and enter no statistic', () => {
  const result = resultOf([{}, { error: 'boom' }, {}, {}])
  expect(result).toMatchObject({
    errorRate: 0.25,
    errors: [{ run: 2, kind: 'http', status: 500 }],
    stats: { tokPerSec: { n: 3 } },
  })
})

test('a result is plain JSON', () => {
  const result = resultOf([{}, { error: 'boom' }])
  expect(JSON.parse(JSON.stringify(result))).toStrictEqual(result)
})

test("tok/s takes one source: a call that the server did not time has none, and not the client's", () => {
  const untimed = ollamaCall()
  untimed.reads.at(-1)[1] = '{"done":true,"eval_count":40}\n'
  const { samples, conditions } = resultOfExchanges([ollamaCall(), untimed])
  expect([conditions.timedBy.tokPerSec, samples[1].tokPerSec, samples[1].clientTokPerSec]).toEqual(['server', null, 50])
})

test('in cold-then-warm the samples hold every run, and the statistics the warm ones', () => {
  const result = resultOf([{ loadMs: 900 }, ...times(4, { loadMs: 5 })], {
    setup: { mode: 'cold-then-warm' },
    each: (i) => ({ listed: i > 0 }),
  })
  expect(result.samples.map(({ cold }) => cold)).toEqual([true, false, false, false, false])
  expect([result.stats.ttftMs.n, result.stats.ttftMs.max, codesOf(result)]).toEqual([4, 105, []])
})

test('the prompt rate is null when the cache was allowed and its hits are not counted', () => {
  expect(resultOf([{}], { setup: { promptCache: 'allow' } }).stats.promptTokPerSec).toBeNull()
})

test('total throughput covers all streams, beside the rate of each', () => {
  const { totals, stats } = resultOf(times(4, { promptMs: 220, exchange: { startMs: 7 } }), {
    setup: { concurrency: 4 },
  })
  expect([stats.tokPerSec.median, totals.tokPerSec, totals.callsPerSec]).toEqual([50, 160, 4])
})

test('a fake at another speed has no client times', () => {
  const { samples, totals, conditions } = resultOf([{ exchange: { fake: 'scaled' } }])
  expect(samples[0]).toMatchObject({
    clientTtftMs: null,
    latencyMs: null,
    wallMs: null,
    gapsMs: [],
    ttftMs: 100,
    tokPerSec: 50,
  })
  expect([totals.tokPerSec, conditions.source]).toEqual([null, 'fake'])
})

describe('warnings', () => {
  const five = (call = {}) => times(5, call)
  const listed = (value) => () => ({ listed: value })

  test.each([
    [[], five(), {}],
    [['few-samples'], [{}], {}],
    [['short-output'], five({ tokens: 31 }), {}],
    [['reloaded'], [...five({ loadMs: 5 }), { loadMs: 900 }], { each: listed(true) }],
    [['reloaded'], five({ loadMs: 900 }), { each: listed(false) }],
    [[], five({ loadMs: 130 }), { each: listed(true) }],
    [['not-cold'], five({ loadMs: 130 }), { each: listed(false), setup: { mode: 'cold', warmLoadMs: 120 } }],
    [[], five({ loadMs: 900 }), { each: listed(false), setup: { mode: 'cold', warmLoadMs: 120 } }],
    [['queued'], [...five(), { waitMs: 270 }], {}],
    [[], five({ waitMs: 270 }), { setup: { concurrency: 2 } }],
    [['partial-offload'], five(), { setup: { gpuShare: 0.6 } }],
    [[], five(), { setup: { gpuShare: 0 } }],
    [['context-limited'], five(), { setup: { contextLength: 2048, askedContextLength: 8192 } }],
    [['context-limited'], five(), { setup: { contextLength: 50 } }],
    [['client-busy'], five({ exchange: { lagMs: 40 } }), {}],
    [[], [...five(), { exchange: { lagMs: 40 } }], {}],
  ])('%j (case %#)', (codes, calls, options) => expect(codesOf(resultOf(calls, options))).toEqual(codes))

  test("a remote server's constant round trip is not a queue", () => {
    const call = (atMs) =>
      exchangeOf(PATHS.llamacpp, [
        ...times(39, (i) => [atMs + 20 * i, event({ choices: [{ delta: { content: 'a' } }] })]),
        [
          atMs + 800,
          event({
            choices: [{ delta: { content: 'b' }, finish_reason: 'stop' }],
            timings: { prompt_n: 9, prompt_ms: 50, predicted_n: 40, predicted_ms: 800 },
          }),
        ],
      ])
    const remote = { setup: { loopback: false } }
    expect(codesOf(resultOfExchanges(five(call(300)), remote))).toEqual([])
    expect(codesOf(resultOfExchanges([...five(call(300)), call(700)], remote))).toEqual(['queued'])
  })
})
