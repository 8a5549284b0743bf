// An app in a replay: what it gets, what it may send, and what it is told.

import { once } from 'node:events'
import { request } from 'node:http'
import { connect, createServer } from 'node:http2'
import { text } from 'node:stream/consumers'
import { setTimeout } from 'node:timers/promises'
import axios from 'axios'
import got from 'got'
import * as undici from 'undici'
import { describe, expect, onTestFinished, test } from 'vitest'
import { benchmark, compare, headline, observe } from '../../src/index.ts'
import { chatBody, mockModels, ONCE } from '../support/apps.ts'
import { data, read, unusedPath } from '../support/files.ts'
import { failure, oneLine } from '../support/results.ts'
import { ASK, handled, mockOllama, serve } from '../support/servers.ts'

/** Gives the recorded result, and the way to replay it with the same function or another. */
async function record(app, options = {}) {
  const all = { ...ONCE, ...options, recording: unusedPath() }
  const recorded = await observe(app, { ...all, source: 'record' })
  const replay = (today = app, more = {}) => observe(today, { ...all, source: 'replay', ...more })
  return { recorded, replay, kept: read(all.recording) }
}

const methodOf = (body) => (body ? 'POST' : 'GET')

/** Each sends a body or none, and gives the answer's text, whatever its status. */
const CLIENTS = {
  fetch: (url, body) => fetch(url, { method: methodOf(body), body }).then((answer) => answer.text()),
  'node:http': (url, body) =>
    new Promise((resolve, reject) =>
      request(url, { method: methodOf(body) }, resolve)
        .on('error', reject)
        .end(body),
    ).then(text),
  axios: (url, body) =>
    axios({ url, method: methodOf(body), data: body, responseType: 'text', validateStatus: null, proxy: false }).then(
      (answer) => answer.data,
    ),
  got: (url, body) => got(url, { method: methodOf(body), body, throwHttpErrors: false }).text(),
  undici: (url, body) => undici.request(url, { method: methodOf(body), body }).then((answer) => answer.body.text()),
}

describe.each(Object.entries(CLIENTS))('on %s', (_name, send) => {
  const embed = (url, input) => send(`${url}/v1/embeddings`, JSON.stringify({ model: 'search', input }))

  test('embeddings replay whole, with the server there or gone', async () => {
    const server = await mockModels()
    const vectors = []
    const { replay } = await record(async () =>
      vectors.push(JSON.parse(await embed(server.url, 'Hi')).data[0].embedding),
    )
    const heard = server.requests.length
    await replay()
    expect(server.requests).toHaveLength(heard)
    server.stop()
    await replay()
    expect(vectors).toEqual(Array(3).fill([0.6, 0.8]))
  })

  test.each([
    [
      '/v1/embeddings',
      { model: 'search', input: 'More' },
      /more than the 1 call recorded: one to search at \S+embeddings/,
    ],
    ['/v1/chat/completions', chatBody('big'), /one to big at \S+chat.completions/],
    ['/v1beta/models/pro:generateContent', { contents: [{ parts: [{ text: 'Hi' }] }] }, /one to pro at /],
    [
      '/v1/images/generations',
      { prompt: 'A cat' },
      /calls \S+images.generations, which a recording holds only if "alsoRecord"/,
    ],
  ])('a new call to %s is not sent, and is named though the app ignores its failure', async (path, body, expected) => {
    const server = await mockModels()
    const { replay } = await record(() => embed(server.url, 'Hi'))
    const heard = server.requests.length
    const today = () =>
      embed(server.url, 'Hi').then(() => send(server.url + path, JSON.stringify(body)).catch(() => {}))
    expect(await failure(replay(today))).toMatch(expected)
    expect(server.requests).toHaveLength(heard)
  })

  test('alsoRecord replays the calls that it names, without their keys, and lets the others go', async () => {
    const models = await mockModels()
    const search = await serve(({ path, raw }) => ({ found: `Zanzibar ${raw}`, next: path }))
    const database = await serve(() => ({}))
    const seen = []
    const app = (query, key) => async () => {
      seen.push(
        await send(`${search.url}/search?q=${query}&api_key=${key}`),
        await send(`${search.url}/search`, 'more'),
      )
      await Promise.all([send(database.url), models.embed()])
    }
    const { replay, kept, recorded } = await record(app('tea', 'first-secret'), { alsoRecord: ['/search'] })
    await replay(app('tea', 'other-secret'))
    expect(seen.slice(2)).toEqual([seen[0].replace('first-secret', 'xxxxxxxxxxxx'), seen[1]])
    expect([recorded.runs[0].calls, database.requests.length, kept.includes('secret')]).toEqual([1, 2, false])
    expect(await failure(replay(app('coffee', 'k')))).toMatch(
      /GET \S+search was not recorded; "query" has other content/,
    )
    expect(search.requests).toHaveLength(2)
  })

  test('a recording of format 1 lets a call that it could not hold go on, with a notice', async () => {
    const server = await mockModels()
    const body = JSON.stringify({ ...ASK, options: { num_predict: 4 } })
    const app = () => embed(server.url, 'Hi').then(() => CLIENTS.fetch(`${server.url}/api/generate`, body))
    const { notices } = await observe(app, { runs: 3, source: 'replay', recording: data('format-1/observed.json') })
    expect(notices[0]).toMatchObject({ code: 'unrecorded-calls', message: expect.stringContaining('/embeddings') })
    expect(server.requests.map(({ path }) => path)).toEqual(Array(4).fill('/v1/embeddings'))
  })
})

