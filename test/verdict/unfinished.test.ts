// What is known to be slow counts, though it is in no statistic.

import { setTimeout } from 'node:timers/promises'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { observe, resultFrom, select } from '../../src/index.ts'
import { decode } from '../../src/protocol/decode.ts'
import { appResult, botCalls, mockModels, PRICES } from '../support/apps.ts'
import { fuzzing } from '../support/fuzz.ts'
import {
  codesOf,
  comparisonFrom,
  event,
  exchangeOf,
  failure,
  ollamaCall,
  oneLine,
  PATHS,
  resultOf,
  resultOfExchanges,
  times,
} from '../support/results.ts'
import { handled } from '../support/servers.ts'

const ROLE = event({ choices: [{ delta: { role: 'assistant' } }] })
const TOKEN = event({ choices: [{ delta: { content: 'a' } }] })
const THREE_TOKENS = [10, 20, 30].map((atMs) => [atMs, TOKEN])

const passes = (assertion) =>
  failure(assertion).then(
    () => false,
    () => true,
  )

describe('an app that hangs up', () => {
  const hangUp = (reads, endMs, more = {}) => exchangeOf(PATHS.openai, reads, { endMs, abandoned: true, ...more })

  test.each([
    ['on a stall', hangUp(THREE_TOKENS, 500), 'timeout'],
    ['on a role frame alone', hangUp([[10, ROLE]], 300), 'timeout'],
    [
      'on pings alone',
      hangUp(
        times(30, (i) => [10 * i, ': ping\n\n']),
        300,
      ),
      'timeout',
    ],
    ['on pings after its output', hangUp([...THREE_TOKENS, [495, ': ping\n\n']], 500), 'timeout'],
    ['on headers alone', hangUp([], 300, { headMs: 10 }), 'timeout'],
    ['as soon as it has enough', hangUp(THREE_TOKENS, 31), undefined],
    ['as soon as it has the headers', hangUp([], 901, { headMs: 900 }), undefined],
    [
      'between the tokens of a slow model',
      hangUp(
        [
          [400, TOKEN],
          [800, TOKEN],
        ],
        1100,
      ),
      undefined,
    ],
    ['late, since its own thread was busy', hangUp(THREE_TOKENS, 500, { lagMs: 460 }), undefined],
  ])('%s', (_when, exchange, kind) => {
    expect(decode(exchange).failure?.kind).toBe(kind)
  })

  test('has the silence before that as a gap, once it is the longest', () => {
    const gapsOf = (endMs) => resultOfExchanges([hangUp(THREE_TOKENS, endMs)]).samples[0].gapsMs
    expect([gapsOf(35), gapsOf(120)]).toEqual([
      [10, 10],
      [10, 10, 90],
    ])
  })

  test.each([[TOKEN.repeat(3)], [ROLE]])(
    'at its deadline fails the budgets on errors, gaps and goodput (%#)',
    async (frames) => {
      const { open } = await mockModels((_request, response) => handled(response.write(frames)))
      async function app() {
        const deadline = new AbortController()
        const reader = (await open('m', '', { stream: true }, { signal: deadline.signal })).body.getReader()
        await reader.read()
        await setTimeout(600)
        deadline.abort()
      }
      const result = await observe(app, { runs: 3, warmup: 0, concurrency: 3 })
      expect(result.errors.map(({ kind }) => kind)).toEqual(times(3, 'timeout'))
      expect(result).not.toHaveErrorRateBelow('1%')
      expect(await passes(() => expect(result).toHaveP99ItlBelow('1min'))).toBe(false)
      expect(result).not.toHaveGoodputAbove('1%', { ttftMs: { max: '1min' } })
    },
  )
})

const QUICK = { promptMs: 50, tokens: 5, tokPerSec: 100 }

/** The same call, cut off at `atMs`: it keeps what had come by then, but never ends. */
function timeOut(exchange, atMs) {
  const reads = exchange.reads.slice(0, -1).filter(([readMs]) => readMs <= atMs)
  return {
    ...exchange,
    reads,
    endMs: atMs,
    failure: { kind: 'timeout', message: `The answer did not end within ${atMs} ms.` },
  }
}

