import { setTimeout } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { benchmark, capacity, compare, merge, sweep } from '../../src/index.ts'
import { fixture, unusedPath } from '../support/files.ts'
import { codesOf, failure, times } from '../support/results.ts'
import { ASK, closedPort, mockOllama, refuse } from '../support/servers.ts'

const LAX = { ttftMs: { p95: { max: '1h' } } }

/** It answers one call at a time, and each takes at least this long. */
function serial(serviceMs) {
  let last = Promise.resolve()
  return mockOllama({ intercept: () => (last = last.then(() => setTimeout(serviceMs, false))) })
}

describe('a sweep', () => {
  test('over a rate that the server cannot serve certifies nothing, and gives the rate up early', async () => {
    const { url } = await serial(25)
    const swept = await sweep({ ...ASK, url, vary: { rate: [1000] }, maxInFlight: 8, budget: LAX })
    expect(swept).toMatchObject({ highestLoad: null, withinBudget: [false] })
    expect(codesOf(swept.results[0])).toContain('saturated')
    expect(swept.results[0].totals.sentPerSec).toBeLessThan(60)
    expect(swept.results[0].conditions.runs).toBeLessThan(1000)
  })

  test('with too few runs certifies nothing, and replays with runs left to the default', async () => {
    const options = {
      ...ASK,
      url: (await mockOllama()).url,
      vary: { rate: [100] },
      budget: LAX,
      recording: unusedPath(),
    }
    const recorded = await sweep({ ...options, runs: 5, source: 'record' })
    const replayed = await sweep({ ...options, source: 'replay' })
    for (const swept of [recorded, replayed])
      expect(swept).toMatchObject({ highestLoad: null, results: [{ notices: [{ code: 'short-load' }] }] })
  })

  test('keeps its other steps when a warm-up is refused, though every measured call succeeds', async () => {
    // After the first step's six calls, the second's two warm-ups are each tried three times.
    const { url } = await mockOllama({
      intercept: (_body, response, n) => n > 6 && n <= 12 && refuse(response, 429, 'slow down'),
    })
    const swept = await sweep({ ...ASK, url, vary: { concurrency: [1, 2, 3] }, budget: LAX })
    expect(swept).toMatchObject({ withinBudget: [true, false, true], highestLoad: 1 })
    expect(swept.results[1].warnings[0]).toEqual({
      code: 'failed-warm-up',
      message: expect.stringContaining('HTTP 429'),
    })
  })

  test('keeps its earlier steps when the load brings the server down', async () => {
    const server = await mockOllama({ intercept: (_body, _response, n) => n > 6 && !server.stop() })
    const swept = await sweep({ ...ASK, url: server.url, vary: { concurrency: [1, 2] }, budget: LAX })
    expect(swept).toMatchObject({ highestLoad: 1, results: [{ errorRate: 0 }, { errorRate: 1 }] })
  })

  test('still rejects a key that is refused', async () => {
    const { url } = await mockOllama({ intercept: (_body, response) => refuse(response, 401, 'who?') })
    expect(await failure(sweep({ ...ASK, url, vary: { concurrency: [1, 2] } }))).toContain('HTTP 401')
  })
})

test('on many streams, whose answers are decoded afterwards, every call counts, also in a recording', async () => {
  const { url } = await mockOllama({
    intercept: (_body, response, n) => n > 64 && n % 10 === 0 && refuse(response, 500, 'no'),
  })
  const options = { ...ASK, url, concurrency: 64, runs: 100, maxErrorRate: 0.1, recording: unusedPath() }
  const { samples, errors } = await benchmark({ ...options, source: 'record' })
  expect([samples.length, errors.length]).toEqual([90, 10])
  expect(await benchmark({ ...options, source: 'replay' })).toMatchObject({ samples, errors })
})

describe('capacity', () => {
  // A step makes four calls on each stream, at a dollar each, so this limit is 11 streams on any machine.
  const options = {
    ...ASK,
    concurrency: [1, 32],
    price: { input: 0, output: 25_000 },
    budget: { totals: { costUsd: { max: 45 } } },
  }

  test('finds the limit, gives its steps in order, and replays', async () => {
    const recording = unusedPath()
    const found = await capacity({ ...options, url: (await mockOllama()).url, recording, source: 'record' })
    expect(found).toMatchObject({
      option: 'concurrency',
      highestLoad: 11,
      values: found.values.toSorted((a, b) => a - b),
    })
    expect(found.withinBudget).toEqual(found.values.map((load) => load <= 11))

    const replay = { ...options, recording, source: 'replay' }
    expect(await capacity(replay)).toMatchObject({ highestLoad: 11, values: found.values })
    const looser = { ...replay, budget: { totals: { costUsd: { max: 500 } } } }
    expect(await failure(capacity(looser))).toContain('is not the one recorded')
  })

  test.each([
    [{ concurrency: 8 }, 'must be a range such as [1, 64]'],
    [{ concurrency: [8, 2] }, 'its lower end first'],
    [{ rate: [1, 2] }, 'give one range'],
    [{ budget: undefined }, 'budget'],
    [{ runs: 10 }, '10 runs cannot fill 32 streams'],
    [{ shard: '1/2' }, 'there is no "shard"'],
  ])('refuses %j before any call', async (more, message) => {
    expect(await failure(capacity({ ...options, url: await closedPort(), ...more }))).toContain(message)
  })
})