describe('no model call leaves a replay', () => {
  test('from a server that was already listening', async () => {
    const models = await mockModels()
    const own = await serve(() => models.embed('Stray'))
    const { replay } = await record(() => models.embed())
    expect(await failure(replay(() => models.embed().then(() => CLIENTS.fetch(own.url))))).toMatch(
      /outside the function's runs called \S+embeddings, which was stopped.*scope: 'process'/,
    )
    expect(models.calls).toHaveLength(1)
    await models.embed('Afterwards')
    expect(models.calls).toHaveLength(2)
  })

  test('as a form with a file', async () => {
    const models = await mockModels()
    const { replay } = await record(() => models.embed())
    const body = new FormData()
    body.set('file', new Blob(['sound']))
    const heard = models.requests.length
    expect(await failure(replay(() => CLIENTS.fetch(`${models.url}/v1/audio/transcriptions`, body)))).toContain(
      '/audio/transcriptions',
    )
    expect(models.requests).toHaveLength(heard)
  })

  test('over HTTP/2', async () => {
    const models = await mockModels()
    let heard = 0
    const server = createServer((_request, response) => response.end(String(++heard))).listen(0, '127.0.0.1')
    await once(server, 'listening')
    const session = connect(`http://127.0.0.1:${server.address().port}`)
    onTestFinished(() => session.close(() => server.close()))
    const { replay } = await record(() => models.embed())
    const today = () => text(session.request({ ':method': 'POST', ':path': '/model/nova/converse' }).end('{}'))
    expect([await failure(replay(today)), heard]).toEqual([
      expect.stringMatching(/converse, which no recording holds over HTTP/),
      0,
    ])
  })
})

test('alsoRecord keeps bytes, headers and statuses, and no cookie', async () => {
  const models = await mockModels()
  const bytes = Buffer.from([0xff, 0, 0xfe])
  const files = await serve(({ path }, response) =>
    handled(response.writeHead(path === '/none' ? 204 : 201, { etag: 'v7', 'set-cookie': 'id=private' }).end(bytes)),
  )
  const seen = []
  const app = async () => {
    for (const path of ['/picture', '/none']) {
      const answer = await fetch(files.url + path)
      seen.push([answer.status, answer.headers.get('etag'), Buffer.from(await answer.arrayBuffer()).toString('hex')])
    }
    await models.embed()
  }
  const { replay, kept } = await record(app, { alsoRecord: [/picture|none/g] })
  files.stop()
  await replay()
  expect(seen.slice(2)).toEqual([
    [201, 'v7', 'ff00fe'],
    [204, 'v7', ''],
  ])
  expect(kept).not.toContain('private')
})

