// Observing a backend in another process.

import { setTimeout } from 'node:timers/promises'
import { beforeEach, describe, expect, test } from 'vitest'
import { compare, observe } from '../../src/index.ts'
import { FAKE_HEADER } from '../../src/protocol/exchange.ts'
import { chatBody, mockModels, ONCE, stepsOf } from '../support/apps.ts'
import { BACKEND_KEY, relayTo, startBackend } from '../support/backend.ts'
import { read, unusedPath } from '../support/files.ts'
import { codesOf, failure, oneLine } from '../support/results.ts'
import { refuse } from '../support/servers.ts'

beforeEach(() => expect.setState({ snapshotState: undefined }))

const HANDLERS = `{
  '/one': () => chat('answer'),
  '/two': async () => (await chat('guard'), chat('answer')),
  '/api/chat': () => chat('answer'),
  '/none': async () => 'Hello',
  // The pause is far more than calls in this process may have between them and still start together.
  '/parallel': async () => {
    const guard = await open('guard')
    return (await Promise.all([guard.text(), sleep(15).then(() => chat('answer'))]))[1]
  },
  '/title': async () => (await chat('answer'), void sleep(20).then(() => chat('title'))),
  '/streams': async (response) => {
    for await (const chunk of (await open('answer', { stream: true })).body) response.write(chunk)
  },
  '/buffers': () => chat('answer', { stream: true }),
  '/retries': () => chat('flaky').catch(() => chat('answer')),
  '/image': async () => (await chat('answer'), fetch(process.env.OPENAI_BASE_URL + '/images/generations', { method: 'POST', body: '{}' })).then((got) => got.text()),
}`

async function setUp(before = undefined) {
  const server = await mockModels(before)
  const relay = await relayTo(server.url)
  return { server, relay, ...(await startBackend(relay, HANDLERS)) }
}

async function setUpWithNoServer() {
  const relay = await relayTo()
  return { relay, ...(await startBackend(relay, HANDLERS)) }
}

const countsOf = ({ runs }) => runs.map(({ calls }) => calls)

async function snapshotOf(result) {
  const options = { file: unusedPath(), name: 'backend' }
  await expect(result).toMatchCallSnapshot(options)
  return options
}

const changeOf = async (result, options) => oneLine(await failure(expect(result).toMatchCallSnapshot(options)))

describe('a run', () => {
  test("has the backend's calls beside the function's own, each once", async () => {
    const { server, relay, route } = await setUp()
    const app = async () => {
      await server.chat('own')
      const body = JSON.stringify(chatBody('own-relayed'))
      await (await fetch(`${relay.url}/v1/chat/completions`, { method: 'POST', body })).text()
      return route('/two')()
    }
    const result = await observe(app, { relay, runs: 3, warmup: 0 })
    expect(result.runs.map(stepsOf)).toEqual(Array(3).fill(['own', 'own-relayed', 'guard', 'answer']))
    expect(result.conditions.url).toBe(server.url)
    expect(result).toMeetBudget({ serialCalls: { min: { min: 4 } }, runOutputTokens: { min: { min: 160 } } })
    expect(await failure(() => expect(result).toMeetBudget({ calls: { max: { max: 3 } } }))).toContain('at most 3')
  })

  test('has a background call that starts within settleMs', async () => {
    const { relay, route } = await setUp()
    const { runs } = await observe(route('/title'), { relay, runs: 2, warmup: 0, settleMs: 1000 })
    const flags = runs.map(({ timeline }) => timeline.map(({ background = false }) => background))
    expect(flags).toEqual(Array(2).fill([false, true]))
  })

  test('takes turns with the runs of another measurement', async () => {
    const { relay, route } = await setUp()
    const measuring = ['/one', '/two'].map((path) => observe(route(path), { relay, runs: 2, lock: false }))
    expect((await Promise.all(measuring)).map(countsOf)).toEqual([
      [1, 1],
      [2, 2],
    ])
  })

  test("does not count the backend's own route, though it looks like a model's", async () => {
    const { relay, route, url } = await setUp()
    const app = route('/api/chat', { method: 'POST', body: JSON.stringify(chatBody('front')) })
    const recording = unusedPath()
    for (const options of [
      { source: 'record', recording },
      { source: 'replay', recording },
      { fake: true, backend: url },
    ])
      expect(stepsOf((await observe(app, { relay, ...ONCE, ...options })).runs[0])).toEqual(['answer'])
    const { notices } = await observe(app, { relay, ...ONCE, fake: true })
    expect(notices.map(({ message }) => message).join()).toContain('pass its address as "backend"')
  })

  test('names the calls that cannot be measured, and those that a redirect takes past the relay', async () => {
    const elsewhere = await mockModels()
    const { relay, route } = await setUp(
      ({ body, path }, response) =>
        body.model === 'guard' && refuse(response, 307, '', { location: elsewhere.url + path }),
    )
    for (const [path, reason] of [
      ['/image', '/images/generations'],
      ['/two', 'redirected past the relay'],
    ]) {
      const result = await observe(route(path), { relay, ...ONCE })
      expect(result.warnings.find(({ code }) => code === 'unseen-calls').message).toContain(reason)
      expect(() => expect(result).toMeetBudget({ calls: { max: { max: 9 } } })).toThrow()
    }
  })
})

