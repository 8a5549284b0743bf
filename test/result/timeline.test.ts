import { expect, test } from 'vitest'
import type { Decoded } from '../../src/protocol/decode.ts'
import type { Exchange } from '../../src/protocol/exchange.ts'
import { findRetries, findStreamedAnswer } from '../../src/result/timeline.ts'
import type { Span } from '../../src/stats/spans.ts'

const call = (streamed: boolean, startMs: number, outputsMs: number[], endMs: number) => ({
  exchange: { streamed, startMs, endMs } as Exchange,
  decoded: { answer: { outputs: outputsMs.map((atMs) => ({ atMs })) } } as Decoded,
})

test('the streamed answer is the call whose output ends last, however late another closes its body', () => {
  const calls = [call(true, 0, [10, 20], 900), call(true, 100, [10, 50], 60), call(false, 0, [500], 500)]
  expect(findStreamedAnswer(calls)).toMatchObject({ call: calls[1], outputsMs: [110, 150] })
  expect(findStreamedAnswer([call(false, 0, [500], 500), call(true, 0, [], 10)])).toBeUndefined()
})

test('a retry repeats a failed call after its end, and recovers that call alone', () => {
  const attempt = (text: string, span: Span, failed = false) => ({ text, span, failed })
  const calls = [
    attempt('a', [0, 10], true),
    attempt('a', [5, 12], true),
    attempt('b', [20, 30]),
    attempt('a', [40, 50]),
  ]
  expect([...findRetries(calls, (a, b) => a.text === b.text)]).toEqual([[calls[3], calls[0]]])
})
