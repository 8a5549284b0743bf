// The run, on real sockets. Every bound here follows from cause and effect.

import { Readable } from 'node:stream'
import { setTimeout } from 'node:timers/promises'
import { constants, createBrotliCompress, createGzip } from 'node:zlib'
import nodeFetch from 'node-fetch'
import { describe, expect, test, vi } from 'vitest'
import { benchmark, compare, observe } from '../../src/index.ts'
import { csvReport } from '../../src/report/csv.ts'
import { htmlReport } from '../../src/report/html/page.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { sum } from '../../src/stats/summary.ts'
import { asReplayed, mockModels, ONCE, PRICES, stepsOf } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { codesOf, failure, times } from '../support/results.ts'
import { handled, serve } from '../support/servers.ts'

const STREAM = { stream: true }
const encoder = new TextEncoder()
const flushing = (body, compressor) => Readable.toWeb(Readable.fromWeb(body).pipe(compressor))

/** A route that sends an opening frame, and only when it is read on calls the model. */
function route(open) {
  async function* frames() {
    yield encoder.encode('opening')
    await setTimeout(20)
    yield* (await open('big', 'Answer.', STREAM)).body
    await setTimeout(20)
    yield encoder.encode('closing')
  }
  return ReadableStream.from(frames())
}

test('a whole request is measured: its steps, its own time, and its cost', async () => {
  const { chat, embed } = await mockModels()
  const bot = async () => {
    await Promise.all([embed(), chat('small', 'Guard.'), chat('small', 'Name the language.')])
    await setTimeout(60)
    return chat('big', 'Answer.', STREAM)
  }
  const result = await observe(bot, {
    runs: 3,
    prices: PRICES,
    steps: { guard: ({ messages }) => messages[0].content === 'Guard.' },
  })
  expect(result.runs.map(stepsOf)).toEqual(times(3, ['search', 'guard', 'small', 'big']))
  expect(result.samples.map(({ step }) => step)).toEqual(times(3, ['guard', 'small', 'big']).flat())
  for (const { runMs, firstByteMs, appMs, calls, serialCalls, runCostUsd, timeline } of result.runs) {
    expect([calls, serialCalls, firstByteMs, appMs > 58]).toEqual([4, 2, runMs, true])
    expect(runMs).toBeGreaterThanOrEqual(timeline[3].endMs)
    expect(runCostUsd).toBeCloseTo(sum(timeline.map(({ costUsd }) => costUsd)), 12)
  }
})

