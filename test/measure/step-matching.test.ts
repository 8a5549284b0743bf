// Replaying an edited app with `match: 'step'`.

import { describe, expect, test } from 'vitest'
import { observe, select } from '../../src/index.ts'
import { chatBody, ONCE, stepsOf } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { failure } from '../support/results.ts'
import { AGENT_REPLIES, SDKS } from '../support/sdks.ts'
import { closedPort, fake } from '../support/servers.ts'

const INPUTS = ['apple', 'banana', 'cherry']
const PROMPTS = { plan: 'Make a plan.', answer: 'Answer the customer.' }
const LONGER = ' Always check the terms of delivery first.'.repeat(20)

const replies = INPUTS.flatMap((includes) =>
  Object.entries(PROMPTS).map(([step, system]) => ({ when: { system, includes }, text: `${step} of ${includes}` })),
)

const findEdits = ({ notices }) => notices.find(({ code }) => code === 'edited-calls')?.message

/** Records an app that plans and then answers. `replay` runs another app on that recording, with no server. */
async function setUp(more = {}) {
  let url = await fake({ replies })
  const post = (path, body) => fetch(url + path, { method: 'POST', body: JSON.stringify(body) })
  const say = async (system, user, { model = 'm', ...body } = {}) =>
    (await (await post('/v1/chat/completions', chatBody(model, system, { user, ...body }))).json()).choices[0].message
      .content
  const inTurn =
    (...steps) =>
    async (input) => {
      const answers = []
      for (const [system, body] of steps.map((step) => [step].flat())) answers.push(await say(system, input, body))
      return answers
    }
  const options = { inputs: INPUTS, runs: 3, settleMs: 10, keepText: true, recording: unusedPath(), ...more }
  const recorded = await observe(inTurn(PROMPTS.plan, PROMPTS.answer), { ...options, source: 'record' })
  url = await closedPort()
  const got = {}
  const replay = (app, changed = {}) =>
    observe(async (input) => void Object.assign(got, { [input]: await app(input) }), {
      ...options,
      source: 'replay',
      match: 'step',
      ...changed,
    })
  return { say, post, inTurn, replay, got, recorded, path: options.recording }
}

test('unchanged code replays to the recorded numbers', async () => {
  const { replay, inTurn, recorded } = await setUp()
  const result = await replay(inTurn(PROMPTS.plan, PROMPTS.answer))
  expect([result.runs, result.conditions.pace, findEdits(result)]).toEqual([recorded.runs, null, undefined])
})

test.each([
  ['a longer prompt', [PROMPTS.plan + LONGER, PROMPTS.answer]],
  ['two rewritten prompts', ['Think first.', 'Reply kindly.']],
  ['another model', [[PROMPTS.plan, { model: 'big' }], PROMPTS.answer]],
  ['another prompt and cap', [['Think first.', { max_tokens: 99 }], PROMPTS.answer]],
])('after %s, each call gets the answer of its input and step', async (_what, steps) => {
  const { replay, inTurn, got } = await setUp()
  expect(findEdits(await replay(inTurn(...steps)))).toContain('"m" (edited)')
  expect(got).toEqual(Object.fromEntries(INPUTS.map((input) => [input, [`plan of ${input}`, `answer of ${input}`]])))
  await expect(replay(inTurn(...steps), { match: undefined })).rejects.toThrow("pass match: 'step'")
})

test("the call snapshot judges today's requests, and no budget passes on them", async () => {
  const { replay, inTurn, recorded } = await setUp({ prices: { m: { input: 1, output: 1 } } })
  const entry = { file: unusedPath(), name: 'bot' }
  const result = await replay(inTurn(PROMPTS.plan + LONGER, PROMPTS.answer))
  // In CI, Vitest's own update mode would keep the file from being written.
  expect.setState({ snapshotState: undefined })
  await expect(recorded).toMatchCallSnapshot(entry)
  await expect(expect(result).toMatchCallSnapshot(entry)).rejects.toThrow('system prompt')

  const metrics = ['runMs', 'appMs', 'calls', 'serialCalls', 'runPromptTokens', 'runCostUsd', 'promptTokens', 'costUsd']
  for (const budget of [...metrics.map((metric) => ({ [metric]: { max: { max: 1e9 } } })), { errorRate: { max: 1 } }])
    for (const judged of [result, select(result, { step: 'm' })])
      expect(() => expect(judged).toMeetBudget(budget)).toThrow(/cannot be judged/)
  expect(() => expect(result).toHaveP95LatencyBelow('1h')).toThrow(/cannot be judged.*\(edited\)/s)
  expect(result.totals).toMatchObject({ tokPerSec: null, costUsd: null, durationMs: null })
  expect(result.warnings.map(({ code }) => code)).not.toContain('no-token-counts')
  expect(select(result, { step: 'm #2' }).stats.promptTokens).toEqual(
    select(recorded, { step: 'm #2' }).stats.promptTokens,
  )
})

