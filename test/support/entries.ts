// Made-up entries of each kind, for the reports.

import { regressionFindings } from '../../src/matchers/regression.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { normal, seeded } from '../../src/support/random.ts'
import { judgeLimit } from '../../src/verdict/budgets/judge.ts'
import { buildRanking } from '../../src/verdict/comparisons/ranking.ts'
import { appResult, botCalls, botResult, PRICES, raceOf } from './apps.ts'
import { comparisonFrom, resultOf, times } from './results.ts'

const random = seeded(1)
const about = (value, spread = 0.04) => value * Math.exp(spread * normal(random))

const setup = {
  model: 'demo',
  digest: 'a3de86cd1c13'.repeat(2),
  quantization: 'Q4_K_M',
  contextLength: 8192,
  gpuShare: 1,
  server: 'Ollama',
  serverVersion: '0.24.0',
  hardware: 'a made-up machine',
  temperature: 0,
  seed: 42,
  maxTokens: 128,
}

const throttled = resultOf(
  times(100, (i) => ({ promptMs: about(60), waitMs: i < 30 ? 2 : about(2000), tokPerSec: about(280) })),
  { setup: { ...setup, concurrency: 2 } },
)

const comparison = comparisonFrom(
  times(30, () => ({ promptTokens: 26, promptMs: about(45), tokPerSec: about(50) })),
  times(30, () => ({ promptTokens: 205, promptMs: about(360), tokPerSec: about(50) })),
  { setup },
)

const loads = [1, 2, 4, 8]
const swept = {
  formatVersion: 1,
  name: null,
  option: 'concurrency',
  values: loads,
  results: loads.map((concurrency) =>
    resultOf(
      times(16, (i) => ({
        promptMs: about(60 * concurrency),
        tokPerSec: about(50 / concurrency ** 0.4),
        exchange: { startMs: 1 + 1e4 * Math.floor(i / concurrency) },
      })),
      { setup: { ...setup, concurrency } },
    ),
  ),
  withinBudget: [true, true, true, false],
  highestLoad: 4,
}

const inTest = (test, entry) => ({ ...entry, file: 'speed.test.ts', test })

export const ENTRIES = {
  throttled: inTest(
    'stays fast',
    makeEntry(throttled, [judgeLimit(throttled, { metric: 'latencyMs', stat: 'p95', side: 'max', value: 1000 })]),
  ),
  comparison: inTest('the new prompt costs nothing', makeEntry(comparison, regressionFindings(comparison, 'pass'))),
  sweep: inTest('scales', makeEntry(swept)),
  baseline: inTest(
    'keeps its pace',
    makeEntry(
      resultOf([{ loadMs: 900 }, ...times(4, { loadMs: 5 })], { setup: { ...setup, mode: 'cold-then-warm' } }),
      [
        {
          state: 'pass',
          text: 'tok/s is within its history',
          history: [{ metric: 'tokPerSec', past: times(12, () => about(50)), now: 50, limit: 44 }],
        },
      ],
    ),
  ),
}

const slowBot = appResult(
  times(8, () => ({
    calls: botCalls({
      guard: { status: 429, ms: 20 },
      retry: { step: 'guard', model: 'small', at: 60, ms: 100 },
      answer: { at: about(1500) },
    }),
  })),
  { prices: PRICES },
)
const serial = raceOf(botResult(), botResult({ language: { at: 100 }, answer: { at: 230 } }))

export const APP_ENTRIES = {
  app: inTest(
    'answers in time',
    makeEntry(slowBot, [judgeLimit(slowBot, { metric: 'firstByteMs', stat: 'p95', side: 'max', value: 800 })]),
  ),
  race: inTest('is no slower', makeEntry(serial, regressionFindings(serial, 'pass'))),
}

const HOSTILE =
  '=cmd|"x",<script>alert(1)</script>\x1b[31m\n::error::pwned ##[error] [link](http://evil.example) `code` @team\u202e'

const attacked = resultOf([{}, {}, {}, { error: HOSTILE }], {
  setup: { model: HOSTILE, hardware: HOSTILE },
  labels: { name: HOSTILE, task: HOSTILE },
})

export const HOSTILE_ENTRIES = [
  attacked,
  { ...comparison, head: attacked, differences: [HOSTILE] },
  { ...swept, values: times(4, HOSTILE) },
  botResult({ guard: { step: HOSTILE, model: HOSTILE, status: 500 } }, { unseen: [HOSTILE] }, 3),
].map((subject) => ({
  ...makeEntry(subject, [{ state: 'fail', text: HOSTILE, place: HOSTILE }]),
  test: HOSTILE,
}))

const quantized = ([tokPerSec, memoryBytes, contextLength]) =>
  resultOf(
    times(30, () => ({ tokPerSec: about(tokPerSec) })),
    { setup: { ...setup, quantization: null, memoryBytes, contextLength }, price: { input: 1, output: 4 } },
  )

export const RANKING_ENTRY = makeEntry(
  buildRanking(
    { names: ['Q8_0', 'Q4_0'], tolerance: 0.05, option: 'contextLength', values: [2048, 8192] },
    [
      [40, 8.1e9, 2048],
      [50, 4.6e9, 2048],
      [35, 8.4e9, 4096],
      [47, 5.5e9, 8192],
    ].map(quantized),
  ),
)