describe('a tolerated failure', () => {
  const tolerant = (bad, more = {}) =>
    resultOfExchanges([...times(36, ollamaCall(QUICK)), ...times(4, bad)], { labels: { maxErrorRate: 0.1 }, ...more })
  const SILENT = timeOut(ollamaCall({ promptMs: 900 }), 400)
  const STALLED = timeOut(ollamaCall(QUICK), 4000)

  test.each([
    [SILENT, { latencyMs: { p95: { max: 200 } } }, false],
    [SILENT, { latencyMs: { max: { max: 200 } } }, false],
    [SILENT, { latencyMs: { mean: { max: 100 } } }, false],
    [SILENT, { wallMs: { p95: { max: 200 } } }, false],
    [SILENT, { ttftMs: { p95: { max: 200 } } }, false],
    [SILENT, { latencyMs: { p90: { max: 200 } } }, true],
    [SILENT, { latencyMs: { max: { max: 500 } } }, true],
    [STALLED, { ttftMs: { max: { max: 60 } } }, true],
    [STALLED, { itlMs: { p99: { max: 100 } } }, false],
    [STALLED, { tokPerSec: { p5: { min: 50 } } }, false],
    [
      exchangeOf(PATHS.ollama, [[60_000, 'Gateway Timeout']], { status: 504 }),
      { latencyMs: { p95: { max: 200 } } },
      false,
    ],
    [ollamaCall({ error: 'busy' }), { latencyMs: { max: { max: 200 } } }, true],
  ])('%# counts where it is known to be past the limit', async (bad, budget, expected) => {
    expect(await passes(() => expect(tolerant(bad)).toMeetBudget(budget))).toBe(expected)
  })

  test('is named, also in a result that was saved before it was kept', async () => {
    const { unfinished, ...saved } = tolerant(SILENT)
    for (const result of [tolerant(SILENT), resultFrom(saved)])
      expect(oneLine(await failure(() => expect(result).toHaveP95LatencyBelow(200)))).toContain(
        'p95 latency is 400 ms or worse (counting 4 calls that did not finish), and must be below 200 ms',
      )
  })

  test('that timed out leaves the mean cost unknown, and the median known', async () => {
    const result = tolerant(SILENT, { price: { input: 1, output: 1 } })
    expect(await failure(() => expect(result).not.toHaveCostPerCallBelow(1))).toContain(
      '4 calls timed out at an unknown cost',
    )
    expect(result).toMeetBudget({ costUsd: { median: { max: 1 } } })
  })

  test('that timed out leaves the total cost unknown', () => {
    const result = tolerant(SILENT, { price: { input: 1, output: 1 } })
    expect(() => expect(result).toMeetBudget({ totals: { costUsd: { max: 1 } } })).toThrow(
      'total cost cannot be judged',
    )
  })

  test("counts for an app's runs, and for a step of it", async () => {
    const late = { exchange: { reads: [], endMs: 5000, failure: { kind: 'timeout', message: 'Late.' } } }
    const broken = {
      calls: botCalls({ answer: late }),
      endMs: null,
      firstByteMs: null,
      brokeMs: 5130,
      error: { kind: 'stream', message: 'It broke.' },
    }
    const result = appResult([...times(18, { calls: botCalls() }), broken, broken], {
      prices: PRICES,
      labels: { maxErrorRate: 0.1 },
    })
    expect(result).toMeetBudget({ runMs: { p90: { max: '2s' } } })
    expect(result).not.toHaveP95RunTimeBelow('2s')
    expect(result).not.toHaveP95FirstByteBelow('2s')
    expect(select(result, { step: 'answer' })).not.toHaveP95LatencyBelow('2s')
    expect(await failure(() => expect(result).toHaveCostPerRunBelow(1))).toContain('2 runs timed out')
  })

  test.each([
    [0, 4, 'inconclusive'],
    [0, 8, 'regressed'],
    [4, 4, 'unchanged'],
    [4, 0, 'unchanged'],
  ])('in a comparison: %i timeouts of the base and %i of the head are %s', (ofBase, ofHead, verdict) => {
    const side = (from, n) => times(40, (i) => (i >= from && i < from + n ? { exchange: SILENT } : QUICK))
    const comparison = comparisonFrom(side(0, ofBase), side(20, ofHead), { labels: { maxErrorRate: 0.2 } })
    expect([comparison.verdict, comparison.explanation?.includes('timed out') ?? false]).toEqual([
      verdict,
      ofHead > ofBase,
    ])
  })
})

