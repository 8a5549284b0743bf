import { describe, expect, test, vi } from 'vitest'
import { benchmark } from '../../src/index.ts'
import { messagesDialect } from '../../src/protocol/dialects/messages.ts'
import { failure, finalOf, line } from '../support/results.ts'
import { ASK, CHAT_STREAM, mockOpenAi, refuse, serve } from '../support/servers.ts'
import { FORMATS } from '../support/streams.ts'

const openai = (url, more = {}) =>
  benchmark({ provider: 'openai', url, model: 'gpt-demo', prompt: 'Hi', runs: 3, ...more })

const answering = (status, body, headers = {}) =>
  mockOpenAi((_request, response) => refuse(response, status, body, headers))

describe('a refused parameter', () => {
  const picky = ({ body }, response) => {
    const message =
      ('max_tokens' in body && "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.") ||
      ('temperature' in body && "Unsupported value: 'temperature' does not support 0.")
    if (message) refuse(response, 400, { error: { message } })
    return message
  }

  test.each([1, 0])('is mended outside the measured calls, with %i warm-ups', async (warmup) => {
    const { url, calls } = await mockOpenAi(picky)
    const { errors, samples, conditions } = await openai(url, { warmup })
    expect([errors.length, samples.length, calls.length]).toEqual([0, 3, 5 + warmup])
    expect(calls.at(-1).body).toMatchObject({ max_completion_tokens: 128, seed: 42 })
    expect(conditions).toMatchObject({
      temperature: null,
      maxTokens: 128,
      adjusted: ['max_tokens sent as max_completion_tokens', 'temperature refused, not sent'],
    })
  })

  test('is data once a call has succeeded: nothing is retried', async () => {
    const { url, calls } = await mockOpenAi((request, response, n) => n === 3 && picky(request, response))
    expect((await openai(url)).errors).toMatchObject([{ run: 2, kind: 'http', status: 400 }])
    expect(calls).toHaveLength(4)
  })
})

describe('a set-up fault', () => {
  test('of 401 names the variable, and holds no key', async () => {
    const { url } = await answering(401, { error: { message: 'Incorrect key: my-secret-key' } })
    expect(await failure(openai(url))).toContain('Set OPENAI_API_KEY')
    vi.stubEnv('OPENAI_API_KEY', 'my-secret-key')
    expect(await failure(openai(url))).toContain("goes only to the provider's own address")
    vi.stubEnv('OPENAI_BASE_URL', url)
    expect(await failure(openai(undefined))).toMatch(/Incorrect key: \[key\]. The key in OPENAI_API_KEY was refused/)
  })

  test('of a redirect is not followed', async () => {
    const elsewhere = await mockOpenAi()
    const { url } = await answering(307, '', { location: `${elsewhere.url}/v1/chat/completions` })
    expect(await failure(openai(url, { apiKey: 'my-secret-key' }))).toContain('Redirects are not followed')
    expect(elsewhere.requests).toEqual([])
  })

  test.each([200, 404])('of an HTML page with status %i says what was expected and what came', async (status) => {
    const { url } = await answering(status, '<!doctype html>\n<title>Router login</title>')
    expect(await failure(openai(url))).toMatch(
      /OpenAI's chat completion events, but got an HTML page titled "Router login".*provider: 'openai'/,
    )
  })

  test('of an unknown model lists those on offer', async () => {
    const { url } = await answering(404, { error: { message: 'The model `gpt-dem` does not exist' } })
    expect(await failure(openai(url, { model: 'gpt-dem' }))).toContain('Did you mean "gpt-demo"?')
  })

  test('of an option that the provider cannot honour is named', async () => {
    const { url } = await mockOpenAi()
    expect(await failure(openai(url, { contextLength: 2048 }))).toContain('no way to set "contextLength"')
    expect(await failure(openai(url, { mode: 'cold' }))).toContain('needs a server that can unload')
    expect(await failure(openai(url, { provider: 'anthropic', seed: 1 }))).toContain('Anthropic has no "seed"')
  })
})

test.each(['/api', '/api/v1'])('an API at %s is found from the address /api', async (api) => {
  const { url } = await mockOpenAi(undefined, api)
  expect((await openai(`${url}/api`)).samples).toHaveLength(3)
})

