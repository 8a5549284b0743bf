import { describe, expect, test } from 'vitest'
import { judgeAgainstHistory } from '../../src/verdict/baselines/baseline.ts'
import { chooseUsualMetrics, summariseRun } from '../../src/verdict/baselines/baseline-figures.ts'
import { findCause } from '../../src/verdict/budgets/causes.ts'
import { describePlace } from '../../src/verdict/budgets/places.ts'
import { calibration } from '../../src/verdict/comparisons/calibrate.ts'
import { appResult, botCalls, raceOf } from '../support/apps.ts'
import { codesOf, resultOf, times } from '../support/results.ts'
import { streamed } from '../support/streams.ts'

const LOCAL = { url: 'http://127.0.0.1:11434', server: 'Ollama' }

/** Calls of 900 ms, unless their phases say otherwise. Each is its CPU time, or `{ cpuMs, ...phases }`. */
function measured(given, setup = {}) {
  const calls = given.map((call) => (typeof call === 'number' ? { cpuMs: call } : call))
  const each = (i) => ({ readings: { serverCpuMs: calls[i].cpuMs ?? null } })
  return resultOf(calls, { each, setup: { ...LOCAL, ...setup } })
}

const overlapping = (cpusMs, setup) =>
  appResult(
    cpusMs.map((serverCpuMs) => ({ calls: botCalls(), serverCpuMs })),
    { setup },
  )

describe("a baseline's CPU time", () => {
  const keep = (result) => summariseRun(result, chooseUsualMetrics(result, []), [])

  test.each([
    ['the least of like calls', [500, 420, 400, 700, 450], 400],
    ['not that of a short answer', [500, 420, { cpuMs: 380, tokens: 37 }, 700, 450], 420],
    ['not that of a short prompt', [500, 420, { cpuMs: 90, promptTokens: 5 }, 700, 450], 420],
    ['the median of unlike calls', [10, 20, 30, 40, 50].map((tokens) => ({ tokens, cpuMs: 10 * tokens })), 300],
    [
      'the median where nothing is counted',
      [500, 400, 600].map((cpuMs) => ({ cpuMs, final: { prompt_eval_count: undefined } })),
      500,
    ],
  ])('is %s', (_what, calls, kept) => expect(keep(measured(calls)).values.serverCpuMs).toBe(kept))

  test("is the least of an app's runs", () => expect(keep(overlapping([700, 600, 900])).values.serverCpuMs).toBe(600))

  test('fails more work, passes a busy spell, and says when no time is judged beside it', () => {
    const history = [400, 404, 398, 402, 401].map((ms) => keep(measured(times(5, ms))))
    const rule = { tolerance: 0.05, inconclusive: 'pass' }
    const judge = (calls, metrics) => judgeAgainstHistory(keep(measured(calls)), history, metrics, rule)
    expect(judge(times(5, 480), ['serverCpuMs', 'latencyMs']).map(({ state }) => state)).toEqual(['fail', 'pass'])
    expect(judge([600, 620, 405, 590, 610], ['serverCpuMs'])).toMatchObject([
      { state: 'pass' },
      { state: 'notice', text: expect.stringContaining('work and not latency') },
    ])
  })

  test('is judged on a machine that is much busier than before', () => {
    const history = times(5, keep(measured(times(5, 400), { machineWait: 0.04, otherLoad: 0.02 })))
    const busy = keep(measured(times(5, 480), { machineWait: 0.95, otherLoad: 0.75 }))
    const [{ state }] = judgeAgainstHistory(busy, history, ['serverCpuMs'], { tolerance: 0.05, inconclusive: 'pass' })
    expect(state).toBe('fail')
  })
})

test.each([
  ['one busy thread', measured([880, 900, 950]), undefined],
  ['answers of unlike lengths', measured([10, 40, 200].map((tokens) => ({ tokens, cpuMs: 20 * tokens }))), undefined],
  ['several busy threads', measured(times(3, 3600)), 'kept 4.1 cores busy'],
  ['threads that spin now and then', measured([100, 110, 1200]), 'very different CPU times'],
  ['a GPU', measured(times(3, 900), { gpuShare: 1 }), 'on a GPU'],
  ['a GPU, under calls that all overlap', overlapping([700, 600, 900], { gpuShare: 1 }), 'on a GPU'],
  ['a GPU whose CPU time nobody asked for', measured(times(3, {}), { gpuShare: 1 }), undefined],
])('unsteady-cpu, for %s', (_what, { warnings }, words) => {
  expect(warnings.find(({ code }) => code === 'unsteady-cpu')?.message).toEqual(words && expect.stringContaining(words))
})

/** The clock swings by a factor of two, and the CPU time hardly at all. */
function noisyRace(cpuMs, setup) {
  const side = (turn) =>
    times(20, (i) => {
      const slow = i % 2 === turn ? 1.5 + i / 20 : 1
      return { tokPerSec: 50 / slow, promptMs: 100 * slow, cpuMs: cpuMs && cpuMs + (i % 3) + turn }
    })
  return raceOf(measured(side(0), setup), measured(side(1), setup))
}

test.each([
  ['a local daemon', noisyRace(), true],
  ['one whose CPU time is judged already', noisyRace(800), false],
  ['one whose process was not found', noisyRace(undefined, { cpuLack: 'it is hidden.' }), false],
  ['one on a GPU', noisyRace(undefined, { gpuShare: 1 }), false],
  ['a server elsewhere', noisyRace(undefined, { url: 'http://gpu.example' }), false],
  ['one whose name only begins like a local one', noisyRace(undefined, { url: 'http://localhost.example' }), false],
])('an inconclusive verdict suggests CPU time, or not, for %s', (_what, { verdict, notices }, suggests) => {
  expect([verdict, notices.some(({ code }) => code === 'try-server-cpu')]).toEqual(['inconclusive', suggests])
})

test('calibration finds CPU time the sharpest, unless it is not the work of the calls', () => {
  const [steady, spinning] = [noisyRace(800), noisyRace(8000)]
  expect(calibration(steady, [60_000]).sharpest).toBe('serverCpuMs')
  expect(codesOf(spinning)).toContain('unsteady-cpu')
  expect(calibration(spinning, [60_000]).sharpest).toMatch(/^(tokPerSec|ttftMs|latencyMs)$/)
})

test.each([
  ['no-server-cpu', 'serverCpuMs', measured(times(5, {}), { cpuLack: 'it is hidden.' })],
  ['no-server-cpu', 'runServerCpuMs', overlapping(times(5, undefined), { cpuLack: 'it is hidden.' })],
  ['unstreamed-tokens', 'tokPerSec', streamed('openai', times(40, 'ab'), { tokens: 900 })],
  ['buffered-stream', 'tokPerSec', streamed('openai', times(3, 'word '.repeat(16)), { tokens: 48 })],
])('%s is named as the cause of a missing %s', (code, metric, result) => {
  expect(findCause(result, [{ state: 'fail', unusable: true, metric }])?.code).toBe(code)
})

test("a run's CPU time is not blamed on the app's own time", () => {
  const result = overlapping([700, 600, 900])
  expect(describePlace(result, 'runServerCpuMs', 'median', 700)).toBeUndefined()
})
