// Answers that look like plain successes and are not. All are made up from the SDKs' types.

import { describe, expect, test } from 'vitest'
import { scrub } from '../../src/protocol/privacy/scrub.ts'
import { codesOf, exchangeOf, failure, resultOfExchanges } from '../support/results.ts'

const price = { input: 1e6, output: 1e6 }

const gemini = ({ text = 'SECRET', usageMetadata, ...candidate } = {}) => [
  '/v1beta/models/m:generateContent',
  {
    candidates: [{ content: { parts: [{ text }] }, finishReason: 'STOP', ...candidate }],
    usageMetadata: { promptTokenCount: 9, candidatesTokenCount: 2, ...usageMetadata },
  },
]
const response = ({ items = [], ...more } = {}) => [
  '/v1/responses',
  {
    object: 'response',
    status: 'completed',
    output: [...items, { type: 'message', content: [{ type: 'output_text', text: 'SECRET' }] }],
    usage: { input_tokens: 9, output_tokens: 2 },
    ...more,
  },
]
const interaction = ({ steps = [], usage, ...more } = {}) => [
  '/v1beta/interactions',
  {
    id: 'v1_a',
    status: 'completed',
    steps: [...steps, { type: 'model_output', content: [{ type: 'text', text: 'SECRET' }] }],
    usage: { total_input_tokens: 9, total_output_tokens: 2, ...usage },
    ...more,
  },
]

const toExchange = ([path, body]) => exchangeOf(path, [[50, JSON.stringify(body)]], { streamed: false })

/** The result, once it is sure that a recording of the answer has the same samples and none of the text. */
function measure(answer) {
  const live = toExchange(answer)
  const scrubbed = scrub(live, undefined, false)
  const result = resultOfExchanges([live], { price })
  expect(JSON.stringify(scrubbed)).not.toContain('SECRET')
  expect(resultOfExchanges([scrubbed], { price }).samples).toEqual(result.samples)
  return result
}

test.each([
  ['Gemini', gemini({ usageMetadata: { trafficType: 'ON_DEMAND' } }), 11],
  ['Gemini at its priority tier', gemini({ usageMetadata: { trafficType: 'ON_DEMAND_PRIORITY' } }), null],
  ['Gemini with Maps', gemini({ groundingMetadata: { groundingChunks: [{ maps: { title: 'SECRET' } }] } }), null],
  ['Gemini with its own files', gemini({ groundingMetadata: { groundingChunks: [{ retrievedContext: {} }] } }), 11],
  ['Gemini with audio', gemini({ usageMetadata: { promptTokensDetails: [{ modality: 'AUDIO' }] } }), null],
  ['a local shell', response({ items: [{ type: 'shell_call', environment: { type: 'local' } }] }), 11],
  ['a hosted shell', response({ items: [{ type: 'shell_call', environment: { type: 'container_reference' } }] }), null],
  ['an interaction', interaction({ service_tier: 'standard' }), 11],
  [
    'an interaction with thoughts and tool prompts',
    interaction({ usage: { total_thought_tokens: 5, total_tool_use_tokens: 4 } }),
    20,
  ],
  ['an interaction at the priority tier', interaction({ service_tier: 'priority' }), null],
  [
    'an interaction with Maps',
    interaction({ steps: [{ type: 'google_maps_call', arguments: { queries: ['SECRET'] } }] }),
    null,
  ],
  ['an interaction that counts a search', interaction({ usage: { grounding_tool_count: [{ count: 1 }] } }), null],
])('the cost of %s', (_name, answer, costUsd) => {
  expect(measure(answer).samples).toMatchObject([{ costUsd }])
})

test.each([
  'UNEXPECTED_TOOL_CALL',
  'TOO_MANY_TOOL_CALLS',
  'MISSING_THOUGHT_SIGNATURE',
  'PROHIBITED_CONTENT',
  'SAFETY',
  'RECITATION',
  'BLOCKLIST',
  'SPII',
])("Gemini's empty answer with %s is a failure", (finishReason) => {
  const { samples, errors } = measure(gemini({ text: '', finishReason }))
  expect([samples, errors]).toMatchObject([[], [{ kind: 'stream', message: expect.stringContaining(finishReason) }]])
})

test('an answer that a filter stopped midway is a sample', () => {
  expect(measure(gemini({ finishReason: 'SAFETY' })).samples).toMatchObject([{ finishReason: 'SAFETY', latencyMs: 50 }])
})

describe.each([
  ['a response', response({ status: 'queued', output: [], usage: null })],
  ['an interaction', ['/v1/interactions', { id: 'v1_a', status: 'in_progress' }]],
])('%s that runs in the background', (_name, answer) => {
  test('has no times and no cost, and a warning says why', async () => {
    const result = measure(answer)
    expect(result.samples).toMatchObject([{ finishReason: 'queued', latencyMs: null, wallMs: null, costUsd: null }])
    expect(codesOf(result)).not.toContain('short-output')
    expect(result.warnings.map(({ message }) => message).join()).toContain('background: true')
  })

  test.each(['wallMs', 'costUsd'])('keeps a budget on %s from passing on the other calls', async (metric) => {
    const result = resultOfExchanges([response(), response(), answer].map(toExchange), { price })
    expect(await failure(async () => expect(result).toMeetBudget({ [metric]: { max: { max: 1000 } } }))).toContain(
      'cannot be judged',
    )
  })
})

test('a failed interaction gives its error', () => {
  const failed = interaction({ status: 'failed', errors: [{ message: 'boom' }] })
  expect(resultOfExchanges([toExchange(failed)]).errors).toMatchObject([{ message: 'boom' }])
})

test('a recording that keeps text leaves out the prompt that an interaction repeats', () => {
  const steps = [{ type: 'user_input', content: [{ type: 'text', text: 'PROMPT' }] }]
  const kept = JSON.stringify(
    scrub(toExchange(interaction({ steps, input: 'PROMPT', system_instruction: 'PROMPT' })), undefined, true),
  )
  expect([kept.includes('SECRET'), kept.includes('PROMPT')]).toEqual([true, false])
})
