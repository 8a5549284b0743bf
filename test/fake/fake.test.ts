import Anthropic from '@anthropic-ai/sdk'
import { HttpResponse, http } from 'msw'
import { setupServer } from 'msw/node'
import { Ollama } from 'ollama'
import OpenAI from 'openai'
import { describe, expect, onTestFinished, test } from 'vitest'
import { handlers } from '../../src/fake/msw.ts'
import { benchmark, fakeDaemon, resultFrom } from '../../src/index.ts'
import { PROVIDER_NAMES } from '../../src/protocol/provider-names.ts'
import { data, fixture } from '../support/files.ts'
import { failure } from '../support/results.ts'
import { ASK, closedPort, fake } from '../support/servers.ts'

const FINALS = data('five-finals.jsonl')
const post = (url, body = ASK) => fetch(`${url}/api/generate`, { method: 'POST', body: JSON.stringify(body) })

describe('final objects', () => {
  test('give the reference values, since warm-ups use none up, and never pass for live', async () => {
    const { stats, conditions } = await benchmark({ ...ASK, url: await fake({ finals: FINALS }) })
    expect(stats.tokPerSec).toEqual(resultFrom(FINALS).stats.tokPerSec)
    expect([stats.ttftMs.median, stats.ttftMs.p95, stats.latencyMs]).toEqual([200, 1200, null])
    expect(conditions).toMatchObject({ source: 'fake', hardware: null, digest: null })
  })

  test('are served in order, cycling, through loads and unloads', async () => {
    const { samples } = await benchmark({ ...ASK, url: await fake({ finals: FINALS }), mode: 'cold', runs: 6 })
    expect(samples.map(({ evalMs }) => evalMs)).toEqual([2000, 2500, 1500, 3000, 1000, 2000])
    expect(samples.map(({ cold }) => cold)).toEqual([true, false, false, false, false, true])
  })

  test('belong to their model alone', async () => {
    expect(await failure(benchmark({ ...ASK, model: 'other', url: await fake({ finals: FINALS }) }))).toContain(
      'It has: demo:latest',
    )
  })
})

test.each([
  ['ollama', 'ollama-smollm2.json'],
  ['llamacpp', 'llamacpp-smollm2.json'],
  ['llamacpp', 'ollama-smollm2.json'],
  ['ollama', 'llamacpp-smollm2.json'],
])("%s is served the server's numbers and identity of %s", async (provider, name) => {
  const recording = fixture(name)
  const asked = { model: 'smollm2:135m', prompt: 'Explain recursion to a new programmer, with an example.' }
  const original = await benchmark({ ...asked, provider: name.split('-')[0], source: 'replay', recording })
  const served = await benchmark({ ...asked, provider, url: await fake({ recording }) })
  expect(served.stats.tokPerSec).toEqual(original.stats.tokPerSec)
  expect(served.conditions.contextLength).toBe(original.conditions.contextLength)
})

describe('a profile', () => {
  test.each(PROVIDER_NAMES)('answers %s', async (provider) => {
    const { stats, errors } = await benchmark({ ...ASK, provider, url: await fake(), maxTokens: 40 })
    expect([errors, stats.outputTokens.median]).toEqual([[], 40])
  })

  test('loads only when the model is not resident', async () => {
    const { samples } = await benchmark({ ...ASK, url: await fake(), mode: 'cold-then-warm', runs: 3 })
    expect(samples.map(({ loadMs }) => loadMs)).toEqual([900, 0, 0])
  })

  test('varies by its seed alone', async () => {
    const rates = async (seed) =>
      (await benchmark({ ...ASK, url: await fake({ profile: { tokPerSec: 50, ttftMs: 9, jitter: '10%', seed } }) }))
        .stats.tokPerSec
    const [first, again, other] = [await rates(1), await rates(1), await rates(2)]
    expect(again).toEqual(first)
    expect(other).not.toEqual(first)
  })

  test('has one slot, which a client that hangs up gives back', async () => {
    const url = await fake({ faults: [{ type: 'stall', calls: [1] }] })
    const holder = await post(url)
    const order = []
    const waiter = post(url).then(() => order.push('second answered'))
    await new Promise((resolve) => setTimeout(resolve, 200))
    order.push('first hung up')
    await Promise.all([holder.body.cancel(), waiter])
    expect(order).toEqual(['first hung up', 'second answered'])
  })

  test('never answers before its time', async () => {
    const { stats } = await benchmark({
      ...ASK,
      url: await fake({ profile: { tokPerSec: 100, ttftMs: 60 }, speed: 1 }),
      maxTokens: 5,
      runs: 3,
    })
    expect(stats.clientTtftMs.min).toBeGreaterThan(59)
    expect(stats.latencyMs.min).toBeGreaterThan(99)
  })
})

