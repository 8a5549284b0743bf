import { shortHash } from '../../src/support/json.ts'
import { times } from './results.ts'

/** A made-up history that gets slower. Its server is upgraded at the fifth run, and its third was on a busy machine. */
export const historyOf = (length, name = 'the bot is as fast as it was') => ({
  name,
  machine: 'ci',
  source: 'live',
  runs: times(length, (i) => ({
    commit: shortHash(i),
    measuredAt: `2026-03-${10 + (i % 19)}T08:00:00.000Z`,
    machineWait: i === 2 ? 0.6 : 0.04,
    conditions: { model: 'demo', server: 'Ollama', serverVersion: i < 4 ? '0.23.0' : '0.24.0' },
    values: { tokPerSec: 50 - (i % 3), ttftMs: 200 + 10 * i, promptTokens: 20 },
    highest: {},
    unit: 'call',
  })),
})

export const TREND_ENTRIES = [1, 4, 8, 25].map((length) => ({
  file: null,
  test: null,
  attempt: 1,
  subject: null,
  checks: [],
  baseline: historyOf(length),
}))
