// The rules of format 1, and the file. Real calls to a made-up server. Only what was asked for, and the order, are judged.

import { setTimeout } from 'node:timers/promises'
import axios from 'axios'
import got from 'got'
import { beforeEach, describe, expect, test, vi } from 'vitest'
import { compare, observe, select } from '../../src/index.ts'
import { FAKE_HEADER } from '../../src/protocol/exchange.ts'
import { chatBody, mockModels } from '../support/apps.ts'
import { read, readJson, unusedPath, write } from '../support/files.ts'
import { event, failure, oneLine, resultOf, times } from '../support/results.ts'
import { CHAT_STREAM, handled, refuse } from '../support/servers.ts'
import { judgeCalls, RULES } from '../support/shapes.ts'

// Or the matcher would take on this run's own snapshot mode: none in CI, all with -u.
beforeEach(() => expect.setState({ snapshotState: undefined }))

const GUARD = 'Label the message as polite or abusive. Answer with that one word.'
const LANGUAGE = 'Name the language of the message, as a code of two letters.'
const INPUTS = ['Where is my order?', 'How do I export my invoices?', 'Hello']

/** A route with three model calls. Each of `edits` is a pull request. */
const route =
  ({ chat, open }, { system = () => RULES, model = 'big', more = {}, serial, first, buffers, guard = GUARD } = {}) =>
  async (user) => {
    if (first) await chat('small', 'Correct the spelling, and change nothing else.', { user })
    const checks = [() => chat('small', guard, { user, max_tokens: 3 }), () => chat('small', LANGUAGE, { user })]
    if (serial) for (const check of checks) await check()
    else await Promise.all(checks.map((check) => check()))
    const answer = await open(model, system(user), { user, stream: true, max_tokens: 200, ...more })
    return buffers ? new Response(await answer.text()) : answer
  }

/** Its streamed answer has enough reads to tell a route that buffers. It shares this thread, so none are merged. */
const slowModels = (headers = {}) =>
  mockModels(async ({ body }, response) => {
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value)
    if (!body.stream) return false
    response.writeHead(200, { 'content-type': 'text/event-stream' })
    for (let i = 0; i < 8; i++) response.write(await setTimeout(4, event({ choices: [{ delta: { content: 'a' } }] })))
    return handled(response.end(CHAT_STREAM))
  })

const measure = (fn, more = {}) => observe(fn, { inputs: INPUTS, runs: 3, warmup: 0, ...more })

/** As an earlier release saved it. Such a result is written in format 1. */
const withoutSummary = (result) => ({ ...result, shape: { ...result.shape, summary: undefined } })

async function snapshotOf(fn, more = {}, asSaved = withoutSummary) {
  const options = { file: unusedPath(), name: 'bot' }
  await expect(asSaved(await measure(fn, more))).toMatchCallSnapshot(options)
  return options
}

