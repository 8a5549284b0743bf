import { describe, expect, test } from 'vitest'
import { benchmark, dataset, headline, select, sweep, synthetic, trace } from '../../src/index.ts'
import { jsonLines } from '../support/datasets.ts'
import { read, scratchFile, unusedPath, write } from '../support/files.ts'
import { codesOf, failure, times } from '../support/results.ts'
import { closedPort, fake, mockOllama, mockOpenAi, refuse } from '../support/servers.ts'

const textOf = ({ prompt, system = '', messages }) =>
  messages?.map(({ content }) => content).join('\n') ?? system + prompt
const withoutPrefix = (text) => text.replace(/^\d{10}\n/, '')
const noticesOf = ({ notices }) => Object.fromEntries(notices.map(({ code, message }) => [code, message]))

/** Its tokenizer gives a token for every `bytes`, and its template adds 25. */
const counting = (bytes = 5, more = {}) =>
  mockOllama({
    phases: (body) => ({ promptTokens: 25 + Math.ceil(textOf(body).length / bytes), tokens: body.options.num_predict }),
    ...more,
  })

async function run(options, server) {
  const { url, calls } = server ?? (await counting())
  const result = await benchmark({ url, model: 'demo', ...options })
  return { result, all: calls, sent: calls.slice(-result.conditions.runs) }
}

describe('a list of rows', () => {
  const workload = [
    { prompt: 'one', tag: 'short', maxTokens: 40 },
    { prompt: 'two '.repeat(500), tag: 'long', system: 'Be brief.' },
    { messages: [{ role: 'user', content: 'three' }], tag: 'short', maxTokens: 90 },
  ]

  test('is sent once each, with its own system prompt and cap', async () => {
    const { result, sent } = await run({ workload })
    expect(sent.map((body) => withoutPrefix(textOf(body)).slice(0, 12))).toEqual(['one', 'Be brief.two', 'three'])
    expect(result.samples).toMatchObject([
      { row: 1, tag: 'short', turn: null, outputTokens: 40 },
      { row: 2, tag: 'long', outputTokens: 128 },
      { row: 3, tag: 'short', outputTokens: 90 },
    ])
    expect(headline(result)).toMatch(/a list of 3 rows.*28 to 429 prompt tokens \(median 29\)/)
  })

  test('keeps under a maxTokens that is given', async () => {
    const { result } = await run({ workload, maxTokens: 64 })
    expect(result.samples.map(({ outputTokens }) => outputTokens)).toEqual([40, 64, 64])
  })

  test('can be selected by tag, with the failures of those rows and without the rates of the whole', async () => {
    const server = await counting(5, {
      intercept: (body, response) => /three/.test(textOf(body)) && refuse(response, 500, 'no'),
    })
    const { result } = await run({ workload }, server)
    expect(select(result, { tag: 'short' })).toMatchObject({
      samples: [{ row: 1 }],
      errors: [{ row: 3 }],
      errorRate: 0.5,
      stats: { outputTokens: { max: 40 } },
      totals: { tokPerSec: null },
    })
    expect(await failure(() => select(result, { tag: 'shrt' }))).toContain('tag "short"')
  })

  test('is repeated until the duration is over', async () => {
    const { result } = await run({ workload, durationMs: 300, rate: 30, arrivals: 'constant' })
    expect(result.samples.map(({ row }) => row)).toEqual([1, 2, 3, 1, 2, 3, 1, 2, 3])
  })

  test('ends at a duration with no rate, and not before', async () => {
    const beganMs = performance.now()
    const { result } = await run({ workload, durationMs: '400ms', concurrency: 2 })
    expect(performance.now() - beganMs).toBeGreaterThan(400)
    expect(result.conditions).toMatchObject({ durationMs: 400, partial: false })
  })
})

describe('a list of prompts', () => {
  const prompt = times(100, (i) => `Question ${i}`)

  test('says how few of them were sent', async () => {
    const { result } = await run({ prompt })
    expect(noticesOf(result)['unused-rows']).toBe(
      'Only 5 of the 100 prompts were sent. To send each once, pass runs: 100.',
    )
  })

  test('has none in the cache from the warm-up, which still caches the system prompt', async () => {
    const { all } = await run({ prompt, system: 'Be brief.', promptCache: 'allow' })
    expect(all.slice(0, 2)).toMatchObject([
      { system: 'Be brief.', prompt: 'A warm-up. Question 0' },
      { system: 'Be brief.', prompt: 'Question 0' },
    ])
  })

  test('says so when it is repeated into a cache', async () => {
    const { result } = await run({ prompt: prompt.slice(0, 2), promptCache: 'allow' })
    expect(noticesOf(result)).toHaveProperty('repeated-rows')
  })
})

