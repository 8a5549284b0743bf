// The faults of gateways, each in every format.

import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { isNameOf } from '../../src/protocol/model-name.ts'
import { fuzzing } from '../support/fuzz.ts'
import { codesOf, event, line, resultOf, times } from '../support/results.ts'
import { FORMATS, resultOfReads, streamed } from '../support/streams.ts'

const WORDS = times(40, ' word')
const sampleOf = (...args) => streamed(...args).samples[0]

describe.each(Object.keys(FORMATS))('in the %s format', (format) => {
  const { text, end } = FORMATS[format]
  const frame = format === 'ollama' ? line : event

  test('a plain answer has its rate, cost and no warning', () => {
    const result = streamed(format, WORDS)
    expect(result.samples).toMatchObject([{ clientTokPerSec: 10, costUsd: 409e-6 }])
    expect(codesOf(result)).toEqual(['few-samples'])
  })

  test('tokens that were never streamed give no rate, and are paid for', () => {
    const result = streamed(format, WORDS, { tokens: 900 })
    expect(result.samples).toMatchObject([{ clientTokPerSec: null, outputTokens: 900, costUsd: 9009e-6 }])
    expect(codesOf(result)).toContain('unstreamed-tokens')
  })

  test.each([0, 1, 12])('a count of %i beside 40 chunks is no count', (tokens) => {
    const result = streamed(format, WORDS, { tokens })
    expect(result.samples).toMatchObject([{ outputTokens: null, tokPerSec: null, costUsd: null }])
    expect(codesOf(result)).toContain('no-token-counts')
  })

  test('a stream that is smoothed into letters keeps its count', () => {
    expect(sampleOf(format, times(160, 'a'), { tokens: 40 }).clientTokPerSec).toBeCloseTo(2.5, 1)
  })

  test('chunks of 16 tokens give the true rate, or none where they are few', () => {
    const inChunks = (chunks) => streamed(format, times(chunks, ' word'.repeat(16)), { tokens: 16 * chunks })
    expect(inChunks(10).samples[0].clientTokPerSec).toBe(160)
    for (const chunks of [2, 5]) {
      expect(inChunks(chunks).samples[0].clientTokPerSec).toBeNull()
      expect(codesOf(inChunks(chunks))).toContain('buffered-stream')
    }
  })

  test("a buffer's many flushes give the rate, and no gaps", () => {
    const result = streamed(format, times(8, times(20, ' word')), { tokens: 160 })
    expect(result.samples).toMatchObject([{ clientTokPerSec: 200, gapsMs: [] }])
    expect(codesOf(result)).toContain('buffered-stream')
  })

  test('chunks that a busy reader took together at first do not raise the rate', () => {
    const result = streamed(format, [times(9, ' word'), ...WORDS], { tokens: 49 })
    expect([result.samples[0].clientTokPerSec, codesOf(result)]).toEqual([10, ['few-samples']])
  })

  test.each([
    [['\n<th', 'ink>é', 'hm</', 'think', '>\n\n', 'Yes', '.'], 600],
    [['<think>', 'hm', 'so</think>Yes', '.'], 300],
    [['hm', 'so', '</think>', 'Yes'], 400],
    [['<think>', 'hm', 'so'], null],
    [['Use ', '<think>', ' and ', '</think>'], 100],
  ])('the answer of %j begins at %j', (texts, firstAnswerMs) => {
    expect(sampleOf(format, texts)).toMatchObject({ ttftMs: 100, firstAnswerMs, clientTokPerSec: 10 })
  })

  test('keep-alives are no output and no fault', () => {
    const ping = format === 'ollama' ? ': ping\n' : 'data: ping\n\ndata: 1\n\n'
    const reads = [
      [5, ping + text('\u200b')],
      ...times(4, (i) => [500 + 100 * i, text('ab')]),
      [900, text('\ufeff') + end({ tokens: 4 })],
    ]
    expect(resultOfReads(format, reads).samples).toMatchObject([{ ttftMs: 500, latencyMs: 800, clientTokPerSec: 10 }])
  })

  test.each(['abort', 'server_interrupted', 'network_error', 'CANCELLED', 'engine_overloaded'])(
    '%s is an error',
    (reason) => {
      expect(streamed(format, WORDS, { reason }).errors).toEqual([
        { run: 1, kind: 'stream', message: expect.stringContaining(reason) },
      ])
    },
  )

  test('a full context is a cut', () => {
    expect(sampleOf(format, WORDS, { reason: 'model_context_window_exceeded' }).cut).toBe(true)
  })

  test.each([frame({ error: { message: 'late' } }), frame('{"broken":').replaceAll('\\', ''), text('more')])(
    'a whole answer stays whole before %j',
    (after) => expect(sampleOf(format, WORDS, { after })).toEqual(sampleOf(format, WORDS)),
  )

  test.each([
    [{ cost: { total_cost: 0.5 } }, 0.5],
    [{ cost_in_usd_ticks: 25e8 }, 0.25],
    [{ cost: 0.25, is_byok: true, cost_details: { upstream_inference_cost: 0.5 } }, 0.75],
    [{ cost: 0.25, is_byok: true }, 0.250409],
    [{ cost: 0 }, 409e-6],
    [{ server_tool_use: { web_search_requests: 0 } }, 409e-6],
    [{ server_tool_use: { web_search_requests: 2 } }, null],
  ])('the usage %j costs %j', (usage, costUsd) => {
    expect(sampleOf(format, WORDS, { usage }).costUsd).toBe(costUsd)
  })
})

