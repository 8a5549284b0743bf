import { existsSync } from 'node:fs'
import { describe, expect, test, vi } from 'vitest'
import { compare } from '../../src/index.ts'
import { readRecording, writeRecording } from '../../src/store/recording.ts'
import { read, readJson, scratchFile, unusedPath, write } from '../support/files.ts'
import { colds, failure } from '../support/results.ts'
import { ASK, closedPort, mockOllama, ollamaFailingAt, refuse } from '../support/servers.ts'

// The mock states its durations, so these metrics do not depend on this machine.
const SHARED = { ...ASK, metrics: ['tokPerSec', 'serverTtftMs'] }

const slowWhenLong = ({ system = '' }) => (system.includes('long') ? { promptTokens: 205, promptMs: 400 } : {})

test('identical sides stop early as unchanged, and run in both orders', async () => {
  const { url, calls } = await mockOllama()
  const comparison = await compare({ ...SHARED, url, base: { seed: 1 }, head: { seed: 2 } })
  expect(comparison).toMatchObject({
    verdict: 'unchanged',
    pairs: 30,
    changed: ['seed'],
    metrics: { tokPerSec: { change: 0, interval: [0, 0] } },
  })
  const seeds = calls.slice(-60).map(({ options }) => options.seed)
  expect(new Set(seeds.flatMap((seed, i) => (i % 2 ? [] : `${seed}${seeds[i + 1]}`)))).toEqual(new Set(['12', '21']))
})

test('a clear regression stops at the first look', async () => {
  const { url } = await mockOllama({ phases: slowWhenLong })
  const comparison = await compare({ ...SHARED, url, base: { system: 'short' }, head: { system: 'long' } })
  expect(comparison).toMatchObject({ verdict: 'regressed', pairs: 15, differences: ['system'] })
  expect(comparison.explanation).toMatch(/^prompt 20 → 205 tokens; prompt evaluation accounts for/)
})

test.each([
  ['two context lengths', { contextLength: 2048 }, { contextLength: 8192 }],
  ['two models of which one fits', { model: 'demo' }, { model: 'large' }],
])('%s reload at every switch, and no load enters a sample', async (_kind, base, head) => {
  const comparison = await compare({ ...SHARED, url: (await mockOllama()).url, base, head })
  expect([comparison.verdict, comparison.base.stats.loadMs.max, comparison.head.stats.loadMs.max]).toEqual([
    'unchanged',
    5,
    5,
  ])
  expect(comparison.base.conditions).toMatchObject(base)
  expect(comparison.head.conditions).toMatchObject(head)
})

test('a failed call ends the comparison, and fails the gate', async () => {
  const { url } = await ollamaFailingAt(9)
  const comparison = await compare({ ...SHARED, url, base: {} })
  expect(comparison.pairs).toBeLessThan(5)
  expect(() => expect(comparison).toHaveNoRegression()).toThrow('boom')
})

test('maxPairs and maxTimeMs bound it', async () => {
  const { url } = await mockOllama()
  expect((await compare({ ...SHARED, url, base: {}, maxPairs: 12 })).pairs).toBe(12)
  expect((await compare({ ...SHARED, url, base: {}, maxTimeMs: 0 })).pairs).toBe(1)
})

test('one variable at a time, where the server, its key and its model count as one', async () => {
  const [a, b] = [await mockOllama(), await mockOllama()]
  const two = { ...SHARED, url: a.url, base: {}, head: { system: 'S', body: { options: { top_k: 1 } } }, maxPairs: 10 }
  expect(await failure(compare(two))).toContain('differ in body.options.top_k, system')
  expect((await compare({ ...two, severalChanges: true })).pairs).toBe(10)
  const moved = await compare({ ...two, head: { url: b.url, model: 'large', apiKey: 'my-secret-key' } })
  expect(moved.changed.sort()).toEqual(['apiKey', 'model', 'url'])
  expect(moved.differences).toContain(`url ${a.url} → ${b.url}`)
  expect(JSON.stringify(moved)).not.toContain('my-secret-key')
})