describe('what the function returns', () => {
  test('a Response is read to its end through a clone, and its opening frame is not the first byte', async () => {
    const { open } = await mockModels()
    let response
    const [run] = (await observe(() => (response = new Response(route(open))), ONCE)).runs
    const [{ firstOutputMs, endMs }] = run.timeline
    expect([run.firstByteMs >= firstOutputMs, run.firstByteMs < run.runMs, run.runMs > endMs + 18]).toEqual([
      true,
      true,
      true,
    ])
    expect(await response.text()).toMatch(/^opening.*\[DONE\].*closing$/s)
  })

  test('`firstByte` chooses the chunk, and with none there is no first byte', async () => {
    const { open } = await mockModels()
    const runWith = async (word) =>
      (await observe(() => new Response(route(open)), { ...ONCE, firstByte: (chunk) => chunk.includes(word) })).runs[0]
    const [early, never] = [await runWith('opening'), await runWith('absent')]
    expect([early.firstByteMs < early.timeline[0].startMs, never.firstByteMs, never.runMs > 0]).toEqual([
      true,
      null,
      true,
    ])
  })

  test.each([
    ['gzip', (body) => body.pipeThrough(new CompressionStream('gzip')), false],
    ['gzip', (body) => flushing(body, createGzip({ flush: constants.Z_SYNC_FLUSH })), true],
    ['br', (body) => flushing(body, createBrotliCompress({ flush: constants.BROTLI_OPERATION_FLUSH })), true],
    // As when a proxy copies the headers of a response that fetch has decoded.
    ['gzip', (body) => body, true],
  ])('a body that says it is %s is judged on its decoded bytes (%#)', async (encoding, compress, streams) => {
    const chunks = []
    const frame = (content, finish_reason) =>
      `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] })}\n\n`
    // The answer goes on until the app has forwarded some of it, or for ten chunks if the app holds it back.
    const { url } = await serve(async (_request, response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' })
      for (let sent = 0; sent < 10 || (streams && chunks.length === 0); sent++) {
        response.write(frame('word ', null))
        await setTimeout(15)
      }
      response.end(`${frame('end', 'stop')}data: [DONE]\n\n`)
    })
    const app = async () => {
      const body = JSON.stringify({ model: 'm', messages: [{ role: 'user', content: 'Hi' }], ...STREAM })
      const answer = await fetch(`${url}/v1/chat/completions`, { method: 'POST', body })
      return new Response(compress(answer.body), { headers: { 'content-encoding': encoding } })
    }
    const { shape } = await observe(app, { ...ONCE, firstByte: (chunk) => chunks.push(chunk) })
    expect([shape.streamsThrough, String(chunks[0]).slice(0, 6)]).toEqual([streams, 'data: '])
  })

  test("node-fetch's Response is read too, however long", async () => {
    const { chat } = await mockModels()
    const { url } = await serve((_request, response) => void response.end('a'.repeat(2 ** 21)))
    let response
    const { runs } = await observe(async () => (response = await chat('big').then(() => nodeFetch(url))), ONCE)
    expect([runs[0].error, (await response.text()).length]).toEqual([null, 2 ** 21])
  })

  test.each([
    ['a web stream', (stream) => stream],
    ['a Node stream', (stream) => Readable.fromWeb(stream)],
    ['an async iterable', (stream) => stream.values()],
    ["the AI SDK's result", (textStream) => ({ textStream })],
    ["a client's answer", (stream) => ({ status: 200, headers: {}, data: Readable.fromWeb(stream) })],
  ])('%s is read only with consume: true', async (_kind, wrap) => {
    const { open } = await mockModels()
    const app = async () => wrap((await open('big', 'Answer.', STREAM)).body)
    const [left, read] = [await observe(app, ONCE), await observe(app, { ...ONCE, consume: true })]
    expect(left.runs).toMatchObject([{ runMs: null, firstByteMs: null, appMs: null, calls: 1 }])
    expect(left.notices).toEqual([{ code: 'unread-stream', message: expect.stringContaining('consume: true') }])
    expect(read.runs[0].firstByteMs).toBeGreaterThanOrEqual(read.runs[0].timeline[0].firstOutputMs)
  })

  const stream = (pull) => new Response(new ReadableStream({ pull }))
  test.each([
    ['a status of 400 or more', () => new Response('no', { status: 502 }), { kind: 'http', status: 502 }],
    [
      "such a status in a client's answer",
      () => ({ statusCode: 404, headers: {}, body: 'no' }),
      { kind: 'http', status: 404 },
    ],
    [
      'a body that breaks',
      () => stream((controller) => controller.error(new RangeError('my-secret-key'))),
      { kind: 'stream' },
    ],
    ['a body that hangs', () => stream(() => new Promise(() => {})), { kind: 'timeout' }],
    [
      'a body that never ends',
      () => stream((controller) => controller.enqueue(new Uint8Array(1))),
      { kind: 'timeout' },
    ],
  ])('%s fails the run, and none of its calls', async (_kind, make, error) => {
    const { url } = await mockModels()
    // The model's own call has no part in the deadline.
    const call = () => fetch(`${url}/v1/embeddings`, { method: 'POST', body: '{"input":"a"}' }).catch(() => {})
    const result = await observe(() => call().then(make), {
      ...ONCE,
      timeoutMs: error.kind === 'timeout' ? 100 : 60_000,
    })
    expect([result.runs[0].error, result.errors, result.stats.runMs]).toEqual([
      expect.objectContaining(error),
      [],
      null,
    ])
    expect(JSON.stringify(result)).not.toContain('my-secret-key')
  })
})