test('runs that call no model are counted aloud', async () => {
  const result = appResult(times(100, (i) => ({ calls: i < 3 ? botCalls() : [] })))
  expect(await failure(() => expect(result).toHaveNoWarnings('idle-runs'))).toContain(
    'Only 3 of the 100 runs called a model',
  )
  expect(codesOf(result)).toContain('few-samples')
  expect(select(result, { step: 'answer' })).toHaveNoWarnings('idle-runs')
})

test('a cold load counts its failures among all the calls', async () => {
  const calls = [{ loadMs: 900 }, ...times(18, {}), { error: 'boom' }]
  const of = (maxErrorRate) => resultOf(calls, { setup: { mode: 'cold-then-warm' }, labels: { maxErrorRate } })
  expect(await failure(() => expect(of(0)).toHaveColdLoadBelow('1s'))).toContain('of 20 calls, 1 failed')
  expect(of(0.05)).toHaveColdLoadBelow('1s')
})

describe('making one call worse never turns a failure into a pass', () => {
  const ms = fc.integer({ min: 1, max: 400 })
  const call = fc.record({
    promptMs: ms,
    tokens: fc.integer({ min: 2, max: 6 }),
    tokPerSec: fc.integer({ min: 10, max: 200 }),
    promptTokens: ms,
  })
  const calls = fc.array(
    fc.record({ call, timeoutMs: fc.option(ms, { freq: 2, nil: undefined }).map((at) => (at % 4 ? undefined : at)) }),
    { minLength: 4, maxLength: 12 },
  )
  const exchangeFor = ({ call, timeoutMs }) => (timeoutMs ? timeOut(ollamaCall(call), timeoutMs) : ollamaCall(call))
  const build = (exchanges) =>
    resultOfExchanges(exchanges, { labels: { maxErrorRate: 1 }, price: { input: 1e6, output: 1e6 } })

  const WORSENINGS = {
    delay: (one, by) => {
      const { reads, endMs, ...rest } = exchangeFor(one)
      return { ...rest, reads: reads.map(([atMs, text]) => [atMs + by, text]), endMs: endMs + by }
    },
    timeOut: (one, by) => timeOut(exchangeFor(one), exchangeFor(one).endMs + by),
    silence: (one, by) => ({ ...timeOut(exchangeFor(one), exchangeFor(one).endMs + by), reads: [] }),
    cost: (one, by) => exchangeFor({ ...one, call: { ...one.call, promptTokens: one.call.promptTokens + by } }),
  }

  /** Whatever passes afterwards must have passed before. */
  async function expectNoTurn(given, worse, judges) {
    const [before, after] = [given.map(exchangeFor), given.map(exchangeFor).with(0, worse)].map(build)
    for (const judge of judges) if (await passes(() => judge(after))) judge(before)
  }

  test('of a maximum on TTFT, latency or cost', async () => {
    const stat = fc.constantFrom('min', 'median', 'mean', 'p90', 'p95', 'max')
    const property = fc.asyncProperty(
      calls,
      fc.constantFrom(...Object.values(WORSENINGS)),
      ms,
      stat,
      (given, worsen, by, stat) => {
        const { stats } = build(given.map(exchangeFor))
        const judges = ['ttftMs', 'latencyMs', 'costUsd'].flatMap((metric) =>
          [by, 0.999 * (stats[metric]?.[stat] ?? 1)].map(
            (max) => (result) => expect(result).toMeetBudget({ [metric]: { [stat]: { max } } }),
          ),
        )
        return expectNoTurn(given, worsen(given[0], by), judges)
      },
    )
    await fc.assert(property, fuzzing(150))
  })

  test('of the error rate or goodput, when it fails', async () => {
    const property = fc.asyncProperty(
      calls,
      fc.double({ min: 0.01, max: 0.99, noNaN: true }),
      ms,
      (given, share, max) =>
        expectNoTurn(given, ollamaCall({ error: 'boom' }), [
          (result) => expect(result).toHaveErrorRateBelow(share),
          (result) => expect(result).toHaveGoodputAbove(share, { ttftMs: { max } }),
        ]),
    )
    await fc.assert(property, fuzzing(150))
  })
})