describe('faults', () => {
  test('a rate limit sends Retry-After, on the calls that it names', async () => {
    const url = await fake({ faults: [{ type: 'rate-limit', after: 1, every: 2, retryAfterSec: 7 }] })
    const seen = []
    for (let call = 0; call < 5; call++)
      seen.push(await post(url).then(({ status, headers }) => [status, headers.get('retry-after')].join()))
    expect(seen).toEqual(['200,', '200,', '429,7', '200,', '429,7'])
  })

  test('a throttle begins after so many calls', async () => {
    const url = await fake({
      profile: { tokPerSec: 1000, ttftMs: 0 },
      speed: 1,
      faults: [{ type: 'throttle', after: 2, delayMs: 300 }],
    })
    const { samples } = await benchmark({ ...ASK, url, maxTokens: 2, runs: 3 })
    expect(samples[2].ttftMs).toBeGreaterThan(299)
  })

  test.each([
    [{ type: 'stall' }, 'timeout'],
    [{ type: 'error', message: 'custom' }, 'stream'],
    [{ type: 'drop', afterChunks: 3 }, 'stream'],
    [{ type: 'drop', afterChunks: 0 }, 'network'],
  ])('%j is a %s error', async (fault, kind) => {
    const { errors } = await benchmark({
      ...ASK,
      url: await fake({ faults: [{ ...fault, calls: [2] }] }),
      timeoutMs: 2000,
    })
    expect(errors).toMatchObject([{ run: 2, kind }])
  })
})

test.each([
  [{}, 'exactly one of'],
  [{ finals: FINALS, speed: 0 }, '"speed" must be'],
  [{ finals: FINALS, faults: [{ type: 'stal' }] }, 'Did you mean "stall"?'],
  [{ finals: FINALS, faults: [{ type: 'throttle' }] }, '"faults.0.delayMs" is required'],
  [{ profile: { tokPerSec: 1, ttft: 1 } }, 'Did you mean "ttftMs"?'],
])('%j is refused', async (options, message) => expect(await failure(fakeDaemon(options))).toContain(message))

test('a port that is taken is named', async () => {
  const { port } = new URL(await fake())
  expect(await failure(fakeDaemon({ finals: FINALS, port: Number(port) }))).toContain(`cannot listen on port ${port}`)
})

async function throughMsw(options, ...more) {
  const server = setupServer(...handlers({ speed: Infinity, ...options }), ...more)
  server.listen({ onUnhandledRequest: 'error' })
  onTestFinished(() => server.close())
  return closedPort()
}

const SOURCES = {
  'final objects': { finals: FINALS, model: 'm' },
  'a profile': { profile: { tokPerSec: 50, ttftMs: 9 } },
  'a recording of Ollama': { recording: fixture('ollama-smollm2.json'), model: 'm' },
  'a recording of llama-server': { recording: fixture('llamacpp-smollm2.json'), model: 'm' },
}