describe('inputs', () => {
  test('are given in turn, each at least once, after a warm-up that leaves the first uncached', async () => {
    const { chat, calls } = await mockModels()
    const inputs = [...'abcdefg']
    const result = await observe((user) => chat('big', '', { user }), { inputs })
    expect(calls.map(({ messages }) => messages[0].content).join('')).toBe('gabcdefg')
    expect([result.runs.map(({ input }) => input), result.notices.filter(({ code }) => code !== 'app-time')]).toEqual([
      [0, 1, 2, 3, 4, 5, 6],
      [],
    ])
  })

  test('that `runs` leaves out are noticed, as is a step that names no call', async () => {
    const { chat } = await mockModels()
    const { notices } = await observe(() => chat('big'), {
      inputs: [1, 2, 3],
      runs: 2,
      steps: { typo: (body) => body.no.such },
    })
    expect(notices.filter(({ code }) => code === 'unused-option').map(({ message }) => message)).toEqual([
      'No call matched the step "typo".',
      'Only 2 of the 3 inputs were measured.',
    ])
  })

  test('may need no model, as long as one does', async () => {
    const { chat } = await mockModels()
    const app = (needsModel) => needsModel && chat('big')
    expect((await observe(app, { inputs: [true, false], runs: 2 })).runs.map(({ calls }) => calls)).toEqual([1, 0])
    expect(await failure(observe(app, { inputs: [false] }))).toContain('no model call')
  })
})

test('with `concurrency`, runs overlap and each keeps its own calls', async () => {
  const waiting = []
  const { chat } = await mockModels(
    () => new Promise((resolve) => waiting.push(resolve) === 3 && waiting.splice(0).map((release) => release())),
  )
  const inputs = times(6, (i) => 'a'.repeat(i + 1))
  const result = await observe((user) => chat('big', '', { user }), { inputs, concurrency: 3 })
  const [least] = result.runs.map(({ runPromptTokens }) => runPromptTokens)
  expect(result.runs.map(({ calls, runPromptTokens }) => [calls, runPromptTokens - least])).toEqual(
    times(6, (i) => [1, i]),
  )
  expect(result.conditions.concurrency).toBe(3)
})

test.each([
  [{ concurrency: 2, scope: 'process' }, 'could not tell whose a call is'],
  [{ concurrency: 4, runs: 3 }, '3 runs cannot fill 4 streams'],
  [{ inputs: [] }, '"inputs" must be a non-empty list'],
  [{ scope: 'proces' }, 'Did you mean "process"?'],
  [{ prices: { input: 1, output: 2 } }, '"prices.input" must be an object'],
  [{ prices: { big: { output: 2 } } }, '"prices.big.input" is required'],
  [{ steps: { answer: true } }, '"steps.answer" must be a function'],
  [{ steps: new Map() }, '"steps" must be a plain object'],
])('%j is refused', async (options, message) => expect(await failure(observe(() => {}, options))).toContain(message))

