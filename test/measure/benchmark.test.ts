import { describe, expect, test, vi } from 'vitest'
import { benchmark, shouldSkip, sweep } from '../../src/index.ts'
import { script } from '../support/process.ts'
import { codesOf, colds, failure, line } from '../support/results.ts'
import { ASK, closedPort, DIGEST, handled, mockOllama, refuse, serve } from '../support/servers.ts'

test('a warm benchmark warms up first, and reports its conditions', async () => {
  const { url, calls } = await mockOllama()
  const result = await benchmark({
    ...ASK,
    url,
    contextLength: 2048,
    task: 'code',
    body: { options: { temperature: 0.5 }, think: false },
  })
  expect(calls).toHaveLength(6)
  expect(calls[0]).toMatchObject({
    truncate: false,
    think: false,
    options: { num_predict: 128, num_ctx: 2048, temperature: 0.5, seed: 42 },
  })
  expect(colds(result)).toEqual([false, false, false, false, false])
  expect(result.conditions).toMatchObject({
    ...{
      digest: DIGEST,
      quantization: 'Q4_K_M',
      contextLength: 2048,
      gpuShare: 1,
      serverVersion: '9.9.9',
      hardware: expect.stringContaining('GiB'),
    },
    ...{
      mode: 'warm',
      runs: 5,
      concurrency: 1,
      temperature: 0.5,
      seed: 42,
      promptTokens: 20,
      task: 'code',
      source: 'live',
    },
  })
})

test('messages go to the chat route, and null leaves a parameter out', async () => {
  const { url, requests } = await mockOllama()
  await benchmark({
    url,
    model: 'demo',
    system: 'S',
    messages: [{ role: 'user', content: 'U' }],
    temperature: null,
    seed: null,
    promptCache: 'allow',
  })
  const { path, body } = requests.at(-1)
  expect([path, body.messages.map(({ content }) => content), body.options]).toEqual([
    '/api/chat',
    ['S', 'U'],
    { num_predict: 128 },
  ])
})

test("the cache prefix is new for every call, of one length, and leads the model's built-in system prompt", async () => {
  const { url, calls } = await mockOllama({ system: 'Built in.' })
  await benchmark({ url, model: 'demo', prompt: ['a', 'b'], runs: 3 })
  expect(calls.map(({ prompt }) => prompt)).toEqual(['a', 'a', 'b', 'a'])
  expect(calls.filter(({ system }) => /^\d{10}\nBuilt in\.$/.test(system))).toHaveLength(4)
  expect(new Set(calls.map(({ system }) => system)).size).toBe(4)
})

test('a context that was clamped shows as the one in force', async () => {
  const result = await benchmark({ ...ASK, url: (await mockOllama()).url, contextLength: 99_999 })
  expect(result.conditions.contextLength).toBe(8192)
  expect(codesOf(result)).toContain('context-limited')
})

describe('cold runs', () => {
  test.each([
    ['cold', [true, true, true]],
    ['cold-then-warm', [true, false, false]],
  ])('in mode %s wait until the model is really gone', async (mode, expected) => {
    const { url, state } = await mockOllama()
    state.resident = { model: 'demo' }
    expect(colds(await benchmark({ ...ASK, url, mode, runs: 3 }))).toEqual(expected)
  })

  test('that paid no load are not believed', async () => {
    const result = await benchmark({
      ...ASK,
      url: (await mockOllama({ phases: () => ({ loadMs: 120 }) })).url,
      mode: 'cold',
    })
    expect(colds(result)).not.toContain(true)
    expect(codesOf(result)).toContain('not-cold')
  })

  test('are an error while another client keeps the model loaded', async () => {
    const { url, state } = await mockOllama({ unloadAfterPolls: Infinity })
    state.resident = { model: 'demo' }
    expect(await failure(benchmark({ ...ASK, url, mode: 'cold', timeoutMs: 200 }))).toContain('Stop the other clients')
  })
})

test('every warm-up ends before any measured call starts, and then all streams run at once', async () => {
  const log = []
  const waiting = []
  const intercept = async (_body, _response, n) => {
    log.push('start')
    const released = new Promise((resolve) => waiting.push(resolve))
    if (n % 3 === 0) for (const release of waiting.splice(0)) release()
    await released
    // One warm-up lingers, so that a stream which did not wait for it would start a measured call meanwhile.
    if (n === 1) await new Promise((resolve) => setTimeout(resolve, 300))
    log.push('end')
  }
  const result = await benchmark({ ...ASK, url: (await mockOllama({ intercept })).url, concurrency: 3, runs: 6 })
  expect(log.slice(0, 9).join(' ')).toBe('start start start end end end start start start')
  expect(result.samples.map(({ run }) => run)).toEqual([1, 2, 3, 4, 5, 6])
})