test('alsoRecord holds a model call that cannot be decoded, which stays unseen', async () => {
  const models = await mockModels()
  const moderation = await serve(() => ({ flagged: false }))
  const app = () => CLIENTS.fetch(`${moderation.url}/v1/moderations`, '{"input":"Hi"}').then(() => models.embed())
  const { replay } = await record(app, { alsoRecord: ['/moderations'] })
  expect([(await replay()).warnings.map(({ code }) => code), moderation.requests.length]).toEqual([
    expect.arrayContaining(['unseen-calls']),
    1,
  ])
})

describe('a mismatch', () => {
  test.each([
    [['m', 'Be brief.Be brief.'], '"messages[0]" has other content (the system turn went from 9 to 18 bytes, +100%)'],
    [['m', 'Be rapid.'], 'the system turn is still 9 bytes; if a date or an id varies, pass "normalize"'],
    [['m', 'Be brief.', { user: 'H' }], '"messages[1]" has other content (the user turn went from 2 to 1 byte, -50%)'],
    [['m', 'Be brief.', { tools: [{ name: 'a' }] }], '"tools" was unset and is now set (14 bytes)'],
    [['big', 'Be brief.'], 'differs from the step "m"; "model" was "m" and is now "big"'],
  ])('with %j says what changed, and by how much', async (today, expected) => {
    const { chat } = await mockModels()
    const { replay } = await record(() => chat('m', 'Be brief.'))
    expect(await failure(replay(() => chat(...today)))).toContain(expected)
  })

  test('names the step that is no longer called', async () => {
    const { chat, embed } = await mockModels()
    const { replay } = await record(() => embed().then(() => chat('big')))
    expect(await failure(replay(() => embed()))).toContain('made 1 of the 2 calls recorded, and not "big"')
  })
})

describe('normalize', () => {
  const normalize = [/\d{4}-\d\d-\d\d/, /id-\w+/]

  test('ignores every match, and nothing else', async () => {
    const { chat } = await mockModels()
    const { replay } = await record(() => chat('m', 'From 2026-01-01 to 2026-01-02', { user: 'id-1' }), { normalize })
    expect(
      (await replay(() => chat('m', 'From 2027-03-04 to 2027-05-06', { user: 'id-longer' }))).samples,
    ).toHaveLength(1)
    expect(await failure(replay(() => chat('m', 'From 2027-03-04 or 2027-05-06', { user: 'id-1' })))).toContain(
      '"messages[0]"',
    )
  })

  test('that was not given when recording breaks no replay, and says why it does not help', async () => {
    const { chat } = await mockModels()
    const { replay } = await record(() => chat('m', '2026-01-01'))
    expect((await replay(undefined, { normalize })).samples).toHaveLength(1)
    expect(await failure(replay(() => chat('m', '2027-01-01'), { normalize }))).toContain(
      'only if they were given when recording too',
    )
  })

  test('applies to a benchmark', async () => {
    const options = { ...ASK, url: (await mockOllama()).url, recording: unusedPath(), normalize, runs: 1 }
    await benchmark({ ...options, system: 'Today is 2026-01-01', source: 'record' })
    expect((await benchmark({ ...options, system: 'Today is 2027-02-02', source: 'replay' })).samples).toHaveLength(1)
  })
})