describe('a pull request', () => {
  test.each([
    [{}, []],
    [{ system: () => RULES.repeat(2) }, ['✗ big: system prompt 1.1 kB → 2.2 kB (+100%)']],
    [{ system: () => `${RULES} Smile.` }, []],
    [{ system: () => RULES + RULES.slice(0, 66) }, ['✗ big: system prompt 1.1 kB → 1.2 kB (+6.0%)']],
    [{ system: () => RULES.slice(0, 500) }, ['! big: system prompt 1.1 kB → 500 B (-54.5%)']],
    [{ model: 'huge' }, ['✗ huge: model big → huge']],
    [{ more: { max_tokens: 201 } }, ['✗ big: token cap 200 → 201']],
    [{ more: { max_tokens: undefined } }, ['✗ big: token cap 200 → none']],
    [{ more: { tools: [{ name: 'search' }] } }, ['✗ big: tools 0 B → 19 B']],
    [
      { more: { stream: false } },
      ['✗ big: is no longer streamed', '✗ the run: the first byte now waits until the answer has ended'],
    ],
    [{ buffers: true }, ['✗ the run: the first byte now waits until the answer has ended']],
    [{ serial: true }, ['✗ small #2: now waits for small, so 2 calls in a row become 3']],
    [{ first: true }, ['✗ small: is a new call to small, with a prompt of 64 B', '✗ the run: calls 3 → 4']],
    [
      { first: true, guard: `${GUARD} ${RULES}` },
      [
        '✗ small: is a new call to small, with a prompt of 64 B',
        '✗ small #2: system prompt 66 B → 1.2 kB (+1668%)',
        '✗ the run: calls 3 → 4',
      ],
    ],
    [
      { system: () => `${new Date().toISOString()} ${RULES}` },
      ['✗ big: the prefix that a cache can reuse fell from 98% to 0%: the system prompt now varies at byte 0'],
    ],
    [
      { system: (user) => RULES.replace('Rule 10', user) },
      ['✗ big: the prefix that a cache can reuse fell from 98% to 43%: the system prompt now varies at byte 495'],
    ],
  ])('%# is judged by what it asks for: %j', async (edits, expected) => {
    const models = await slowModels()
    const options = await snapshotOf(route(models))
    expect(await judgeCalls(await measure(route(models, edits)), options)).toEqual(expected)
  })

  test('fails with a few lines, and passes with a notice where it is lighter', async () => {
    const models = await slowModels()
    const options = await snapshotOf(route(models))
    const result = await measure(route(models, { serial: true, system: () => RULES.repeat(2) }))
    expect(await failure(expect(result).toMatchCallSnapshot(options))).toContain(`✗ the calls have grown
  big        system prompt 1.1 kB → 2.2 kB (+100%)
  small #2   now waits for small, so 2 calls in a row become 3
  If this is intended, accept it with -u`)
    const heavy = { ...options, name: 'heavy' }
    await expect(withoutSummary(await measure(route(models, { serial: true, first: true })))).toMatchCallSnapshot(heavy)
    expect(await judgeCalls(await measure(route(models)), heavy)).toEqual([
      '! the old small: is no longer called',
      '! small #2: no longer waits for small',
      '! the run: calls 4 → 3',
    ])
  })

  test('has the same differences in a comparison of functions', async () => {
    const models = await mockModels()
    const { differences } = await compare({
      base: route(models),
      head: route(models, { serial: true }),
      maxPairs: 10,
      inputs: INPUTS,
    })
    expect(differences).toContain('small #2: now waits for small, so 2 calls in a row become 3')
  })

  test.each([
    [{}, []],
    [{ serial: true }, ['✗ small #2: now waits for small, so 2 calls in a row become 3']],
    [{ buffers: true }, ['✗ the run: the first byte now waits until the answer has ended']],
  ])("in a replay is judged by today's code: %j", async (edits, expected) => {
    const [models, recording] = [await slowModels(), unusedPath()]
    const options = await snapshotOf(route(models), { recording, source: 'record' })
    expect(await judgeCalls(await measure(route(models, edits), { recording, source: 'replay' }), options)).toEqual(
      expected,
    )
  })
})

describe('the order', () => {
  /** Two branches of two calls. The server answers only in the order of `turns`. */
  async function branches(turns) {
    const answered = []
    const models = await mockModels(async ({ body }) => {
      await vi.waitUntil(() => turns[answered.length % 4] === body.model, { interval: 5, timeout: 60_000 })
      setTimeout(30).then(() => answered.push(body.model))
    })
    const branch = async (...names) => {
      for (const name of names) await models.chat(name, name)
    }
    return () => Promise.all([branch('a', 'b'), branch('c', 'd')])
  }

  test('of parallel branches never fails, however their speeds change', async () => {
    const results = []
    for (const turns of ['abcd', 'acbd', 'cdab', 'cabd']) results.push(await measure(await branches(turns)))
    for (const before of results) {
      const options = { file: unusedPath(), name: 'bot' }
      await expect(withoutSummary(before)).toMatchCallSnapshot(options)
      for (const after of results) expect(await judgeCalls(after, options)).toEqual([])
    }
  })

  test('is held across clients, and among the calls of one named step', async () => {
    const { url, chat } = await mockModels()
    const address = `${url}/v1/chat/completions`
    const calls = [
      () => chat('a'),
      () => got.post(address, { json: chatBody('b') }),
      () => axios.post(address, chatBody('c'), { proxy: false }),
    ]
    const inTurn = async () => {
      for (const call of calls) await call()
    }
    const together = () => Promise.all(calls.map((call) => call()))
    const warm = { warmup: 1 }
    expect(await judgeCalls(await measure(inTurn), await snapshotOf(together, warm))).toEqual([
      '✗ b: now waits for a',
      '✗ c: now waits for b, so 1 call in a row becomes 3',
    ])
    const named = { ...warm, steps: { map: () => true } }
    expect(await judgeCalls(await measure(inTurn, named), await snapshotOf(together, named))).toEqual([
      '✗ map: its calls start 1 at a time, and not 3',
    ])
  })
})

test('the tolerance option sets how much a prompt may grow', async () => {
  const { chat } = await mockModels()
  const options = await snapshotOf(() => chat('m', RULES))
  const longer = await measure(() => chat('m', RULES + RULES.slice(0, 220)))
  await expect(longer).toMatchCallSnapshot({ ...options, tolerance: '25%' })
  expect(await failure(expect(longer).toMatchCallSnapshot({ ...options, tolerance: '15%' }))).toContain('(+20.0%)')
})