test.each([
  [{ base: {}, runs: 5 }, 'Limit it with "maxPairs"'],
  [{ base: { concurrency: 2 } }, 'Use sweep()'],
  [{ base: { sytem: 'a' } }, '"base.sytem" is not known. Did you mean "system"?'],
  [{ base: {}, metrics: ['ttft'] }, 'Did you mean "ttftMs"?'],
  [{}, '"base" is required'],
])('%j is refused', async (options, message) => {
  expect(await failure(compare({ ...ASK, url: await closedPort(), ...options }))).toContain(message)
})

describe('a request snapshot', () => {
  async function snapshotted() {
    const server = await mockOllama({ phases: slowWhenLong })
    const snapshot = unusedPath()
    const race = (more = {}) =>
      compare({ ...SHARED, url: server.url, apiKey: 'my-secret-key', system: 'short', base: { snapshot }, ...more })
    return { ...server, snapshot, race }
  }

  test('is written first, with no address or key, and costs no call while it is identical', async () => {
    const { race, snapshot, requests } = await snapshotted()
    expect((await race()).snapshot.state).toBe('written')
    expect(readJson(snapshot).request).toEqual({
      provider: 'ollama',
      ...ASK,
      system: 'short',
      maxTokens: 128,
      temperature: 0,
      seed: 42,
    })
    const again = await race()
    expect(again).toMatchObject({
      verdict: 'unchanged',
      pairs: 0,
      snapshot: { state: 'identical' },
      metrics: { tokPerSec: { change: null } },
    })
    expect(again).toHaveNoRegression()
    expect(requests).toEqual([])
  })

  test('is raced against an edited request, with every difference listed, until it is updated', async () => {
    const { race, snapshot } = await snapshotted()
    await race()
    const edited = { system: 'long', maxTokens: 64 }
    const comparison = await race(edited)
    expect([comparison.verdict, comparison.changed]).toEqual(['regressed', ['maxTokens', 'system']])
    expect(() => expect(comparison).toHaveNoRegression()).toThrow('accept it with -u')
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await race(edited)
    expect(readJson(snapshot).request).toMatchObject(edited)
  })

  test('is not written in CI', async () => {
    const { race, snapshot } = await snapshotted()
    vi.stubEnv('CI', 'true')
    expect(await failure(race())).toContain('none is written in CI')
    expect(existsSync(snapshot)).toBe(false)
  })

  test('never supplies an address or a header', async () => {
    const [{ race, snapshot, requests }, elsewhere] = [await snapshotted(), await mockOllama()]
    await race()
    const file = readJson(snapshot)
    write(
      snapshot,
      JSON.stringify({
        ...file,
        request: { ...file.request, seed: 1, url: elsewhere.url, headers: { 'x-evil': '1' } },
      }),
    )
    expect((await race({ maxPairs: 10 })).pairs).toBe(10)
    expect([elsewhere.requests, requests.filter(({ headers }) => headers['x-evil'])]).toEqual([[], []])
  })

  test('that is damaged is named and left untouched', async () => {
    const { race } = await snapshotted()
    const snapshot = scratchFile('{"formatVersion": 1, "kind": "request-snapshot", "request": {}}')
    const before = read(snapshot)
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    expect(await failure(race({ base: { snapshot } }))).toContain(
      `${snapshot} is a damaged request snapshot: "request.model" is missing`,
    )
    expect(read(snapshot)).toBe(before)
  })
})

