import { expect, test } from 'vitest'
import { compareSettings, dearestSettings, readCostSettings } from '../../src/protocol/costs/settings.ts'
import { RELOADING_SETTINGS, SETTINGS, STEADY_SETTINGS } from '../../src/protocol/costs/settings-table.ts'
import { DEARER, FIXED } from '../support/dearer-settings.ts'
import { MARKER, request, tool } from '../support/requests.ts'

function changesOf(api, from, to) {
  const [before, after] = [request(api, from), request(api, to)]
  const [was, is] = [before, after].map(({ model, body }) => readCostSettings(model, body))
  return compareSettings(was, is, { before: before.model, after: after.model })
}

const listWorse = (...change) =>
  changesOf(...change).flatMap(({ name, direction }) => (direction === 'worse' ? name : []))

test.each(DEARER)('%s is dearer in %s from %j to %j, and not the other way', (name, api, cheap, dear) => {
  expect([listWorse(api, cheap, dear), listWorse(api, dear, cheap)]).toEqual([[name], []])
})

test.each(FIXED)('%s may not change in %s from %j to %j, or back', (name, api, one, other) => {
  expect([listWorse(api, one, other), listWorse(api, other, one)]).toEqual([[name], [name]])
})

test('every row of the table has an example', () => {
  const tested = [...[...DEARER, ...FIXED].map(([name]) => name), ...STEADY_SETTINGS, ...RELOADING_SETTINGS]
  expect(SETTINGS.map(({ name }) => name).filter((name) => !tested.includes(name))).toEqual([])
})

test.each([
  ['chat', { max_tokens: 50 }, { max_completion_tokens: 50 }],
  [
    'chat',
    {},
    { temperature: 0, top_p: 1, seed: 1, stop: ['x'], user: 'u', metadata: { a: 1 }, store: true, stream_options: {} },
  ],
  [
    'chat',
    {},
    { service_tier: 'default', n: 1, reasoning_effort: 'medium', parallel_tool_calls: true, verbosity: null },
  ],
  ['chat', {}, { tools: [tool('web_search')], api_key: 'hush' }],
  [
    'messages',
    {},
    { tools: [tool('web_search')], thinking: { type: 'disabled' }, output_config: { effort: 'high' }, ...MARKER },
  ],
  ['gemini', {}, { tools: [tool('googleSearch')], generationConfig: { topP: 1, stopSequences: ['x'] } }],
  ['ollama', { keep_alive: 300 }, { think: true, options: { temperature: 0 } }],
])('%s from %j to %j is no change', (...change) => {
  expect(changesOf(...change)).toEqual([])
})

test("where a model's default is no reasoning or is not known, both adding and dropping a value count", () => {
  const [plain, low] = [{ model: 'gpt-5.4' }, { model: 'gpt-5.4', reasoning_effort: 'low' }]
  expect([listWorse('chat', plain, low), listWorse('chat', low, plain)]).toEqual([
    ['reasoning.effort'],
    ['reasoning.effort'],
  ])
  expect(listWorse('chat', {}, { chat_template_kwargs: { enable_thinking: true } })).toEqual(['enable_thinking'])
})

test('the suffix :online is a paid search', () => {
  expect(listWorse('chat', {}, { model: 'gpt-5:online' })).toEqual(['paid tool web_search'])
})

test('an unknown field or value is stored as a hash, and its change has no direction', () => {
  const given = { logit_bias: { Zoë: 1 }, service_tier: 'Zoë', keep_alive: 'Zoë', prompt_cache_key: 'Zoë' }
  const settings = readCostSettings('gpt-5', given, { 'x-session-affinity': 'Zoë', 'x-request-id': '1' })
  expect(Object.keys(settings)).toEqual([
    'header x-session-affinity',
    'keep_alive',
    'logit_bias',
    'prompt_cache_key',
    'service_tier',
  ])
  expect(JSON.stringify(settings)).not.toMatch(/zo/i)
  expect(changesOf('chat', { logit_bias: { 1: 1 } }, { logit_bias: { 1: 2 }, service_tier: 'new' })).toEqual([
    { name: 'logit_bias', text: 'logit_bias changed', direction: 'unknown' },
    { name: 'service_tier', text: 'service_tier unset → set', direction: 'unknown' },
  ])
})

test.each([
  ['constant', 'varies by run', 'worse'],
  ['varies by run', 'varies by call', 'worse'],
  ['constant', undefined, 'worse'],
  ['varies by run', undefined, 'worse'],
  [undefined, 'varies by call', 'worse'],
  [undefined, 'constant', 'better'],
  ['varies by call', undefined, 'better'],
])('a cache key that goes from %s to %s is %s', (was, is, direction) => {
  const [before, after] = [was, is].map((value) => (value ? { prompt_cache_key: value } : {}))
  expect(compareSettings(before, after, { before: null, after: null })).toMatchObject([{ direction }])
})

test("a step's dearest settings do not depend on the order of its calls", () => {
  const calls = [
    { max_tokens: 10, n: 3, 'reasoning.effort': 'low' },
    { 'reasoning.effort': 'high', service_tier: 'flex' },
  ]
  for (const order of [calls, calls.toReversed()])
    expect(dearestSettings(order, 'gpt-5')).toEqual({ n: 3, 'reasoning.effort': 'high' })
})