describe.each(['openai', 'openai-responses', 'anthropic'])('counts in the %s format', (format) => {
  const prompt = format === 'openai' ? 'prompt_tokens' : 'input_tokens'

  test.each([
    [{ total_tokens: 249 }, { outputTokens: 240, reasoningTokens: 200 }],
    [{ reasoning_tokens: 200 }, { outputTokens: 240, reasoningTokens: 200 }],
    [{ total_tokens: 50 }, { outputTokens: 40, reasoningTokens: null }],
    [
      { [prompt]: 0, total_tokens: 49 },
      { promptTokens: null, outputTokens: 40, costUsd: null },
    ],
    [
      { [prompt]: 100, cached_tokens: 90 },
      { promptTokens: 100, cachedTokens: 90 },
    ],
    [{ cache_read_input_tokens: 90 }, { promptTokens: 99, cachedTokens: 90 }],
    [
      { [prompt]: 100, cache_read_input_tokens: 90, total_tokens: 230 },
      { promptTokens: 190, outputTokens: 40 },
    ],
    [{ cache_write_tokens: 90 }, { promptTokens: 99, costUsd: 589e-6 }],
  ])('%j are %j', (usage, expected) => {
    expect(sampleOf(format, WORDS, { usage })).toMatchObject({ ...expected, clientTokPerSec: 10 })
  })
})

test('a zero over an earlier count is a placeholder', () => {
  const { text, end } = FORMATS.anthropic
  const start = event({
    type: 'message_start',
    message: { usage: { input_tokens: 100, cache_read_input_tokens: 900 } },
  })
  for (const usage of [
    { input_tokens: 0 },
    { input_tokens: 0, cache_read_input_tokens: 0 },
    { input_tokens: 100, cache_read_input_tokens: 0 },
  ])
    expect(resultOfReads('anthropic', [[9, start + text('a') + end({ tokens: 1, usage })]]).samples).toMatchObject([
      { promptTokens: 1000, cachedTokens: 900 },
    ])
})

test("another model's pass leaves the cost unknown", () => {
  const iterations = [{ type: 'advisor_message', model: 'dear', input_tokens: 5, output_tokens: 5 }]
  expect(sampleOf('anthropic', WORDS, { usage: { iterations } }).costUsd).toBeNull()
})

test('of real text in chunks of any size, the rate is within 5% or missing', () => {
  const lengths = fc.array(fc.integer({ min: 1, max: 8 }), { minLength: 30, maxLength: 300, size: 'max' })
  const errors = fc
    .sample(fc.tuple(lengths, fc.integer({ min: 1, max: 24 })), fuzzing(300))
    .flatMap(([sizes, each]) => {
      const chunks = times(Math.floor(sizes.length / each), (i) =>
        sizes
          .slice(i * each, (i + 1) * each)
          .map((n) => 'a'.repeat(n))
          .join(''),
      )
      const rate = sampleOf('openai', chunks, { tokens: chunks.length * each }).clientTokPerSec
      return rate === null ? [] : Math.abs(rate / (10 * each) - 1)
    })
  expect(errors.length).toBeGreaterThan(150)
  expect(Math.max(...errors)).toBeLessThan(0.05)
})

const chat = (delta, more) => event({ choices: [{ delta, ...more }] })
const closing = (tokens) => FORMATS.openai.end({ tokens })

test('two answers to one call each have their own gaps, and the rate is that of one', () => {
  const reads = times(20, (i) => [100 + 50 * i, chat({ content: 'ab' }, { index: i % 2 })])
  const both = (tokens) =>
    resultOfReads('openai', [...reads, [1050, chat({}, { index: 1, finish_reason: 'stop' }) + closing(tokens)]])
      .samples[0]
  expect(both(20)).toMatchObject({ gapsMs: times(18, 100), clientTokPerSec: 10, outputTokens: 20 })
  expect(both(10)).toMatchObject({ gapsMs: times(18, 100), clientTokPerSec: null, costUsd: null })
})

test.each([
  ['openai', chat({ tool_calls: [{ index: 0, type: 'custom', custom: { input: 'SELECT 1' } }] })],
  ['openai', chat({ content: [{ type: 'text', text: 'ab' }] })],
  ['openai-responses', event({ type: 'response.code_interpreter_call_code.delta', delta: 'ab' })],
  ['openai-responses', event({ type: 'response.mcp_call_arguments.delta', delta: '{}' })],
  ['openai-responses', event({ type: 'response.function_call_arguments.done', arguments: '{"a":1}' })],
  ['openai-responses', event({ type: 'response.output_item.done', item: { type: 'custom_tool_call', input: 'ab' } })],
  ['anthropic', event({ type: 'content_block_start', content_block: { type: 'text', text: 'ab' } })],
  ['gemini', event({ candidates: [{ content: { parts: [{ functionCall: { name: 'f', args: { a: 1 } } }] } }] })],
])('in %s, %j is output', (format, chunk) => {
  expect(
    resultOfReads(format, [
      [300, chunk],
      [400, FORMATS[format].end({ tokens: 2 })],
    ]).samples,
  ).toMatchObject([{ firstAnswerMs: 300, latencyMs: 300 }])
})