describe('a call snapshot', () => {
  test('takes calls that overlap in time as parallel, live and in a replay', async () => {
    let onAnswer = () => {}
    let overlaps = true
    const { relay, route } = await setUp(async ({ body }, response) => {
      response.setHeader(FAKE_HEADER, '1')
      if (body.model === 'answer') onAnswer()
      if (body.model === 'answer' || !overlaps) return false
      response.flushHeaders()
      await new Promise<void>((resolve) => (onAnswer = resolve))
      return response.end(JSON.stringify({ choices: [{ message: { content: 'a' }, finish_reason: 'stop' }] }))
    })
    const options = { relay, ...ONCE, recording: unusedPath() }
    const snapshot = await snapshotOf(await observe(route('/parallel'), { ...options, source: 'record' }))
    await expect(await observe(route('/parallel'), { ...options, source: 'replay' })).toMatchCallSnapshot(snapshot)
    overlaps = false
    for (const source of ['replay', 'live'])
      expect(await changeOf(await observe(route('/two'), { ...options, source }), snapshot)).toContain(
        'answer now waits for guard',
      )
  })

  test('needs no server with fake, and fails on a lost stream or an added call', async () => {
    const { relay, route } = await setUpWithNoServer()
    const measure = (path) => observe(route(path), { relay, runs: 2, fake: true })
    const result = await measure('/streams')
    expect([result.conditions.source, codesOf(result)]).toEqual(['fake', expect.not.arrayContaining(['unseen-calls'])])
    const snapshot = await snapshotOf(result)
    expect(await changeOf(await measure('/buffers'), snapshot)).toContain('first byte now waits')
    expect(await changeOf(await measure('/two'), snapshot)).toContain('guard is a new')
  })

  test('with fake, nothing reaches the server that "to" names', async () => {
    const { server, relay, route } = await setUp()
    expect(countsOf(await observe(route('/two'), { relay, ...ONCE, fake: true }))).toEqual([2])
    expect(server.requests).toEqual([])
    await route('/one')()
    expect(server.calls).toHaveLength(1)
  })
})

describe('a recording', () => {
  test('replays with no server, failures included, and refuses another request', async () => {
    const live = await setUp(({ body }, response) => body.model === 'flaky' && response.destroy())
    const options = { runs: 2, recording: unusedPath(), maxErrorRate: 1 }
    const recorded = await observe(live.route('/retries'), { ...options, relay: live.relay, source: 'record' })
    const { relay, route } = await setUpWithNoServer()
    const replayed = await observe(route('/retries'), { ...options, relay, source: 'replay' })
    expect([replayed.stats, replayed.errors.length]).toEqual([recorded.stats, 2])

    const calls = live.server.calls.length
    const changed = observe(live.route('/two'), { ...options, relay: live.relay, source: 'replay' })
    expect(await failure(changed)).toContain('a call to guard')
    expect(live.server.calls).toHaveLength(calls)
  })

  test('holds no key, and nor does the result, though the server got it and quotes it', async () => {
    const { server, relay, route } = await setUp(
      ({ body, headers }, response) =>
        body.model === 'guard' && refuse(response, 401, { error: { message: `Bad key: ${headers.authorization}` } }),
    )
    const options = { relay, ...ONCE, recording: unusedPath(), keepText: true, maxErrorRate: 1 }
    const result = await observe(route('/two'), { ...options, source: 'record' })
    expect(server.requests[0].headers.authorization).toBe(`Bearer ${BACKEND_KEY}`)
    for (const written of [read(options.recording), JSON.stringify(result)]) {
      expect(written).toContain('Bad key')
      expect(written).not.toContain(BACKEND_KEY)
    }
  })
})

test('the sides of a comparison share a relay, which adds the prefix that defeats the prompt cache', async () => {
  const { server, relay, route } = await setUp()
  const sides = { base: route('/one'), head: route('/two') }
  const comparison = await compare({ ...sides, relay, settleMs: 0, metrics: ['calls'], maxPairs: 10 })
  expect([comparison.verdict, comparison.base.stats.calls.max, comparison.head.stats.calls.min]).toEqual([
    'regressed',
    1,
    2,
  ])
  expect(new Set(server.calls.map(({ messages }) => JSON.stringify(messages))).size).toBe(server.calls.length)
})

describe('errors', () => {
  test('when no call is seen, the remedy is the relay', async () => {
    const { relay, route } = await setUp()
    expect(await failure(observe(route('/one')))).toContain('send them through startRelay()')
    expect(await failure(observe(route('/none'), { relay }))).toContain('Start the backend with relay.env')
  })

  test('a call that passes timeoutMs is ended for the backend too', async () => {
    const { relay, route } = await setUp(() => setTimeout(60_000, true, { ref: false }))
    const { errors } = await observe(route('/one'), { relay, ...ONCE, timeoutMs: 2000, maxErrorRate: 1 })
    expect(errors[0].kind).toBe('timeout')
  })

  test('options that cannot work are refused', async () => {
    const relay = await relayTo()
    const refusal = (options) => failure(observe(() => {}, options))
    expect(await refusal({ relay })).toContain('Give startRelay() a "to"')
    expect(await refusal({ relay, concurrency: 2 })).toContain('with a relay, runs that overlap')
    expect(await refusal({ backend: relay.url })).toContain('Pass "relay" too')
    expect(await refusal({ relay: relay.url })).toContain('must be the result of `await startRelay()`')
    await relay.close()
    expect(await refusal({ relay, fake: true })).toContain('still be open')
  })
})
