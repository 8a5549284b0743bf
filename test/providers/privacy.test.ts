import { describe, expect, test } from 'vitest'
import { benchmark, compare, observe } from '../../src/index.ts'
import { maskPath } from '../../src/protocol/privacy/secrets.ts'
import { chatBody } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { event, failure } from '../support/results.ts'
import { CHAT_STREAM, handled, mockOpenAi, refuse } from '../support/servers.ts'

const PROMPT = 'Résumé für Zoë Müller:\n"born 1970" & <unwell>\nПациентка жалуется на боль'
const ASK = { provider: 'openai', model: 'gpt-demo', prompt: PROMPT }

const toAscii = (text) => text.replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)

const QUOTINGS = {
  'as it is': (text) => text,
  'as JSON': (text) => JSON.stringify(text),
  'as ASCII JSON': (text) => toAscii(JSON.stringify(text)),
  'as that twice': (text) => JSON.stringify(toAscii(JSON.stringify(text))),
  "as Python's bytes": (text) => encodeURIComponent(text).replaceAll('%20', ' ').replaceAll('%', '\\x'),
  'as in a URL': (text) => encodeURIComponent(text),
  'as HTML': (text) => text.replace(/[^ -~]|[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`),
}

/** All that a live result, a recording and a set-up fault say, when the server's errors are `say(request)`. */
async function listSaid(say, options = {}, api = '/v1') {
  const failing = (from) =>
    mockOpenAi(
      (request, response, n) => n >= from && refuse(response, 400, { error: { message: `Bad: ${say(request)}.` } }),
      api,
    )
  const on = async (from) => ({ ...ASK, ...options, url: (options.url ?? String)((await failing(from)).url + api) })
  const recording = unusedPath()
  await benchmark({ ...(await on(3)), source: 'record', recording })
  return [JSON.stringify(await benchmark(await on(3))), read(recording), await failure(benchmark(await on(1)))]
}

describe('a prompt', () => {
  test.each(Object.entries(QUOTINGS))(
    'that an error quotes %s is in no result, recording or error',
    async (_how, quoting) => {
      for (const said of await listSaid(({ body }) => quoting(body.messages[0].content)))
        expect(said).toMatch(/Bad: [\d\s"\\]*\[prompt\][\s"\\]*\./)
    },
  )

  test("that an app sends is as safe, and so is the key in the app's address and body", async () => {
    const api = '/t0ken-0123456789abcdef/v1'
    const { url } = await mockOpenAi(
      ({ path, raw }, response) => refuse(response, 400, { error: `${path} ${toAscii(raw)}` }),
      api,
    )
    const body = JSON.stringify(chatBody('m', PROMPT, { api_key: 'in-the-body' }))
    const recording = unusedPath()
    const app = () => fetch(`${url}${api}/chat/completions`, { method: 'POST', body })
    const said =
      JSON.stringify(await observe(app)) +
      JSON.stringify(await observe(app, { source: 'record', recording })) +
      read(recording)
    expect(said).toContain('[prompt]')
    expect(said).not.toMatch(/born|u041f|in-the-body|t0ken/)
  })
})

test.each([
  [event('{"choices":[{"delta":{"content":"the diagnosis') + CHAT_STREAM],
  [event({ text: 'the diagnosis' })],
])('the text of a frame that cannot be read is in no recording (%#)', async (stream) => {
  const { url } = await mockOpenAi((_request, response, n) => n === 3 && handled(response.end(stream)))
  const recording = unusedPath()
  const { errors } = await benchmark({ ...ASK, url: `${url}/v1`, source: 'record', recording })
  expect([errors[0].kind, read(recording).includes('diagnosis')]).toEqual(['protocol', false])
})

const login = ({ headers }) => Buffer.from(headers.authorization.slice(6), 'base64').toString()

test.each([
  ['a query, with a plus', { url: (url) => `${url}?key=hush+hush` }, ({ path }) => path],
  [
    'a query, with an escape',
    { url: (url) => `${url}?key=hush%2fhush` },
    ({ path }) => `${path} ${decodeURIComponent(path)} ${encodeURIComponent(path)}`,
  ],
  ['a query, with no name', { url: (url) => `${url}?hushhush` }, ({ path }) => path],
  ["a URL's user name", { url: (url) => url.replace('//', '//hushhush@') }, login],
  ['a Basic header', { headers: { authorization: `Basic ${btoa('me:hushhush')}` } }, login],
  ['a cookie', { headers: { cookie: 'theme=dark; session=hushhush' } }, ({ headers }) => headers.cookie.split('=')[2]],
  [
    'a key, in escapes',
    { apiKey: 'hush/hush<1>' },
    ({ headers }) => headers.authorization.replace('/', '\\/').replace('<', '\\u003c'),
  ],
  ['a body', { body: { extra_headers: { 'X-Api-Key': 'hushhush' } } }, ({ body }) => body.extra_headers['X-Api-Key']],
  ['a path', {}, ({ path }) => path, '/hush0123456789abcd/v1'],
])('a key in %s is in no result, recording or error', async (_where, options, say, api) => {
  for (const said of await listSaid(say, options, api))
    expect([said.includes('[key]'), /hush/.test(said)], said).toEqual([true, false])
})

test.each([
  '/v1',
  '/api/v1',
  '/openai/deployments/gpt-4o-mini-2024-07-18',
  '/v1beta/openai',
  '/compatible-mode/v1',
  '/serving-endpoints',
  '/engines/llama.cpp/v1',
])('the path %s holds no key', (path) => expect(maskPath(path)).toBe(path))

test('a key in the body is in no request snapshot or starter test, and both sides of a race still send it', async () => {
  const { url, calls } = await mockOpenAi()
  const snapshot = unusedPath()
  const on = (api_key, more) =>
    compare({
      ...ASK,
      url: `${url}/v1`,
      maxPairs: 10,
      body: { api_key, top_k: 1 },
      base: { snapshot },
      ...more,
    })
  await on('hushhush')
  expect(read(snapshot)).toMatch(/"body": \{\s+"top_k": 1\s+\}/)
  expect((await on('another')).snapshot.state).toBe('identical')
  await on('hushhush', { system: 'New.' })
  expect(new Set(calls.map(({ body }) => body.api_key))).toEqual(new Set(['hushhush']))

  const { stdout } = await cli([
    'run',
    '--provider',
    'openai',
    '--url',
    `${url}/v1`,
    '--model',
    'm',
    '--body',
    '{"api_key":"hushhush"}',
  ])
  expect([stdout.includes('Add your keys here'), stdout.includes('hush')]).toEqual([true, false])
})