describe('made-up lengths', () => {
  test.each([5, 3.7, 1])('land within 1%% where a token is %d bytes', async (bytes) => {
    const workload = synthetic({ inputTokens: { mean: 2000, stdev: 300 }, outputTokens: 64 })
    const { result } = await run({ workload, system: 'Be brief. '.repeat(20) }, await counting(bytes))
    for (const { promptTokens, askedPromptTokens } of result.samples)
      expect(promptTokens / askedPromptTokens).toBeCloseTo(1, 2)
    expect(new Set(result.samples.map(({ askedPromptTokens }) => askedPromptTokens)).size).toBe(5)
    expect(result.notices).toEqual([])
  })

  test('share the prefix that was asked for, within one measurement alone', async () => {
    const workload = synthetic({ inputTokens: 400, sharedPrefixTokens: 200 })
    const [first, second] = [await run({ workload }), await run({ workload })].map(({ sent }) => sent.map(textOf))
    const common = (a, b) => [...a].findIndex((letter, i) => letter !== b[i])
    expect(common(first[0], first[4])).toBeGreaterThanOrEqual(1010)
    expect(common(first[0], first[4])).toBeLessThan(1030)
    expect(common(first[0], second[0])).toBeLessThan(10)
  })

  test('say so where the prompt or the answer missed its length', async () => {
    const server = await counting(5, { phases: (body) => ({ promptTokens: 25 + textOf(body).length, tokens: 40 }) })
    const { result } = await run({ workload: synthetic({ inputTokens: 10, outputTokens: 100 }) }, server)
    expect(result.notices.map(({ message }) => message)).toEqual([
      expect.stringMatching(/the prompt had \d+ tokens on average, for 10 asked/),
      expect.stringContaining('the output had 40 tokens on average, for 100 asked'),
    ])
  })

  test('are refused by a server whose counts do not follow the prompt', async () => {
    const { url } = await mockOpenAi()
    const options = { provider: 'openai', url, model: 'gpt-demo', workload: synthetic({ inputTokens: 100 }) }
    expect(await failure(benchmark(options))).toContain('counted no more tokens for a longer prompt')
  })

  test('are swept with one calibration, and a length that the server refuses is one failed step', async () => {
    const tooLong = (body, response) => textOf(body).length > 9000 && refuse(response, 400, { error: 'context length' })
    const { url, calls } = await counting(5, { intercept: tooLong })
    const swept = await sweep({ url, model: 'demo', maxTokens: 40, vary: { inputTokens: [100, 1000, 5000] } })
    expect(swept.results.map(({ conditions, errorRate }) => [conditions.promptTokens, errorRate])).toEqual([
      [100, 0],
      [1000, 0],
      [null, 1],
    ])
    expect(calls).toHaveLength(2 + 3 * 6)
  })
})

describe('conversations', () => {
  const workload = ['a1', 'b1', 'a2', 'b2', 'a3'].map((prompt) => ({ prompt, session: prompt[0] }))

  test.each([{}, { concurrency: 2 }, { rate: 500 }])(
    'carry the real answers under %j, behind one prefix',
    async (load) => {
      const { result, sent } = await run({ workload, ...load })
      const prefix = textOf(sent[0]).slice(0, 11)
      expect(sent.map(textOf).sort()).toEqual(
        ['a1', 'a1\nab\na2', 'a1\nab\na2\nab\na3', 'b1', 'b1\nab\nb2'].map((text) => prefix + text),
      )
      expect(
        select(result, { turn: 2 })
          .samples.map(({ row }) => row)
          .sort(),
      ).toEqual([3, 4])
    },
  )

  test('end at a turn that failed, and say how many were not sent', async () => {
    const server = await counting(5, {
      intercept: (body, response) => /a2$/.test(textOf(body)) && refuse(response, 500, 'no'),
    })
    const { result } = await run({ workload }, server)
    expect([result.samples.length, result.errors]).toMatchObject([3, [{ row: 3, turn: 2 }]])
    expect(noticesOf(result)['unused-rows']).toContain('1 turn could not be sent')
  })

  test("leave llama-server's cache on, and raise no warning of it", async () => {
    const url = await fake({ profile: { tokPerSec: 50, ttftMs: 10, promptTokPerSec: 1000, prefixCache: true } })
    const workload = synthetic({ inputTokens: 300, outputTokens: 40, turns: 3 })
    const result = await benchmark({ provider: 'llamacpp', url, model: 'demo', workload })
    expect(select(result, { turn: 1 }).stats.cachedTokens.max).toBeLessThan(20)
    expect(select(result, { turn: 3 }).stats.cachedTokens.min).toBeGreaterThan(550)
    expect(codesOf(result)).not.toContain('prompt-cached')
  })
})