describe.each([
  ['on its port', fake],
  ['through handlers()', throughMsw],
])('the official clients, %s', (_way, start) => {
  const asked = { model: 'm', messages: [{ role: 'user', content: 'Hi' }] }
  const gather = async (stream, textOf) => {
    let text = ''
    for await (const part of await stream) text += textOf(part) ?? ''
    return text
  }

  test.each(Object.keys(SOURCES))('read %s, streamed and not', async (source) => {
    const url = await start(SOURCES[source])
    const ollama = new Ollama({ host: url })
    const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k', maxRetries: 0 })
    const anthropic = new Anthropic({ baseURL: url, apiKey: 'k', maxRetries: 0 })
    const texts = [
      (await ollama.generate({ model: 'm', prompt: 'Hi' })).response,
      await gather(ollama.generate({ model: 'm', prompt: 'Hi', stream: true }), (part) => part.response),
      (await ollama.chat(asked)).message.content,
      await gather(ollama.chat({ ...asked, stream: true }), (part) => part.message.content),
      (await openai.chat.completions.create(asked)).choices[0].message.content,
      await openai.chat.completions.stream(asked).finalContent(),
      (await openai.responses.create({ model: 'm', input: 'Hi' })).output_text,
      (await openai.responses.stream({ model: 'm', input: 'Hi' }).finalResponse()).output[0].content[0].text,
      (await anthropic.messages.create({ ...asked, max_tokens: 128 })).content[0].text,
      await anthropic.messages.stream({ ...asked, max_tokens: 128 }).finalText(),
    ]
    expect(texts.filter((text) => text.length > 200)).toHaveLength(10)
    expect([(await ollama.list()).models[0].name, (await ollama.ps()).models[0].name]).toEqual(['m:latest', 'm:latest'])
  })

  test('see the faults as their own errors', async () => {
    const url = await start({
      ...SOURCES['a profile'],
      faults: [
        { type: 'rate-limit', calls: [1] },
        { type: 'error', calls: [2, 3], message: 'boom' },
        { type: 'drop', calls: [4] },
      ],
    })
    const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'k', maxRetries: 0 })
    await expect(openai.chat.completions.create(asked)).rejects.toBeInstanceOf(OpenAI.RateLimitError)
    await expect(openai.chat.completions.stream(asked).finalContent()).rejects.toThrow('boom')
    await expect(
      new Anthropic({ baseURL: url, apiKey: 'k' }).messages.stream({ ...asked, max_tokens: 9 }).finalText(),
    ).rejects.toThrow('boom')
    await expect(gather(new Ollama({ host: url }).chat({ ...asked, stream: true }), String)).rejects.toThrow(
      'terminated',
    )
  })
})

test("handlers() leave an app's own /api/chat to its other handlers", async () => {
  const url = await throughMsw(
    SOURCES['a profile'],
    http.post('*/api/chat', () => HttpResponse.text('mine')),
  )
  expect(
    await fetch(`${url}/api/chat`, { method: 'POST', body: '{"text":"Hi"}' }).then((answer) => answer.text()),
  ).toBe('mine')
})

test('every time can be a string', async () => {
  const url = await fake({
    profile: { tokPerSec: 50, ttftMs: '0.2s', loadMs: '1.5s' },
    faults: [
      { type: 'throttle', calls: [1], delayMs: '1ms' },
      { type: 'stall', calls: [1], ms: '1ms' },
      { type: 'rate-limit', calls: [2], retryAfterSec: '2min' },
      { type: 'stall', calls: [3] },
    ],
  })
  const { samples } = await benchmark({ ...ASK, url, runs: 1, warmup: 0, timeoutMs: '30s' })
  expect(samples).toMatchObject([{ promptEvalMs: 200, loadMs: 1500 }])
  expect((await post(url)).headers.get('retry-after')).toBe('120')
  const { errors } = await benchmark({ ...ASK, url, runs: 1, warmup: 0, timeoutMs: '0.05s' })
  expect(errors).toMatchObject([{ kind: 'timeout', message: expect.stringContaining('within 50 ms') }])
})