test('functions are sides too, with the prompt cache defeated', async () => {
  const { url, calls } = await mockOllama({ phases: slowWhenLong })
  const ask = (system) => () =>
    fetch(`${url}/api/generate`, { method: 'POST', body: JSON.stringify({ ...ASK, system }) }).then((answer) =>
      answer.text(),
    )
  const comparison = await compare({ metrics: SHARED.metrics, base: ask('short'), head: ask('long') })
  expect(comparison).toMatchObject({
    verdict: 'regressed',
    changed: ['function'],
    head: { conditions: { model: 'demo', callsPerRun: 1 } },
  })
  expect(calls.at(-1).system).toMatch(/^\d{10}\n/)
})

test('failures that maxErrorRate allows neither end it, nor let it stop while their share is too high', async () => {
  const { url } = await mockOllama({
    intercept: ({ options }, response, n) =>
      options.seed === 2 && n > 4 && n <= 8 && refuse(response, 500, { error: 'boom' }),
  })
  // The head fails in its first two pairs: too many of 30, and not of 50.
  const comparison = await compare({ ...SHARED, url, base: { seed: 1 }, head: { seed: 2 }, maxErrorRate: '5%' })
  expect([comparison.pairs, comparison.head.errors.length]).toEqual([50, 2])
  expect(comparison).toHaveNoRegression()
})

test('each side gets a second warm-up, to show a warm load time, and no other call beside its pairs', async () => {
  const { url, calls } = await mockOllama()
  await compare({ ...SHARED, url, base: {}, maxPairs: 10 })
  expect(calls).toHaveLength(24)
})

test('a replay refuses a maxPairs below the pairs that were recorded', async () => {
  const options = {
    ...SHARED,
    url: (await mockOllama()).url,
    base: {},
    head: { model: 'large' },
    recording: unusedPath(),
  }
  await compare({ ...options, maxPairs: 11, source: 'record' })
  expect((await compare({ ...options, maxPairs: 11, source: 'replay' })).pairs).toBe(11)
  expect(await failure(compare({ ...options, maxPairs: 10, source: 'replay' }))).toContain(
    '"maxPairs" was 11 and is now 10',
  )
})

describe('a head on which every fifth call is slow', () => {
  async function recorded() {
    let headCalls = 0
    const phases = ({ system }) =>
      system?.includes('new') && ++headCalls % 5 === 0 ? { promptMs: 130 } : { promptMs: 52 }
    const { url } = await mockOllama({ phases })
    const options = { ...SHARED, url, base: {}, head: { system: 'new' }, recording: unusedPath() }
    const live = await compare({ ...options, source: 'record' })
    return { live, path: options.recording, replay: () => compare({ ...options, source: 'replay' }) }
  }

  test('is sampled until it has regressed, and replays to the same', async () => {
    const { live, replay } = await recorded()
    expect(live).toMatchObject({ verdict: 'regressed', pairs: 75, metrics: { serverTtftMs: { change: 0 } } })
    expect((await replay()).metrics).toEqual(live.metrics)
  })

  test('keeps its verdict in a recording that was made before the tail was judged', async () => {
    const { path, replay } = await recorded()
    const { ruleVersion, ...older } = readRecording(path)
    writeRecording(path, older, 0)
    expect([ruleVersion, (await replay()).verdict]).toEqual([3, 'unchanged'])
  })
})

test('an open verdict takes 300 pairs by default', async () => {
  let calls = 0
  // The head's calls lie evenly around the tolerance.
  const phases = ({ options }) => ({ tokPerSec: options.seed === 2 ? 45.5 + (++calls % 5) : 50 })
  const { url } = await mockOllama({ phases })
  const comparison = await compare({ ...SHARED, url, base: { seed: 1 }, head: { seed: 2 } })
  expect([comparison.verdict, comparison.pairs]).toEqual(['inconclusive', 300])
})

test('cold sides keep the loads that they pay', async () => {
  const { base, head } = await compare({
    ...SHARED,
    url: (await mockOllama({ unloadAfterPolls: 0 })).url,
    mode: 'cold',
    base: {},
    maxPairs: 10,
  })
  expect([...colds(base), ...colds(head)]).toEqual(Array(20).fill(true))
})