test('a summary of uncounted reasoning leaves no rate', () => {
  const { text, end } = FORMATS.anthropic
  const summary = event({ type: 'content_block_delta', delta: { thinking: 'In short. '.repeat(30) } })
  const reads = [[100, summary], ...times(40, (i) => [200 + 100 * i, text(' word')]), [4100, end({ tokens: 400 })]]
  expect(resultOfReads('anthropic', reads).samples).toMatchObject([
    { clientTokPerSec: null, rateDoubt: 'unstreamed-tokens' },
  ])
})

describe('Gemini', () => {
  const chunk = (part, usageMetadata, finishReason) =>
    event({ candidates: [{ content: { parts: [part] }, finishReason }], usageMetadata }).replaceAll('\n', '\r\n')

  test('has its thoughts paid for, and its running count timed', () => {
    const counts = (candidatesTokenCount) => ({ promptTokenCount: 9, thoughtsTokenCount: 500, candidatesTokenCount })
    const reads = [
      [100, chunk({ thoughtSignature: 'abc' })],
      [200, chunk({ text: 'Planning.', thought: true })],
      [1000, chunk({ text: ' word'.repeat(30) }, counts(30))],
      [1100, chunk({ text: ' word'.repeat(10) }, counts(40), 'MAX_TOKENS')],
    ]
    expect(resultOfReads('gemini', reads).samples).toMatchObject([
      {
        ttftMs: 200,
        firstAnswerMs: 1000,
        tokPerSec: 100,
        outputTokens: 540,
        cachedTokens: 0,
        costUsd: 5409e-6,
        cut: true,
      },
    ])
  })

  test.each([
    [event({ promptFeedback: { blockReason: 'SAFETY' } }), 'blocked: SAFETY'],
    [chunk({ text: 'a' }) + JSON.stringify({ error: { code: 503, message: 'busy' } }, null, 2), 'busy'],
    [chunk({ text: 'a' }, {}, 'MALFORMED_FUNCTION_CALL'), 'MALFORMED'],
    [chunk({ text: 'a' }), 'before its final frame'],
  ])('fails on %j', (body, message) => {
    expect(resultOfReads('gemini', [[9, body]]).errors).toMatchObject([{ message: expect.stringContaining(message) }])
  })

  test('is read as one list too', () => {
    const frames = [FORMATS.gemini.text('ab'), FORMATS.gemini.end({ tokens: 1 })].map((frame) => frame.slice(6))
    expect(resultOfReads('gemini', [[9, `[${frames}]`]]).samples).toMatchObject([{ outputTokens: 1, latencyMs: 9 }])
  })
})

test.each([
  ['gpt-4o', 'gpt-4o-2024-08-06', true],
  ['openai/gpt-4', 'gpt-4-0613', true],
  ['claude-sonnet-4-0', 'claude-sonnet-4-20250514', true],
  ['claude-sonnet-4.5', 'us.anthropic.claude-sonnet-4-5-20250929-v1:0', true],
  ['mistral-large-latest', 'mistral-large-2411', true],
  ['gemini-flash-latest', 'gemini-2.5-flash-preview-09-2025', true],
  ['smollm2:135m', '/models/SmolLM2-135M-Instruct-Q4_K_M.gguf', true],
  ['llama3.2', 'llama3.2:latest', true],
  ['gpt-4o', 'gpt-4o-mini', false],
  ['gpt-4', 'gpt-4.1', false],
  ['claude-opus-4', 'claude-opus-4-1-20250805', false],
  ['qwen2.5:7b', 'qwen2.5:14b', false],
  ['typo', 'llama-3.2-1b', false],
])('%s is a name of %s: %s', (asked, served, expected) => expect(isNameOf(asked, served)).toBe(expected))

test('a notice says when another model answered, even once, and not for an alias that the server lists', () => {
  const calls = [{}, { final: { model: 'fallback' } }, {}]
  expect(resultOf(calls).notices).toEqual([
    { code: 'other-model', message: expect.stringContaining('"fallback" answered for "demo", in 1 of 3 calls') },
  ])
  expect(resultOf(calls, { setup: { aliases: ['fallback'] } }).notices).toEqual([])
})

test.each([
  [24, 41, true, false],
  [24, 41, false, true],
  [40, 41, true, true],
  [900, 1200, true, true],
])('%i cached tokens of %i (behind a prefix: %s) are prompt-cached: %s', (cached, promptTokens, cachePrefix, warns) => {
  const result = resultOf([{ promptTokens, final: { prompt_eval_cached_count: cached } }], { setup: { cachePrefix } })
  expect(codesOf(result).includes('prompt-cached')).toBe(warns)
})
