// Where a run ends, and which of an app's requests are model calls.

import { setTimeout } from 'node:timers/promises'
import axios from 'axios'
import { describe, expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { mockModels, ONCE, stepsOf } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { codesOf, failure } from '../support/results.ts'
import { refuse, serve } from '../support/servers.ts'

const post = (url, body) => fetch(url, { method: 'POST', body: JSON.stringify(body) }).then((answer) => answer.text())

describe('a run does not end before the stream that it returns', () => {
  async function measure(wrap, options) {
    const { chat, open } = await mockModels()
    const app = async () => (await chat('guard')) && wrap(await open('big', 'Answer.', { stream: true }))
    return (await observe(app, { ...ONCE, ...options })).runs[0]
  }

  const IN_FIELDS = [
    ['an unknown field', ({ body }) => ({ sources: [], answer: body })],
    ['a nested list', ({ body }) => [{ parts: { answer: body.values() } }]],
    ['the second of two streams', ({ body }) => ({ status: ReadableStream.from(['ok']), answer: body })],
  ]
  const ALWAYS_TIMED = [
    ['a Response in a field', (response) => ({ response })],
    ['a closure', (response) => ({ read: () => response.text() })],
    ['an instance of a class', (response) => new Map([['answer', response]])],
  ]

  test.each([...IN_FIELDS, ...ALWAYS_TIMED])('in %s', async (_where, wrap) => {
    const { runMs, timeline, serialCalls } = await measure(wrap, { consume: true })
    expect([runMs >= timeline[1].lastOutputMs - 0.01, serialCalls]).toEqual([true, 2])
  })

  test.each(IN_FIELDS)('in %s, and has no time without `consume`', async (_where, wrap) =>
    expect((await measure(wrap, {})).runMs).toBeNull(),
  )

  test('but a stream that the app has read, or a cyclic value, changes nothing', async () => {
    const { runMs } = await measure(async ({ body }) => {
      const value = { chunks: [], raw: body.values(), self: {} }
      for await (const chunk of value.raw) value.chunks.push(chunk)
      return Object.assign(value, { self: value })
    }, {})
    expect(runMs).toBeGreaterThan(0)
  })
})

describe('timeoutMs', () => {
  test('fails the run of a function that never settles', async () => {
    const { chat } = await mockModels()
    const { runs } = await observe(() => chat('big').then(() => new Promise(() => {})), { ...ONCE, timeoutMs: 500 })
    expect(runs).toMatchObject([
      { runMs: null, error: { kind: 'timeout', message: expect.stringContaining('timeoutMs') } },
    ])
  })

  test('does not limit a run whose calls take longer together', async () => {
    const { chat } = await mockModels(() => setTimeout(250))
    const app = async () => {
      for (let round = 0; round < 5; round++) await chat('big')
    }
    expect((await observe(app, { ...ONCE, timeoutMs: 1000 })).runs).toMatchObject([{ calls: 5, error: null }])
  })
})

describe('a request on an unknown route', () => {
  const USAGE = { usage: { input_tokens: 90_000, output_tokens: 9 } }

  async function appCalling(answer, body, send = post) {
    const { chat } = await mockModels()
    const { url, requests } = await serve(() => answer)
    return { requests, app: () => Promise.all([chat('small'), send(`${url}/v2/ponder`, body)]) }
  }

  test.each([
    ['fetch', post],
    ['axios', (url, body) => axios.post(url, body, { proxy: false })],
  ])('through %s is named if it names a model and counts tokens, and a replay blocks it', async (_client, send) => {
    const { app, requests } = await appCalling(USAGE, { model: 'big' }, send)
    const options = { ...ONCE, recording: unusedPath() }
    const result = await observe(app, { ...options, source: 'record' })
    expect(result.warnings).toContainEqual({ code: 'unseen-calls', message: expect.stringContaining('/v2/ponder') })
    expect(() => expect(result).toMeetBudget({ calls: { max: { max: 9 } } })).toThrow('unseen-calls')
    expect(await failure(observe(app, { ...options, source: 'replay' }))).toMatch(/\/v2\/ponder.*alsoRecord/)
    expect(requests).toHaveLength(1)
  })

  test.each([
    ['names no model', USAGE, { car: 'big' }],
    ['counts no tokens', { price: 9 }, { model: 'estate' }],
  ])('is no call if it %s', async (_why, answer, body) =>
    expect((await observe((await appCalling(answer, body)).app, ONCE)).runs[0].calls).toBe(1),
  )
})

describe("the app's own route", () => {
  const ASKED = { model: 'big', messages: [{ role: 'user', content: 'Hi' }] }

  async function ownRoute(path, body, status = 200) {
    const { chat, calls } = await mockModels()
    const { url } = await serve(async (_request, response) => refuse(response, status, await chat('inner')))
    return { calls, app: () => post(url + path, body) }
  }

  test.each([
    ['/api/chat', { model: 'big', messages: [{ role: 'user', parts: [{ type: 'text', text: 'Hi' }] }] }],
    ['/api/chat', ASKED],
    ['/v1/chat/completions', ASKED],
    ['/api/ask', ASKED],
  ])('at %s is no model call, live or in a replay', async (path, body) => {
    const { app, calls } = await ownRoute(path, body)
    const options = { runs: 2, scope: 'process' as const, recording: unusedPath() }
    for (const source of ['record', 'replay'] as const) {
      const result = await observe(app, { ...options, source })
      expect([result.runs.map(stepsOf), result.errors, calls.length]).toEqual([[['inner'], ['inner']], [], 3])
      expect(codesOf(result)).not.toContain('unseen-calls')
    }
  })

  test("at /api/chat points to scope: 'process' where that is missing", async () =>
    expect(await failure(observe((await ownRoute('/api/chat', ASKED)).app, ONCE))).toContain("scope: 'process'"))

  test('fails the run with a 500, even if the function returns only the text', async () => {
    const result = await observe((await ownRoute('/api/ask', {}, 500)).app, { ...ONCE, scope: 'process' })
    expect(result.runs[0].error).toMatchObject({ kind: 'http', status: 500 })
    expect(() => expect(result).toHaveErrorRateBelow('1%')).toThrow()
  })

  test("fails the run with a 500 in a Lambda handler's result", async () => {
    const { chat } = await mockModels()
    const { runs } = await observe(async () => ({ statusCode: 500, body: await chat('big') }), ONCE)
    expect(runs[0].error).toMatchObject({ kind: 'http', status: 500 })
  })
})

test('a function may return an assertion, which throws when an unknown property is read', async () => {
  const { chat } = await mockModels()
  const { runs } = await observe(async () => expect(await chat('big')).toBeTruthy(), ONCE)
  expect(runs[0].error).toBeFalsy()
  expect(stepsOf(runs[0])).toHaveLength(1)
})