describe('a new step', () => {
  test.each([
    ['with the same settings', 'Is it polite?'],
    ['with a schema', ['Is it polite?', { response_format: { type: 'json_object' } }]],
    ['on another model', ['Is it polite?', { model: 'guard' }]],
  ])("%s gets the fake's answer, and takes no other step's", async (_how, guard) => {
    const { replay, inTurn, got } = await setUp({ warmup: 0 })
    const result = await replay(inTurn(guard, PROMPTS.plan, PROMPTS.answer))
    for (const input of INPUTS)
      expect(got[input]).toEqual([expect.not.stringContaining(input), `plan of ${input}`, `answer of ${input}`])
    expect(stepsOf(result.runs[0]).slice(1)).toEqual(['m', 'm #2'])
    expect(findEdits(result)).toMatch(/recording: "(m #3|guard)" \(new\)\./)
    expect(result.shape.calls.min).toBe(3)
  })

  test('in the background is counted', async () => {
    const { replay, inTurn, say } = await setUp({ settleMs: 100 })
    const { shape } = await replay(async (input) => {
      await inTurn(PROMPTS.plan, PROMPTS.answer)(input)
      setTimeout(() => say('Give it a title.', input, { model: 'title' }), 5)
    })
    expect(shape.summary.inputs.map(({ usage }) => usage.title?.background)).toEqual([true, true, true])
  })

  test("fails the replay if the app then leaves the recorded path, which the fake's answer may have caused", async () => {
    const { replay, inTurn } = await setUp()
    expect(await failure(replay(inTurn(['Is it polite?', { model: 'guard' }])))).toMatch(
      /"guard" matched no recorded step.*Record it again/,
    )
  })
})

test('a removed step is listed, and its run loses its times', async () => {
  const { replay, inTurn, got } = await setUp()
  const result = await replay(inTurn(PROMPTS.answer))
  expect([got.apple, result.runs[0].calls, result.runs[0].runMs]).toEqual([['answer of apple'], 1, null])
  expect(findEdits(result)).toContain('"m" (not made)')
})

test('a label identifies a step whose model and prompt have both changed', async () => {
  const steps = { answer: ({ messages }) => /customer/.test(messages[0].content) }
  const { replay, inTurn, got } = await setUp({ steps })
  await replay(inTurn(['Help the customer.', { model: 'big' }], PROMPTS.plan))
  expect(got.apple).toEqual(['answer of apple', 'plan of apple'])
})

test('inputs keep their answers when they are reordered, and an unknown one is refused', async () => {
  const { replay, inTurn, got, path } = await setUp({ inputId: (input) => input })
  await replay(inTurn('Think first.'), { inputs: INPUTS.toReversed() })
  expect(got).toEqual({ apple: ['plan of apple'], banana: ['plan of banana'], cherry: ['plan of cherry'] })
  await expect(replay(inTurn('Think first.'), { inputs: ['apple', 'banana', 'date'] })).rejects.toThrow(
    'input 3 is no longer',
  )
  expect(read(path)).not.toContain('"apple"')
})

test('an answer in another form than the call asks for is not given to it', async () => {
  const { replay, post } = await setUp()
  const streaming = async () =>
    (await post('/v1/chat/completions', chatBody('m', PROMPTS.plan, { stream: true }))).text()
  await expect(replay(streaming)).rejects.toThrow('matched no recorded step')
})

test('an error that follows an edit says to record again', async () => {
  const { replay, say } = await setUp()
  const app = async (input) => JSON.parse(await say('Make a plan, in JSON.', input))
  await expect(replay(app)).rejects.toThrow(/on the answers of its edited calls, the function threw.*Record it again/s)
})

test('it cannot be combined with pace', async () => {
  await expect(observe(() => {}, { match: 'step', pace: 'recorded' })).rejects.toThrow('Leave out "pace"')
})

const AGENTS = SDKS.filter(([name]) =>
  /^(ai on responses, streamed|openai on chat|@anthropic-ai.sdk|ollama)$/.test(name),
)

test.each(AGENTS)('an agent on %s calls the recorded tool after its prompt is edited', async (_name, { agent }) => {
  const options = { ...ONCE, settleMs: 10, keepText: true, recording: unusedPath() }
  const got = []
  const run = (url, prompt, more) =>
    observe(async () => got.push(await agent(url, prompt, (order) => got.push(order) && 'shipped')), {
      ...options,
      ...more,
    })
  await run(await fake({ replies: AGENT_REPLIES }), 'Where is it?', { source: 'record' })
  const recorded = got.splice(0)
  const result = await run(await closedPort(), 'Track my parcel, please.', { source: 'replay', match: 'step' })
  expect(got).toEqual(recorded)
  expect(result.runs[0].timeline[0].edited).toBe(true)
})