describe('a trace', () => {
  const path = () =>
    scratchFile(
      jsonLines(
        { timestamp: 0, input_length: 700, output_length: 40, hash_ids: [0, 1] },
        { timestamp: 1000, input_length: 700, output_length: 50, hash_ids: [0, 2] },
        { timestamp: 3000, input_length: 1500, output_length: 60, hash_ids: [3, 4, 5] },
      ),
    )

  test('is sent at its own times, with its lengths and its shared blocks', async () => {
    const { result, sent } = await run({ workload: trace(path(), { speed: 10, maxInputTokens: 1000 }) })
    expect(result.samples.map(({ promptTokens, outputTokens }) => [promptTokens, outputTokens])).toEqual([
      [700, 40],
      [700, 50],
      [1000, 60],
    ])
    const [first, second, third] = [40, 50, 60].map((cap) =>
      textOf(sent.find(({ options }) => options.num_predict === cap)),
    )
    expect([second, third].map((text) => text.startsWith(first.slice(0, 2560)))).toEqual([true, false])
    expect(second.slice(0, 2600)).not.toBe(first.slice(0, 2600))
    expect(result.conditions).toMatchObject({ arrivals: 'recorded', concurrency: 256, rate: null })
    expect(noticesOf(result)['off-length']).toContain("1 of the trace's 3 prompts were cut")
  })

  test('sends no call before its time', async () => {
    const beganMs = performance.now()
    await run({ workload: trace(path(), { speed: 4 }) })
    expect(performance.now() - beganMs).toBeGreaterThan(750)
  })

  test('is cut at a duration, and gives up its times to a concurrency', async () => {
    expect((await run({ workload: trace(path(), { speed: 10 }), durationMs: 200 })).result.samples).toHaveLength(2)
    const { result } = await run({ workload: trace(path(), { speed: 1e-6 }), concurrency: 1 })
    expect([result.samples.length, result.conditions.arrivals]).toEqual([3, null])
  })
})

test('a dataset counts what it skips, records with no text, replays, and no longer does once it is edited', async () => {
  const chat = (...texts) => ({ conversations: texts.map((value, i) => ({ from: i % 2 ? 'gpt' : 'human', value })) })
  const chats = [chat('secret one', 'x', 'secret two'), chat(), chat('secret three')]
  const [path, recording] = [scratchFile(JSON.stringify(chats)), unusedPath()]
  const options = { workload: dataset(path), recording, model: 'demo' }
  const { result } = await run({ ...options, source: 'record' })
  expect(result.conditions.workload).toBe('file.json (sharegpt, 3 rows)')
  expect(noticesOf(result)['skipped-rows']).toMatch(/^1 item .* is file.json, line 1, item 2: its text is empty/)
  expect(read(recording)).not.toContain('secret')

  const replay = { ...options, source: 'replay', url: await closedPort() }
  expect(await benchmark(replay)).toEqual({ ...result, conditions: { ...result.conditions, source: 'replay' } })
  write(path, JSON.stringify(chats.slice(1)))
  expect(await failure(benchmark(replay))).toContain('"workload" has other content')
})

test.each([
  [{ workload: [] }, 'has no rows'],
  [{ workload: 'chats.json' }, 'what dataset(), trace() or synthetic() gives'],
  [{ workload: [{ promt: 'a' }] }, 'Did you mean "prompt"'],
  [{ workload: [{ tag: 'a' }] }, 'either "prompt" or "messages"'],
  [{ workload: [{ prompt: 'a' }], prompt: 'b' }, 'takes the place of'],
  [{ workload: [{ prompt: 'a', atMs: 0 }, { prompt: 'b' }] }, '"workload.1" has no "atMs"'],
  [{ workload: [9, 3].map((atMs) => ({ prompt: 'a', atMs })) }, 'Sort the rows'],
  [{ workload: [{ prompt: 'a', atMs: 0 }], runs: 2 }, 'has times for 1 row'],
  [{ workload: times(4, { prompt: 'a', session: 1 }), concurrency: 2 }, '1 conversation cannot fill 2 streams'],
  [
    { provider: 'openai', endpoint: 'completions', workload: [{ prompt: 'a' }, { prompt: 'b', system: 'c' }] },
    'takes bare prompts',
  ],
  [{ workload: dataset('no-such-file.json') }, 'no-such-file.json'],
  [{ prompt: 'a', arrivals: 'constant' }, 'spaces the calls of "rate"'],
  [{ prompt: 'a', shard: '0/4' }, 'counted from 1'],
  [{ prompt: 'a', startAt: '2030-01-01T10:00' }, 'with its zone'],
  [{ prompt: 'a', startAt: 1_900_000_000 }, 'milliseconds since 1970'],
])('%j is refused before any call', async (options, message) => {
  expect(await failure(benchmark({ model: 'demo', url: await closedPort(), ...options }))).toContain(message)
})

test('a shared prefix that leaves no room is refused', () => {
  expect(() => synthetic({ inputTokens: 100, sharedPrefixTokens: 100 })).toThrow('of which they are a part')
})
