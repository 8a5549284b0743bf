import { expect, test } from 'vitest'
import { resultFrom } from '../../src/index.ts'

// Made-up rows.
const ROW = { model: 'm', prompt_tokens: 100, completion_tokens: 8 }

test.each([
  [{ latency_ms: 900, ttft_ms: 200 }],
  [{ durationMs: 900, timeToFirstTokenMs: 200 }],
  [{ latency_seconds: 0.9, ttft_s: 0.2 }],
])("a gateway's log with %j keeps its times, and is not taken for bankML's", (times) => {
  const { conditions, stats, samples, warnings } = resultFrom([{ ...ROW, ...times }])
  expect(conditions).toMatchObject({ provider: 'openai', source: 'import', timedBy: { ttftMs: 'client' } })
  expect([stats.ttftMs.median, stats.latencyMs.median, stats.tokPerSec]).toEqual([200, 900, null])
  expect(samples[0]).toMatchObject({ promptTokens: 100, outputTokens: 8 })
  expect(warnings.map(({ code }) => code)).not.toContain('buffered-stream')
})

test.each([
  [{ status_code: 429 }, { kind: 'http', status: 429 }],
  [{ status: '503' }, { kind: 'http', status: 503 }],
  [{ status: 'failure' }, { kind: 'stream' }],
  [{ success: false }, { kind: 'stream' }],
])('a logged call with %j is a failure, and not a quick sample', (outcome, error) => {
  const { errors, samples } = resultFrom([
    { ...ROW, latency_ms: 900, status: 200 },
    { ...ROW, latency_ms: 3, ...outcome },
  ])
  expect([samples.length, errors]).toMatchObject([1, [error]])
})

test.each([
  [{ latency: 0.9 }, '"latency" has no unit'],
  [{ latency_ms: '900' }, '"latency_ms" must be a number'],
])('a log with %j is refused', (times, message) => {
  expect(() => resultFrom([{ ...ROW, ...times }])).toThrow(message)
})

test("a lone record of bankML's is still read as one", () => {
  expect(resultFrom([{ ...ROW, eval_ms: 80 }]).conditions.provider).toBe('bankml')
})