test('the next measurement gets a new connection, though it may get the same thread', async () => {
  const { url, sockets } = await mockOllama()
  for (const runs of [1, 2]) {
    expect((await benchmark({ ...ASK, url, runs })).samples).toHaveLength(runs)
    await vi.waitUntil(() => sockets.size === 0, 30_000)
  }
})

test('under open-loop load, a call that waits for a place is timed from when it was due', async () => {
  const intercept = (_body, _response, n) => n === 2 && new Promise((resolve) => setTimeout(resolve, 400, false))
  const { samples, conditions } = await benchmark({
    ...ASK,
    url: (await mockOllama({ intercept })).url,
    rate: 1000,
    maxInFlight: 1,
  })
  // A slower machine only makes these longer.
  expect(samples.filter(({ clientTtftMs }) => clientTtftMs > 350)).toHaveLength(5)
  expect(conditions).toMatchObject({ rate: 1000, concurrency: 1 })
})

describe('a measured call that fails is data', () => {
  const endless = (response) => {
    const more = () => response.write(Buffer.alloc(2 ** 20, 'a'), (error) => error || more())
    more()
  }
  test.each([
    ['http', (response) => refuse(response, 503, { error: 'busy' })],
    ['timeout', (response) => response.write(line({ response: 'a', done: false }))],
    ['stream', (response) => response.write(line({ response: 'a', done: false }), () => response.destroy())],
    ['network', (response) => response.destroy()],
    ['protocol', (response) => response.end('nonsense')],
    ['limit', endless],
  ])('of kind %s', async (kind, misbehave) => {
    const { url } = await mockOllama({ intercept: (_body, response, n) => n === 3 && handled(misbehave(response)) })
    const { errors, samples } = await benchmark({ ...ASK, url, timeoutMs: kind === 'timeout' ? 2000 : 60_000 })
    expect([errors.map((error) => [error.run, error.kind]), samples.length]).toEqual([[[2, kind]], 4])
  })

  test('and a daemon that dies loses no finished sample, nor its conditions', async () => {
    const server = await mockOllama({ intercept: (_body, _response, n) => n === 4 && handled(server.stop()) })
    const { samples, errors, conditions } = await benchmark({ ...ASK, url: server.url })
    expect([samples.length, errors.length, conditions.digest]).toEqual([2, 3, DIGEST])
  })
})

describe('a set-up fault rejects with its remedy', () => {
  test.each([
    [{ ...ASK, run: 5 }, '"run" is not known. Did you mean "runs"?'],
    [{ modle: 'demo', prompt: 'a' }, 'Did you mean "model"?'],
    [{ ...ASK, max_tokens: 5 }, 'Did you mean "maxTokens"?'],
    [{ ...ASK, baseURL: 'x' }, 'Did you mean "url"?'],
    [{ ...ASK, runs: '5' }, '"runs" must be a whole number from 1 to 1000000, not "5".'],
    [{ ...ASK, mode: 'wram' }, 'Did you mean "warm"?'],
    [{ ...ASK, provider: 'llama.cpp' }, 'Did you mean "llamacpp"?'],
    [{ ...ASK, maxErrorRate: 5 }, 'ambiguous'],
    [{ ...ASK, price: { input: 1 } }, '"price.output" is required.'],
    [{ ...ASK, headers: 'Bearer secret' }, '"headers" must be a plain object of strings.'],
    [{ ...ASK, prompt: '' }, '"prompt" must be a non-empty string'],
    [{ ...ASK, messages: [{ role: 'user' }] }, 'not both'],
    [{ ...ASK, concurrency: 8, runs: 3 }, '3 runs cannot fill 8 streams'],
    [{ model: 'demo' }, '"prompt" or "messages" is required'],
  ])('%j', async (options, message) => {
    expect(await failure(benchmark({ url: await closedPort(), ...options }))).toContain(message)
  })

  test('no daemon', async () => {
    const url = await closedPort()
    expect(await failure(benchmark({ ...ASK, url }))).toMatch(
      new RegExp(`No Ollama server answered at ${url} .*ollama serve`),
    )
  })

  test('an unknown model, which is never pulled', async () => {
    const { url, requests } = await mockOllama()
    expect(await failure(benchmark({ ...ASK, url, model: 'nope' }))).toContain(
      'It has: demo:latest, large:latest. Install it with `ollama pull nope`.',
    )
    expect(requests.map(({ path }) => path)).not.toContain('/api/pull')
  })

  test('a warm-up that cannot succeed', async () => {
    const { url } = await mockOllama({
      intercept: (_body, response) => refuse(response, 500, { error: 'out of memory' }),
    })
    expect(await failure(benchmark({ ...ASK, url }))).toMatch(/The warm-up call .* HTTP 500: out of memory/)
  })
})

