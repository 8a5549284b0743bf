import { describe, expect, test } from 'vitest'
import { findDialect } from '../../src/protocol/dialects/index.ts'
import { codesOf, event, exchangeOf, line, PATHS, resultOfExchanges } from '../support/results.ts'

/** Frames 100 ms apart, from 100 ms. */
const paced = (provider, frames, more = {}, options = {}) =>
  resultOfExchanges(
    [
      exchangeOf(
        PATHS[provider],
        frames.map((frame, i) => [100 * (i + 1), provider === 'ollama' ? line(frame) : event(frame)]),
        more,
      ),
    ],
    options,
  )

const delta = (content) => ({ choices: [{ delta: content }] })
const usage = (counts) => ({ choices: [{ delta: {}, finish_reason: 'stop' }], usage: { prompt_tokens: 10, ...counts } })
const block = (content) => ({ type: 'content_block_delta', delta: content })

describe('reasoning', () => {
  test('that was counted but not streamed is left out of the client rate', () => {
    const frames = [delta({ content: 'a' }), delta({ content: 'b' }), delta({ content: 'c' })]
    const end = usage({ completion_tokens: 503, completion_tokens_details: { reasoning_tokens: 500 } })
    expect(paced('openai', [...frames, end]).samples[0]).toMatchObject({
      tokPerSec: 10,
      outputTokens: 503,
      reasoningTokens: 500,
    })
  })

  test('that a server counts beside the completion becomes part of it', () => {
    const end = usage({ completion_tokens: 2, total_tokens: 62, completion_tokens_details: { reasoning_tokens: 50 } })
    expect(paced('openai', [delta({ content: 'a' }), delta({ content: 'b' }), end]).samples[0]).toMatchObject({
      outputTokens: 52,
      tokPerSec: 10,
    })
  })

  test('is not what a Responses summary holds, so the summary is no first token', () => {
    const { samples } = paced('openai-responses', [
      { type: 'response.reasoning_summary_text.delta', delta: 'I think' },
      { type: 'response.output_text.delta', delta: 'a' },
      { type: 'response.output_text.delta', delta: 'b' },
      {
        type: 'response.completed',
        response: { usage: { input_tokens: 1, output_tokens: 92, output_tokens_details: { reasoning_tokens: 90 } } },
      },
    ])
    expect(samples[0]).toMatchObject({ ttftMs: 200, tokPerSec: 10 })
  })

  test('that Anthropic may have summarised is timed over the answer alone', () => {
    const { samples } = paced('anthropic', [
      block({ thinking: 'in short' }),
      block({ text: 'a' }),
      block({ text: 'b' }),
      {
        type: 'message_delta',
        delta: {},
        usage: { output_tokens: 302, output_tokens_details: { thinking_tokens: 300 } },
      },
      { type: 'message_stop' },
    ])
    expect(samples[0]).toMatchObject({ ttftMs: 100, firstAnswerMs: 200, tokPerSec: 10 })
  })

  test('on Ollama is output, and so is text on the final object', () => {
    const { samples } = paced('ollama', [
      { thinking: 'hm', response: '', done: false },
      { response: 'yes', done: true, eval_count: 2 },
    ])
    expect(samples[0]).toMatchObject({ ttftMs: 100, firstAnswerMs: 200, latencyMs: 200 })
  })
})

test.each([
  [
    'openai',
    [
      delta({ tool_calls: [{ id: 'a', function: {} }] }),
      delta({ tool_calls: [{ function: { arguments: '{' } }] }),
      '[DONE]',
    ],
  ],
  [
    'ollama',
    [
      { message: { content: '' }, done: false },
      { message: { tool_calls: [{ function: { name: 'f' } }] }, done: true },
    ],
  ],
  ['anthropic', [block({ partial_json: '' }), block({ partial_json: '{' }), { type: 'message_stop' }]],
  [
    'openai-responses',
    [
      { type: 'response.created' },
      { type: 'response.function_call_arguments.delta', delta: '{' },
      { type: 'response.completed' },
    ],
  ],
])("a tool call's content is output on %s, and its empty opening is not", (provider, frames) => {
  expect(paced(provider, frames).samples[0].ttftMs).toBe(200)
})

test("Anthropic's usage is overwritten and never added, and its three inputs make the prompt", () => {
  const start = { input_tokens: 10, cache_read_input_tokens: 100, cache_creation_input_tokens: 50, output_tokens: 1 }
  const { samples } = paced(
    'anthropic',
    [
      { type: 'message_start', message: { usage: start } },
      block({ text: 'a' }),
      { type: 'message_delta', delta: {}, usage: { output_tokens: 5 } },
      { type: 'message_delta', delta: {}, usage: { output_tokens: 8, input_tokens: null } },
      { type: 'message_stop' },
    ],
    {},
    { price: { input: 3, output: 15, cachedInput: 0.3, cacheWrite: 4 } },
  )
  expect(samples[0]).toMatchObject({
    promptTokens: 160,
    cachedTokens: 100,
    outputTokens: 8,
    costUsd: (30 + 30 + 200 + 120) / 1e6,
  })
})