describe('a server that was already listening', () => {
  async function listening() {
    const models = await mockModels()
    const { url } = await serve(async ({ body }, response) => void response.end(await models.chat(body.model)))
    return {
      ...models,
      ask: (model = 'big') => fetch(`${url}/api/ask`, { method: 'POST', body: JSON.stringify({ model }) }),
    }
  }

  test("is seen with scope: 'process', by one observation at a time", async () => {
    const { ask } = await listening()
    const results = await Promise.all(
      ['a', 'b'].map((model) => observe(() => ask(model), { scope: 'process', lock: false })),
    )
    expect(results.map(({ runs }) => runs.flatMap(stepsOf).join(''))).toEqual(['aaaaa', 'bbbbb'])
  })

  test("leaves another observation's calls to it", async () => {
    const { ask, chat } = await listening()
    const [whole] = await Promise.all([
      observe(() => ask(), { scope: 'process', lock: false }),
      observe(() => chat('other'), { runs: 20, lock: false }),
    ])
    expect(whole.conditions.model).toBe('big')
  })

  test('is never silent without it', async () => {
    const { ask, chat } = await listening()
    const result = await observe(() => chat('small').then(() => ask()), ONCE)
    expect(result.warnings).toContainEqual({
      code: 'unseen-calls',
      message: expect.stringContaining("pass scope: 'process'"),
    })
    expect(await failure(observe(() => ask(), ONCE))).toContain("pass scope: 'process'")
  })

  test("is not mistaken for another test's call, which is only noticed", async () => {
    const { chat } = await mockModels()
    let begin
    const other = new Promise((resolve) => (begin = resolve)).then(() => chat('other'))
    const result = await observe(() => Promise.all([chat('big'), begin(), other]), ONCE)
    expect([result.runs[0].calls, codesOf(result).includes('unseen-calls')]).toEqual([1, false])
    expect(result.notices).toContainEqual({
      code: 'outside-calls',
      message: expect.stringContaining('/chat/completions'),
    })
  })
})

describe('while another measurement holds the server', () => {
  async function held() {
    const models = await mockModels(({ body }) => body.model === 'holder')
    const stop = new AbortController()
    const holder = benchmark({
      provider: 'openai',
      url: models.url,
      model: 'holder',
      prompt: 'p',
      signal: stop.signal,
    }).catch(() => {})
    await vi.waitUntil(() => models.calls.length > 0, 30_000)
    const release = () => handled(stop.abort()) && holder
    return { ...models, release }
  }

  test("the app's call goes through at once, and that run is discarded and repeated", async () => {
    const { chat, calls, release } = await held()
    const events = []
    const app = async (user) => {
      await chat('big', '', { user })
      events.push(user)
    }
    const options = { inputs: ['a', 'b'], runs: 2, warmup: 0, recording: unusedPath() }
    const onProgress = ({ phase }) => phase === 'waiting' && events.push('waiting') && release()
    const { runs, samples } = await observe(app, { ...options, source: 'record', onProgress })
    expect([events.splice(0), runs.length, samples.length, calls.length]).toEqual([['a', 'waiting', 'a', 'b'], 2, 2, 4])
    await observe(app, { ...options, source: 'replay' })
    expect(events).toEqual(['a', 'a', 'b'])
  })

  test('an error of that run is not the result, on any of several streams', async () => {
    const { chat, release } = await held()
    let isShared = true
    const app = async () => {
      const wasShared = isShared
      await chat('big')
      if (wasShared) throw new Error('the app gave up')
    }
    const onProgress = ({ phase }) => {
      if (phase !== 'waiting') return
      isShared = false
      release()
    }
    expect((await observe(app, { concurrency: 2, warmup: 0, onProgress })).runs).toHaveLength(5)
  })
})

test('a whole app replays with its embeddings, inputs and lazily made calls', async () => {
  const server = await mockModels()
  const vectors = []
  const app = async (question) => {
    vectors.push((await server.embed(question)).data[0].embedding)
    return new Response(route(server.open))
  }
  const options = {
    inputs: ['PRIVATE one', 'PRIVATE two'],
    prices: PRICES,
    steps: { answer: (body) => body.stream },
    recording: unusedPath(),
  }
  const recorded = await observe(app, { ...options, source: 'record' })
  server.stop()
  const replay = (more) => observe(app, { ...options, source: 'replay', ...more })
  expect(await replay()).toStrictEqual({
    ...recorded,
    shape: asReplayed(recorded.shape),
    conditions: { ...recorded.conditions, source: 'replay' },
    notices: [...recorded.notices, expect.objectContaining({ code: 'stand-in-text' })],
  })
  expect([vectors, read(options.recording).includes('PRIVATE')]).toEqual([times(12, [0.6, 0.8]), false])
  expect(await failure(replay({ inputs: ['PRIVATE one', 'other'] }))).toContain('"input" has other content')
})