test("one step's extra call fails, even if the run makes as many calls as before", async () => {
  const { chat } = await mockModels()
  const steps = { big: ({ model }) => model === 'big', small: ({ model }) => model === 'small' }
  const app = (models) => async () => {
    for (const model of models) await chat(model)
  }
  const options = await snapshotOf(app(['big', 'small', 'small']), { steps })
  expect(await judgeCalls(await measure(app(['big', 'big', 'small']), { steps }), options)).toEqual([
    '✗ big: calls in a run 1 → 2',
    '! small: calls in a run 2 → 1',
  ])
})

test("an agent's range is kept, and only a median beyond it fails", async () => {
  const { chat } = await mockModels()
  const agent = async (rounds) => {
    for (let round = 1; round <= rounds; round++) await chat('m', RULES, { user: 'So far. '.repeat(round) })
  }
  const options = await snapshotOf(agent, { inputs: [1, 2, 3] })
  expect(readJson(options.file).snapshots[0].calls).toEqual([1, 3])
  const judge = async (inputs) =>
    (await judgeCalls(await measure(agent, { inputs }), options)).filter((line) => line.startsWith('✗'))
  expect(await judge([3, 3, 5])).toEqual([])
  expect(await judge([3, 4, 4])).toEqual([
    '✗ m #4: is a new call to m, with a prompt of 1.1 kB',
    '✗ the run: calls at most 3 → 4',
  ])
})

test('a retry is no new call, and failed, unseen or selected calls are never judged', async () => {
  let refusing = () => false
  const models = await mockModels((_request, response, n) => refusing(n) && refuse(response, 500, { error: 'boom' }))
  const retrying = async (user) => (await models.open('m', RULES, { user })).ok || models.chat('m', RULES, { user })
  const options = await snapshotOf(retrying)
  refusing = (n) => n % 2 === 0
  expect(await judgeCalls(await measure(retrying), options)).toEqual([])
  const said = async (result) => oneLine(await failure(expect(result).toMatchCallSnapshot(options)))
  refusing = () => true
  expect(await said(await measure(retrying))).toContain('0 of 3 runs')
  refusing = () => false
  const unseen = () =>
    Promise.all([retrying('Hi'), fetch(`${models.url}/model/m/converse`, { method: 'POST', body: '{"messages":[]}' })])
  expect(await said(await measure(unseen))).toContain('unseen-calls')
  expect(await said(select(await measure(retrying), { model: 'm' }))).toContain('not a selection')
  expect(await said(resultOf(times(3, {})))).toContain('Measure a function')
})

describe('the file', () => {
  test('holds no time, machine or text, and an added step changes few of its lines', async () => {
    const [one, other] = [await slowModels(), await slowModels()]
    const options = await snapshotOf(route(one), {}, (result) => result)
    const before = read(options.file)
    expect(read((await snapshotOf(route(other), {}, (result) => result)).file)).toBe(before)
    expect(before).not.toMatch(/Rule|polite|invoices|127\.0|Ms"|\d{4}-\d\d|\$/)

    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await expect(await measure(route(one, { system: () => `${RULES} Smile.` }))).toMatchCallSnapshot(options)
    expect(read(options.file)).toBe(before)
    await expect(await measure(route(one, { first: true }))).toMatchCallSnapshot(options)
    const [old, updated] = [JSON.parse(before), readJson(options.file)].map(({ snapshots }) => snapshots[0].steps)
    expect(updated.slice(0, 3)).toEqual([
      old[0],
      { ...old[1], waitsFor: ['small #3'] },
      { ...old[2], waitsFor: ['small #3'] },
    ])
  })

  test('has an entry for each kind of server, and none is written in CI', async () => {
    const options = await snapshotOf(route(await slowModels({ [FAKE_HEADER]: '1' })))
    const real = await measure(route(await mockModels()))
    vi.stubEnv('CI', 'true')
    expect(oneLine(await failure(expect(real).toMatchCallSnapshot(options)))).toMatch(
      /no call snapshot "bot" on a real server.*only the other kind has one/,
    )
    vi.stubEnv('CI', '')
    await expect(real).toMatchCallSnapshot(options)
    expect(readJson(options.file).snapshots.map(({ server }) => server)).toEqual(['fake', 'real'])
  })

  test('is left alone when it is newer or damaged, even with -u', async () => {
    const result = await measure(route(await mockModels()))
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    for (const [content, said] of [
      ['{"formatVersion":3}', 'Upgrade the package'],
      ['{"formatVersion":1,"kind":"baseline"}', 'is not a call snapshot'],
      [
        '{"formatVersion":1,"kind":"call-snapshot","snapshots":[{"name":"a","server":"real","calls":[3,1]}]}',
        '"snapshots.0.calls" is not valid',
      ],
    ]) {
      const file = write(unusedPath(), content)
      expect(await failure(expect(result).toMatchCallSnapshot({ file, name: 'a' }))).toContain(said)
      expect(read(file)).toBe(content)
    }
  })
})
