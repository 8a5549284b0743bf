// A secret that the app fetches through `alsoRecord` stays out of the recording, which still replays. All are made up.

import { expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { mockModels, ONCE } from '../support/apps.ts'
import { read, unusedPath } from '../support/files.ts'
import { event } from '../support/results.ts'
import { handled, serve } from '../support/servers.ts'

const SECRET = 'made/up+SECRETSECRET=123'
const base64 = (text, kind = 'base64') => Buffer.from(text).toString(kind)
const JWT = [{ alg: 'HS256' }, { sub: 'SECRETSECRET', exp: 4e9 }, 'SECRETSECRET signature']
  .map((part) => base64(JSON.stringify(part), 'base64url'))
  .join('.')

/** Records and replays `app(service, models)`, where the service answers /secret with `response`. */
async function recordAndReplay(response, app, { models: before, ...options } = {}) {
  const models = await mockModels(before)
  const service = await serve(({ path }, reply) => handled(reply.end(path === '/secret' ? response : 'articles')))
  const get = (path, init) => fetch(service.url + path, init).then((answer) => answer.text())
  const all = { ...ONCE, ...options, alsoRecord: [service.url], recording: unusedPath() }
  await observe(() => app(get, models), { ...all, source: 'record' })
  const sent = service.requests.length + models.calls.length
  await observe(() => app(get, models), { ...all, source: 'replay' })
  expect(service.requests.length + models.calls.length).toBe(sent)
  return read(all.recording)
}

const bearer = (token) => ({ headers: { authorization: `Bearer ${token}` } })

test.each([
  ['JSON', JSON.stringify({ access_token: SECRET, refresh_token: `${SECRET}4`, token_type: 'Bearer' })],
  ['JSON with other escapes', '{"accessToken":"made\\/up\\u002BSECRETSECRET\\u003d123"}'],
  ['a list', JSON.stringify({ accounts: [{ auth: { client_token: SECRET } }] })],
  ['JSON inside JSON', JSON.stringify({ SecretString: JSON.stringify({ stripe: SECRET }) })],
  ['a form', String(new URLSearchParams({ access_token: SECRET, scope: 'repo' }))],
  ['XML', `<Credentials><SessionToken>${SECRET}</SessionToken></Credentials>`],
  ['a .env file', `REGION=north\r\nSTRIPE_KEY="${SECRET}"\r\n`],
  ['a signed URL', JSON.stringify({ url: `https://files.example/a?X-Amz-Signature=${encodeURIComponent(SECRET)}` })],
  ['a private key', JSON.stringify({ pem: '-----BEGIN PRIVATE KEY-----\nSECRETSECRET123\n-----END PRIVATE KEY-----' })],
  ['a short password', JSON.stringify({ password: 'SECRET' })],
])('a secret that the app never sends, in %s', async (_what, response) => {
  const recording = await recordAndReplay(response, (get, { chat }) => get('/secret').then(() => chat('m')))
  expect(recording).not.toContain('SECRET')
})

test.each([
  ['plain text', SECRET, (text) => text],
  ['a field of any name', JSON.stringify({ value: SECRET }), (text) => JSON.parse(text).value],
  ['base64', JSON.stringify({ data: base64(SECRET) }), (text) => atob(JSON.parse(text).data)],
])('a value that the app sends as a key, in %s', async (_what, response, readToken) => {
  const app = async (get, { chat }) => chat('m', 'Hi', {}, bearer(readToken(await get('/secret'))))
  const recording = await recordAndReplay(response, app)
  expect(recording).not.toContain('SECRET')
  expect(recording).not.toContain(base64(SECRET))
})

test('a value that is fetched in one run, and first sent as a key in a later one', async () => {
  let [runs, token] = [0]
  const app = async (get, { chat }) => {
    if (runs++ % 2 === 1) return chat('m', 'Hi', {}, bearer(token))
    token = await get('/secret')
    return chat('m')
  }
  expect(await recordAndReplay(SECRET, app, { runs: 2 })).not.toContain('SECRET')
})

test('a JWT keeps its expiry, and loses its claims and signature', async () => {
  const claims = []
  const recording = await recordAndReplay(JWT, async (get, { chat }) => {
    claims.push(JSON.parse(Buffer.from((await get('/secret')).split('.')[1], 'base64url')))
    return chat('m')
  })
  expect(claims[1]).toEqual({ sub: 'xxxxxxxxxxxx', exp: 4e9 })
  expect(recording).not.toContain(JWT.split('.')[2])
})

test('requests that carry the token under any name still match, even when the model repeats it', async () => {
  const models = ({ body }, response) => {
    const frames = [...body.messages[0].content].map((content) => event({ choices: [{ delta: { content } }] }))
    return handled(response.end(`${frames.join('')}${event({ choices: [{ delta: {}, finish_reason: 'stop' }] })}`))
  }
  const app = async (get, { chat }) => {
    const token = JSON.parse(await get('/secret')).access_token
    await get(`/search/${encodeURIComponent(token)}?${new URLSearchParams({ t: token })}`)
    await get('/search', { method: 'POST', body: JSON.stringify({ ticket: token }) })
    return chat('m', `Use ${token}`, { stream: true })
  }
  const recording = await recordAndReplay(JSON.stringify({ access_token: SECRET }), app, { models, keepText: true })
  const answer = [...recording.matchAll(/"content\\":\\"(.)/g)].map(([, letter]) => letter).join('')
  expect(answer).toMatch(/^Use x+\d$/)
  expect(recording).not.toContain('SECRET')
})

test('ordinary data is recorded as it is', async () => {
  const data = {
    key: 'PROJ-1234',
    next_page_token: 'abcdefgh1234',
    password_hint: 'my first pet',
    credentials: 'include',
  }
  const seen = []
  await recordAndReplay(JSON.stringify(data), async (get, { chat }) => {
    seen.push(JSON.parse(await get('/secret')))
    return chat('m', 'Please include PROJ-1234')
  })
  expect(seen[1]).toEqual(data)
})