test('an interrupted observation renders, with the runs that were whole', async () => {
  const stop = new AbortController()
  const { chat } = await mockModels()
  const app = (n) => (n === 1 ? chat('rare').then(() => new Promise(() => {})) : Promise.all([chat('a'), chat('b')]))
  const onProgress = ({ phase, done }) => phase === 'measuring' && done === 3 && stop.abort()
  const { partial } = await observe(app, {
    inputs: [0, 1, 2, 3, 4],
    concurrency: 2,
    signal: stop.signal,
    onProgress,
  }).catch((error) => error)
  expect(partial.runs.map(({ run }) => run)).toEqual([1, 3, 4])
  for (const render of [htmlReport, markdownReport, csvReport])
    expect(render([makeEntry(partial)])).not.toMatch(/NaN|undefined/)
})

test('a recording whose runs fail does not replace a good one', async () => {
  const { chat } = await mockModels()
  const record = (status) =>
    observe(() => chat('big').then(() => new Response('', { status })), { ...ONCE, source: 'record', recording })
  const recording = unusedPath()
  await record(200)
  expect(await failure(record(500))).toContain('was kept')
})

describe('functions as the sides of compare', () => {
  const COUNTS = { metrics: ['runPromptTokens', 'calls'] }

  test('share an input in each pair, go through all inputs, and give a step one name', async () => {
    const { chat, calls } = await mockModels()
    const inputs = times(31, String)
    const base = (user) => chat('m', 'Answer the question.', { user })
    const head = (user) => chat('m', 'Rewrite it first.', { user }).then(() => base(user))
    const comparison = await compare({ ...COUNTS, base, head, inputs, maxPairs: 31 })
    expect(calls.slice(-93).map(({ messages }) => messages[1].content)).toEqual(
      inputs.flatMap((input) => times(3, input)),
    )
    expect([comparison.verdict, stepsOf(comparison.head.runs[0])]).toEqual(['regressed', ['m #2', 'm']])
    expect(comparison.explanation).toMatch(/^m #2 is a new call/)
  })

  test('are filtered by `model`, as in observe; beside a request, only if they call it', async () => {
    const { chat, url } = await mockModels()
    const app = () => chat('small').then(() => chat('big'))
    const race = (more) => compare({ metrics: ['promptTokens'], maxPairs: 10, base: app, head: app, ...more })
    expect((await race({ model: 'big' })).head.conditions).toMatchObject({ model: 'big', callsPerRun: 1 })
    expect(await failure(race({ model: 'nope' }))).toContain('only to small, big')
    const beside = (model) =>
      race({ provider: 'openai', url, model, prompt: 'p', base: {} }).then(({ head }) => head.conditions.model)
    expect([await beside('big'), await beside('other')]).toEqual(['big', 'small + big'])
  })

  test('stop at the first run that fails', async () => {
    const { chat } = await mockModels()
    const comparison = await compare({
      base: () => chat('m'),
      head: () => chat('m').then(() => new Response('', { status: 500 })),
    })
    expect(comparison.pairs).toBe(1)
    expect(() => expect(comparison).toHaveNoRegression()).toThrow('HTTP 500')
  })

  const fn = () => {}
  test.each([
    [
      { base: fn, head: fn, system: 'S' },
      'both sides are functions, which make their own requests, so "system" would change nothing',
    ],
    [{ base: fn, head: fn, maxTokens: 9 }, '"maxTokens" would change nothing'],
    [{ base: fn, head: fn, url: 'http://model.invalid' }, '"url" would change nothing'],
    [{ model: 'm', prompt: 'p', base: {}, inputs: [1] }, '"inputs" is for a side that is a function'],
    [{ model: 'm', prompt: 'p', base: {}, scope: 'process' }, '"scope" is for a side that is a function'],
    [{ model: 'm', prompt: 'p', base: fn, metrics: ['runMs'] }, 'both sides must be functions'],
  ])('refuse %j', async (options, message) => {
    expect(await failure(compare({ ...options, source: 'replay', recording: unusedPath() }))).toContain(message)
  })
})