describe('the times of a replay', () => {
  const SLEEP_MS = 300

  async function recordSlowApp(options = {}) {
    const models = await mockModels(() => setTimeout(100, false))
    const search = await serve(() => setTimeout(100, {}))
    const app = (sleepMs) => async () => {
      await Promise.all([models.embed(), CLIENTS.axios(`${search.url}/search`)])
      await setTimeout(sleepMs)
      return models.open('big', 'Answer.', { stream: true })
    }
    return { app, ...(await record(app(0), { runs: 3, alsoRecord: ['/search'], ...options })) }
  }

  test('are the recorded ones, and the verdict says so', async () => {
    const { app, recorded, replay } = await recordSlowApp()
    const replayed = await replay(app(SLEEP_MS))
    expect([replayed.runs, replayed.stats]).toEqual([recorded.runs, recorded.stats])
    expect(oneLine(await failure(() => expect(replayed).toHaveP95RunTimeBelow(1)))).toContain('recorded')
  })

  test("are today's at the recorded pace, so that an added sleep fails", async () => {
    const { app, recorded, replay } = await recordSlowApp()
    // Longer than all the app's own time in the recording, however busy the machine was then.
    const sleepMs = recorded.stats.appMs.max + SLEEP_MS
    const budget = { appMs: { min: { max: sleepMs - 50 } } }
    const replayed = await replay(app(sleepMs), { pace: 'recorded' })
    expect(recorded).toMeetBudget(budget)
    expect(replayed).not.toMeetBudget(budget)
    expect(replayed.stats.firstByteMs.min).toBeGreaterThan(sleepMs + 195)
    expect(replayed.stats.ttftMs).toEqual(recorded.stats.ttftMs)
    expect(headline(replayed)).toContain('runs timed anew at its pace')
  })

  test.each(Object.entries(CLIENTS))('hold %s to the recorded pace', async (_name, send) => {
    const { url } = await mockModels(() => setTimeout(100, false))
    const app = () => send(`${url}/v1/chat/completions`, JSON.stringify(chatBody('m', '', { stream: true })))
    const { recorded, replay } = await record(app)
    expect((await replay(app, { pace: 'recorded' })).stats.runMs.min).toBeGreaterThanOrEqual(
      recorded.stats.latencyMs.min,
    )
  })

  test('show calls that no longer overlap', async () => {
    const { chat } = await mockModels(() => setTimeout(200, false))
    const { replay } = await record(() => Promise.all([chat('a'), chat('b')]))
    expect((await replay(() => chat('a').then(() => chat('b')), { pace: 'recorded' })).runs[0].serialCalls).toBe(2)
  })

  test('cover every run of several streams, with its own input', async () => {
    const { chat } = await mockModels()
    const { replay } = await record((user) => chat('m', '', { user }), {
      inputs: ['a', 'b', 'c'],
      runs: 4,
      concurrency: 2,
      warmup: 2,
    })
    expect((await replay(undefined, { pace: 'recorded' })).runs.map(({ run }) => run)).toEqual([1, 2, 3, 4])
  })

  test('make a comparison regress on a sleep that its head has gained', async () => {
    const { chat } = await mockModels()
    const base = () => chat('m')
    const options = { base, metrics: ['runMs'], maxPairs: 10, tolerance: '50%', recording: unusedPath() }
    const recorded = await compare({ ...options, head: () => base(), source: 'record' })
    const head = () => setTimeout(SLEEP_MS + 2 * recorded.base.stats.runMs.max).then(base)
    expect((await compare({ ...options, head, source: 'replay', pace: 'recorded' })).verdict).toBe('regressed')
  })

  test('cannot be taken anew from format 1', async () => {
    const options = { runs: 3, source: 'replay', recording: data('format-1/observed.json'), pace: 'recorded' }
    expect(await failure(observe(() => {}, options))).toContain('which format 1 did not keep')
  })
})

test.each([
  [{ normalize: ['2026'] }, '"normalize.0" must be a RegExp'],
  [{ alsoRecord: '/search' }, '"alsoRecord" must be a list'],
  [{ pace: 'real' }, 'Choose from: recorded'],
])('%j is refused', async (options, message) => expect(await failure(observe(() => {}, options))).toContain(message))
