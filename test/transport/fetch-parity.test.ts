// An observed global `fetch` must behave as the real one does.

import { once } from 'node:events'
import { createServer } from 'node:net'
import fc from 'fast-check'
import { expect, onTestFinished, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { chatBody, mockModels, ONCE } from '../support/apps.ts'
import { unusedPath } from '../support/files.ts'
import { fuzzing } from '../support/fuzz.ts'

const BODY = JSON.stringify(chatBody('m'))

/** Answers with the status line in the query, and with a body that echoes the request. node:http refuses some lines. */
async function serveRaw() {
  const server = createServer((socket) => {
    let request = ''
    socket.on('error', () => {})
    socket.on('data', (bytes) => {
      request += bytes
      if (!request.endsWith(BODY) && !request.endsWith('0\r\n\r\n') && /^POST/.test(request)) return
      const status = decodeURIComponent(/status=(\S*)/.exec(request)?.[1] ?? '200 OK')
      const echo = request.split('\r\n').filter((line) => /^(POST|GET|x-|referer|content-type|pragma|\{)/i.test(line))
      const body = status.startsWith('204') ? '' : JSON.stringify(echo)
      const headers = 'content-type: application/json\r\nset-cookie: a=1\r\nset-cookie: b=2\r\nconnection: close'
      socket.end(`HTTP/1.1 ${status}\r\n${headers}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`)
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return `http://127.0.0.1:${server.address().port}/v1/chat/completions`
}

const STATUSES = [
  '200 OK',
  '200 Très bien',
  '200 成功',
  '200',
  '204 No Content',
  '304 Same',
  '429 Slow',
  '600 X',
  '999 Odd',
]

const BODIES = {
  text: () => BODY,
  bytes: () => Buffer.from(BODY),
  buffer: () => new TextEncoder().encode(BODY).buffer,
  blob: () => new Blob([BODY], { type: 'application/json' }),
}

/** The ways to give `fetch` its arguments. */
const FORMS = {
  plain: (url, init) => [url, init],
  url: (url, init) => [new URL(url), Object.freeze(init)],
  inherited: (url, init) => [url, Object.create(init)],
  request: (url, init) => [new Request(url, init)],
  overridden: (url, init) => [new Request(url, { ...init, signal: AbortSignal.abort() }), { signal: null }],
  aborted: (url, init) => [url, { ...init, signal: AbortSignal.abort(new RangeError('mine')) }],
}

const EXTRAS = [{}, { headers: { 'x-a': '1' } }, { referrer: 'http://127.0.0.1/page' }, { cache: 'no-store' }]

const describeResponse = ({ status, statusText, ok, url, type, redirected, bodyUsed, headers, body }) => ({
  ...{ status, statusText, ok, url, type, redirected, bodyUsed, locked: body?.locked },
  headers: [...headers],
})

const USES = {
  describe: describeResponse,
  keys: (response) => [Object.keys(response), response instanceof Response],
  set: (response) => response.headers.set('x-b', '2'),
  append: (response) => response.headers.append('x-b', '2'),
  delete: (response) => response.headers.delete('content-type'),
  cookies: (response) => response.headers.getSetCookie(),
  clone: (response) => describeResponse(response.clone()),
  cloneText: (response) => response.clone().text(),
  text: (response) => response.text(),
  json: (response) => response.json(),
  blob: (response) => response.blob().then(({ type, size }) => [type, size]),
  forward: (response) => new Response(response.body, response).text(),
  cancel: (response) => response.body?.cancel(),
}

const keyOf = (object) => fc.constantFrom(...Object.keys(object))

const CASES = fc.record({
  status: fc.constantFrom(...STATUSES),
  body: keyOf(BODIES),
  form: keyOf(FORMS),
  extra: fc.constantFrom(...EXTRAS),
  // Cancelling one branch of a cloned body waits for the other branch.
  uses: fc.array(keyOf(USES), { maxLength: 4 }).filter((uses) => !(uses.includes('cancel') && uses.includes('clone'))),
})

async function play(url, { status, body, form, extra, uses }) {
  const init = { method: 'POST', body: BODIES[body](), ...extra }
  const response = await fetch(...FORMS[form](`${url}?status=${encodeURIComponent(status)}`, init)).catch(String)
  if (typeof response === 'string') return [response]
  const outcomes = [describeResponse(response)]
  for (const use of uses) outcomes.push(await (async () => USES[use](response))().catch(({ name }) => name))
  return outcomes
}

test('any request and any use of its response give the same outcome, observed or not', async () => {
  const [url, { chat }] = [await serveRaw(), await mockModels()]
  const cases = fc.sample(CASES, fuzzing(200))
  const playAll = async () => {
    const outcomes = []
    for (const one of cases) outcomes.push({ ...one, outcome: await play(url, one) })
    return outcomes
  }
  const real = await playAll()
  let observed
  const { runs } = await observe(async () => {
    await chat('m')
    observed = await playAll()
  }, ONCE)
  expect(runs[0].calls).toBeGreaterThan(cases.length / 2)
  for (const [i, outcome] of observed.entries()) expect(outcome).toEqual(real[i])
})

test.each(['429 Too Many Requests', '999'])(
  'a replayed response with the status %s is like the real one',
  async (status) => {
    const [url, { chat }] = [await serveRaw(), await mockModels()]
    const seen = []
    const app = async () => {
      const [{ headers, ...fields }, ...outcomes] = await play(url, {
        status,
        body: 'text',
        form: 'plain',
        uses: ['set', 'keys'],
      })
      seen.push([fields, outcomes])
      return chat('m')
    }
    const recording = unusedPath()
    for (const source of ['record', 'replay']) await observe(app, { ...ONCE, source, recording })
    expect(seen[1]).toEqual(seen[0])
  },
)