test('Anthropic gets its headers, its system field, and no temperature', async () => {
  const { url, requests } = await serve((_request, response) => void response.end(FORMATS.anthropic.end({ tokens: 1 })))
  const messages = [
    { role: 'system', content: 'S' },
    { role: 'user', content: 'U' },
  ]
  await benchmark({ provider: 'anthropic', url, apiKey: 'k', model: 'c', messages, runs: 1, promptCache: 'allow' })
  const { path, headers, body } = requests.at(-1)
  expect(path).toBe('/v1/messages')
  expect(headers).toMatchObject({ 'x-api-key': 'k', 'anthropic-version': '2023-06-01', 'accept-encoding': 'identity' })
  expect(body).toEqual({
    model: 'c',
    system: [{ type: 'text', text: 'S' }],
    messages: [messages[1]],
    max_tokens: 128,
    stream: true,
  })
})

test.each([
  ['claude-opus-4-8', 'user system', 'user system'],
  ['claude-opus-5', 'system user system assistant user', 'user system assistant user'],
  ['claude-opus-5', 'user assistant system user', 'user assistant user'],
  ['claude-opus-4-7', 'user system', 'user'],
  ['claude-sonnet-5', 'user system', 'user'],
  ['llama3.2', 'user system', 'user'],
])('%s on the Messages API gets the turns "%s" as "%s", and the rest as its system prompt', (model, given, sent) => {
  const input = given.split(' ').map((role) => ({ role, content: 'text' }))
  const { messages, system = [] } = messagesDialect.build({ model, input }, '/v1').body
  expect(messages.map(({ role }) => role).join(' ')).toBe(sent)
  expect(system).toHaveLength(input.length - messages.length)
})

test.each(['llamacpp', 'openai'])("%s loses no call to llama-server's habit of closing sockets", async (provider) => {
  const streamed = new WeakSet()
  const { url, requests } = await serve(({ path }, response) => {
    response.setHeader('server', 'llama.cpp')
    if (streamed.has(response.socket)) return void response.socket.destroy()
    if (path === '/props') return { build_info: 'b1', default_generation_settings: { n_ctx: 2048 } }
    if (path === '/v1/models') return { data: [] }
    streamed.add(response.socket)
    response.end(CHAT_STREAM)
  })
  const { errors, conditions } = await benchmark({ ...ASK, provider, url, runs: 20 })
  expect(errors).toEqual([])
  expect(conditions).toMatchObject({
    server: 'llama.cpp',
    serverVersion: 'b1',
    contextLength: 2048,
    cachePrefix: provider === 'openai',
  })
  expect(requests.at(-1).body.cache_prompt).toBe(provider === 'llamacpp' ? false : undefined)
})

describe('bankML', () => {
  async function bankml(recordsOf) {
    const record = { at: 7, prompt_tokens: 20, completion_tokens: 40, eval_ms: 800 }
    const records = [{ ...record, energy_j: 999 }]
    const server = await serve(({ path }, response) => {
      if (path === '/api/version') return { version: '0.3.6', bankml: true }
      if (path === '/api/ps') return { models: [{ name: 'demo:latest', size: 9, size_vram: 0 }] }
      if (path === '/bankml/metrics') return { records }
      if (path !== '/api/generate') return {}
      records.push(...recordsOf({ ...record, ttft_ms: records.length }))
      response.end(line({ ...finalOf(), response: 'ab', bankml_cache_n: 4, bankml_receipt: { model_sha256: 'feed' } }))
    })
    return { ...server, result: await benchmark({ ...ASK, provider: 'bankml', url: server.url }) }
  }

  test("takes the energy of our own record, and leaves other clients' alone", async () => {
    const { result, requests } = await bankml((ours) => [
      { ...ours, eval_ms: 800.2, energy_j: 500 },
      { ...ours, energy_j: 80 },
    ])
    expect(result.samples.map(({ energyJ }) => energyJ)).toEqual([80, 80, 80, 80, 80])
    expect(result.totals).toMatchObject({ energyJ: 400, joulesPerToken: 2 })
    expect(result.conditions).toMatchObject({ server: 'bankML', digest: 'feed', gpuShare: null })
    expect(requests.map(({ path }) => path)).not.toContain('/props')
    expect(requests.findLast(({ body }) => body?.prompt).body).not.toHaveProperty('truncate')
  })

  test('has no energy when two records match', async () => {
    const { result } = await bankml((ours) => [
      { ...ours, energy_j: 1 },
      { ...ours, energy_j: 2 },
    ])
    expect(result.stats.energyJ).toBeNull()
  })

  test('in proxy mode is asked on the chat route', async () => {
    const { url, calls } = await mockOpenAi()
    await benchmark({ ...ASK, provider: 'bankml', url })
    expect(calls).toHaveLength(6)
  })
})