describe('a comparison under load', () => {
  test('sees a server that is as quick on one stream, and serves one call at a time', async () => {
    const [parallel, oneSlot] = [await mockOllama({ intercept: () => setTimeout(60, false) }), await serial(60)]
    const options = {
      ...ASK,
      base: { url: parallel.url },
      head: { url: oneSlot.url },
      concurrency: 8,
      recording: unusedPath(),
    }
    const comparison = await compare({ ...options, maxPairs: 20, source: 'record' })
    expect(comparison.metrics).toMatchObject({ totalTokPerSec: { verdict: 'regressed' } })
    expect(comparison.head.samples).toHaveLength(8 * comparison.pairs)
    expect((await compare({ ...options, maxPairs: 20, source: 'replay' })).metrics).toEqual(comparison.metrics)
  })

  test('gives both sides of a pair the same row, and only the first turn of a conversation', async () => {
    const { url, calls } = await mockOllama()
    const workload = times(40, (i) => ({ prompt: `row ${i}`, session: Math.floor(i / 2) }))
    const { base, head, notices } = await compare({
      model: 'demo',
      url,
      workload,
      base: { system: 'Old' },
      maxPairs: 10,
      metrics: ['tokPerSec'],
    })
    for (const side of [base, head]) expect(side.samples.map(({ row }) => row)).toEqual(times(10, (i) => 2 * i + 1))
    expect(calls.filter(({ messages }) => messages)).toEqual([])
    expect(notices[0].message).toContain('Only the first turn')
  })
})

describe('shards', () => {
  const workload = times(12, (i) => ({ prompt: `row ${i}`, maxTokens: 40 + i }))
  const measure = async (shards, more = {}) => {
    const { url } = await mockOllama({ phases: ({ options }) => ({ tokPerSec: options.num_predict }) })
    return Promise.all(shards.map((shard) => benchmark({ model: 'demo', url, workload, rate: 50, shard, ...more })))
  }

  test('send each row once between them, and their samples are pooled', async () => {
    const shards = await measure(['3/3', '1/3', '2/3'])
    const whole = merge(JSON.parse(JSON.stringify(shards)))
    expect(shards[0].samples.map(({ row }) => row)).toEqual([3, 6, 9, 12])
    expect(whole.samples.map(({ run }) => run)).toEqual(times(12, (i) => i + 1))
    // The mean of the shards' own would be 50.
    expect(whole.stats.tokPerSec).toMatchObject({ n: 12, p95: expect.closeTo(51, 3) })
    expect(whole.conditions).toMatchObject({ shard: 'all/3', runs: 12, rate: 50 })
    expect(codesOf(whole)).not.toContain('few-samples')
  })

  test('that did not run together say so, and give the rate that the server really had', async () => {
    const [first, second] = await measure(['1/2', '2/2'])
    const at = (shard, beganAt) => ({ ...shard, share: { ...shard.share, beganAt, lastSentMs: 200 } })
    const [together, apart] = [20, 10_800].map((ms) => merge([at(first, 0), at(second, ms)]))
    expect([together, apart].map(({ totals }) => totals.sentPerSec)).toEqual([50, 1])
    expect([together, apart].map((whole) => codesOf(whole).includes('shards-apart'))).toEqual([false, true])
  })

  test('are refused when one is missing, doubled or of another measurement', async () => {
    const [first, second] = await measure(['1/2', '2/2'])
    const [faster] = await measure(['2/2'], { rate: 60 })
    const [otherRows] = await measure(['2/2'], { runs: 10 })
    expect(() => merge([first])).toThrow('shard 2/2 is missing')
    expect(() => merge([first, second, second])).toThrow('shard 2/2 is given twice')
    expect(() => merge([first, faster])).toThrow('rate 50 → 60')
    expect(() => merge([first, otherRows])).toThrow('different measurements')
    expect(() => merge([merge([first, second]), second])).toThrow('result 1 is not a shard')
    expect(() => merge([fixture('ollama-smollm2-finals.jsonl')])).toThrow('is not a shard')
    expect(() => merge([])).toThrow("give a list of the shards' results")
  })

  test('wait for their start, and refuse one that has passed', async () => {
    const startAt = Date.now() + 10_000
    const [{ share }] = await measure(['1/2'], { startAt })
    expect(share.beganAt).toBeGreaterThan(startAt - 50)
    expect(await failure(measure(['1/2'], { startAt: new Date(Date.now() - 60_000) }))).toMatch(
      /had passed \d+ s before/,
    )
  })
})