test('identity probes that fail leave their conditions null', async () => {
  const { url } = await serve(({ path }, response) =>
    path === '/api/generate' ? { response: 'a', done: true } : refuse(response, 500, 'no'),
  )
  expect((await benchmark({ ...ASK, url })).conditions).toMatchObject({
    digest: null,
    contextLength: null,
    gpuShare: null,
    serverVersion: null,
  })
})

test('an abort closes the sockets, and hands over what was measured', async () => {
  const stop = new AbortController()
  const { url, sockets } = await mockOllama({ intercept: (_body, _response, n) => n === 5 && handled(stop.abort()) })
  const error = await benchmark({ ...ASK, url, signal: stop.signal }).catch((reason) => reason)
  expect([error.name, error.partial.samples.length, error.partial.conditions.partial]).toEqual(['AbortError', 3, true])
  expect(() => expect(error.partial).toHaveMedianTokPerSecAbove(1)).toThrow('interrupted')
  await vi.waitUntil(() => sockets.size === 0, 30_000)
})

test('a script that measures exits by itself, even with its fake daemon left open', async () => {
  const { done } =
    script(`const { url } = await lib.fakeDaemon({ profile: { tokPerSec: 9, ttftMs: 9 }, speed: Infinity })
    console.log((await lib.benchmark({ url, model: 'm', prompt: 'p' })).stats.tokPerSec.median)`)
  const { code, stdout, stderr } = await done
  expect([code, Number(stdout), stderr]).toEqual([0, expect.closeTo(9), ''])
})

describe('sweep', () => {
  test('gives one result for each value, and no prompt text', async () => {
    const { url } = await mockOllama({ phases: ({ options }) => ({ tokPerSec: options.num_ctx === 2048 ? 50 : 40 }) })
    const swept = await sweep({ ...ASK, url, vary: { contextLength: [2048, 8192] } })
    expect(
      swept.results.map((result) => [
        result.conditions.contextLength,
        result.stats.tokPerSec.median,
        colds(result).includes(true),
      ]),
    ).toEqual([
      [2048, 50, false],
      [8192, 40, false],
    ])
    expect((await sweep({ ...ASK, url, vary: { system: ['private one', 'private two'] } })).values).toEqual([
      '#1',
      '#2',
    ])
  })

  test('finds the highest load that meets the budget, as all lower ones do', async () => {
    // The calls of each value are its warm-ups, one for each stream, and its 8 runs.
    const { url } = await mockOllama({ phases: (_body, n) => ({ tokPerSec: n > 19 && n <= 31 ? 10 : 50 }) })
    const swept = await sweep({
      ...ASK,
      url,
      runs: 8,
      vary: { concurrency: [1, 2, 4, 8] },
      budget: { tokPerSec: { median: { min: 30 } } },
    })
    expect([swept.withinBudget, swept.highestLoad]).toEqual([[true, true, false, true], 2])
  })

  test('checks every value before it measures any', async () => {
    const { url, calls } = await mockOllama()
    expect(await failure(sweep({ url, prompt: 'p', vary: { model: ['demo', 'nope'] } }))).toContain('no model "nope"')
    expect(await failure(sweep({ ...ASK, url, vary: { seed: [1], maxTokens: [2] } }))).toContain('exactly one option')
    expect(await failure(sweep({ ...ASK, url, vary: { apiKey: ['a'] } }))).toContain('cannot vary "apiKey"')
    expect(calls).toEqual([])
  })
})

test('shouldSkip is true, and says so, only with no server, outside CI and outside a replay', async () => {
  const said = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
  const url = await closedPort()
  expect([shouldSkip({ url: (await mockOllama()).url }), shouldSkip({ url })]).toEqual([false, true])
  expect(said.mock.calls.join()).toContain(`Skipped: no Ollama server at ${url}`)
  said.mockRestore()
  vi.stubEnv('CI', 'true')
  expect(shouldSkip({ url })).toBe(false)
  vi.stubEnv('CI', '').stubEnv('INFERENCE_BUDGET_SOURCE', 'replay')
  expect(shouldSkip({ url })).toBe(false)
})