test("the server's own cost wins over the price", () => {
  const result = paced(
    'openai',
    [delta({ content: 'a' }), usage({ completion_tokens: 1, cost: 0.5 })],
    {},
    { price: { input: 1, output: 1 } },
  )
  expect(result.totals.costUsd).toBe(0.5)
})

test("bankML's receipt, an event with no choices, gives the digest", () => {
  expect(
    paced('openai', [delta({ content: 'a' }), { bankml_receipt: { model_sha256: 'feed' } }, '[DONE]']).conditions
      .digest,
  ).toBe('feed')
})

test.each([
  ['openai', [delta({ content: 'a' })], 'stream', 'before its final frame'],
  ['openai', [delta({ content: 'a' }), { error: 'as a string' }], 'stream', 'as a string'],
  ['openai', [{ choices: [], x_groq: { error: 'over capacity' } }, '[DONE]'], 'stream', 'over capacity'],
  ['openai', [delta({ content: 'a' }), '{"choices": [broken', '[DONE]'], 'protocol', 'broken'],
  ['openai', [{ type: 'message_stop' }], 'protocol', "Expected OpenAI's chat completion events"],
  ['openai-responses', [{ type: 'response.failed', response: { error: { message: 'boom' } } }], 'stream', 'boom'],
  ['openai-responses', [{ type: 'error', message: 'bang' }], 'stream', 'bang'],
  ['ollama', [{ response: 'a', done: false }], 'stream', 'before its final frame'],
  ['ollama', [], 'protocol', 'an empty body'],
])('%s %j is a %s error', (provider, frames, kind, message) => {
  expect(paced(provider, frames).errors).toEqual([{ run: 1, kind, message: expect.stringContaining(message) }])
})

test('a reset after the terminal frame loses only the wall time', () => {
  const { samples } = paced('openai', [delta({ content: 'a' }), '[DONE]'], {
    failure: { kind: 'network', message: 'reset' },
  })
  expect(samples[0]).toMatchObject({ latencyMs: 100, wallMs: null })
})

test('a buffer flushed as reads microseconds apart is still one burst', () => {
  const reads = Array.from({ length: 100 }, (_, i) => [900 + i * 0.03, event(delta({ content: 'a' }))])
  const result = resultOfExchanges([
    exchangeOf(PATHS.openai, [...reads, [903, event(usage({ completion_tokens: 100 }))]]),
  ])
  expect(result.samples[0]).toMatchObject({ tokPerSec: null, gapsMs: [] })
  expect(codesOf(result)).toContain('buffered-stream')
})

test.each([
  [
    'openai',
    {
      choices: [{ message: { content: 'a' }, finish_reason: 'stop' }],
      usage: { prompt_tokens: 3, completion_tokens: 7 },
    },
  ],
  [
    'anthropic',
    { type: 'message', content: [{ type: 'text', text: 'a' }], usage: { input_tokens: 3, output_tokens: 7 } },
  ],
  [
    'openai-responses',
    { object: 'response', output: [{ content: [{ text: 'a' }] }], usage: { input_tokens: 3, output_tokens: 7 } },
  ],
])('an unstreamed answer of %s has a latency and counts, and no TTFT', (provider, body) => {
  const result = resultOfExchanges([
    exchangeOf(PATHS[provider], [[250, JSON.stringify(body, null, 2)]], { streamed: false }),
  ])
  expect(result.samples[0]).toMatchObject({
    latencyMs: 250,
    promptTokens: 3,
    outputTokens: 7,
    ttftMs: null,
    tokPerSec: null,
  })
  expect(codesOf(result)).not.toContain('buffered-stream')
})

const user = { role: 'user', content: 'U' }

test.each([
  [{ prompt: 'U' }, null, { prompt: '#U' }],
  [{ prompt: 'U', system: 'S' }, 'B', { prompt: 'U', system: '#S' }],
  [{ prompt: 'U' }, 'B', { prompt: 'U', system: '#B' }],
  [{ prompt: 'U', raw: true }, 'B', { prompt: '#U', raw: true }],
  [{ input: 'U', instructions: 'S' }, null, { input: 'U', instructions: '#S' }],
  [{ messages: [user] }, 'B', { messages: [{ role: 'system', content: '#B' }, user] }],
  [
    { messages: [{ role: 'system', content: 'S' }, user] },
    'B',
    { messages: [{ role: 'system', content: '#S' }, user] },
  ],
  [
    { system: [{ type: 'text', text: 'S' }], messages: [user] },
    null,
    { system: [{ type: 'text', text: '#S' }], messages: [user] },
  ],
  [
    { messages: [{ role: 'user', content: [{ type: 'image_url' }] }] },
    null,
    { messages: [{ role: 'user', content: [{ type: 'text', text: '#' }, { type: 'image_url' }] }] },
  ],
])('the cache prefix leads the first text of %j (built-in system: %s)', (body, builtIn, expected) => {
  // Of these dialects, only one has both `system` and `messages`, and only one has `input`.
  const paths = body.input ? ['/responses'] : body.prompt ? ['/api/generate'] : ['/v1/messages']
  if (body.messages && !body.system) paths.push('/api/chat', '/chat/completions')
  for (const path of paths) expect(findDialect(path).withPrefix(body, '#', builtIn)).toEqual(expected)
})
