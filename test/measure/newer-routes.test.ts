// The routes that earlier releases did not know, against the files that those releases wrote.

import { beforeEach, describe, expect, test, vi } from 'vitest'
import { observe } from '../../src/index.ts'
import { writeCallSnapshot } from '../../src/store/call-snapshot.ts'
import { readRecording, writeRecording } from '../../src/store/recording.ts'
import { readJson, unusedPath, write } from '../support/files.ts'
import { codesOf, failure } from '../support/results.ts'
import { fake, serve } from '../support/servers.ts'

const ONCE = { runs: 1, warmup: 0 }

const ROUTES = {
  '/v1/interactions': { model: 'other', input: 'Hi' },
  '/v4/ai/reranking-model': { query: 'Hi', documents: { values: ['a'] } },
  '/v4/ai/language-model': { prompt: [{ role: 'user', content: 'Hi' }] },
  '/v1/responses/compact': { model: 'other', input: 'Hi' },
  '/v1/decisions': { model: 'other', input: 'Hi', questions: [] },
}

/** An app that makes a chat call, and then one to `path` on `otherUrl`. */
const app = (url, path, otherUrl = url) => {
  const post = (address, body) =>
    fetch(address, { method: 'POST', headers: { 'ai-model-id': 'other' }, body: JSON.stringify(body) }).then((got) =>
      got.text(),
    )
  return async () => {
    await post(`${url}/v1/chat/completions`, { model: 'm', messages: [{ role: 'user', content: 'Hi' }] })
    if (path) await post(otherUrl + path, ROUTES[path])
  }
}

beforeEach(() => expect.setState({ snapshotState: undefined }))

test.each(['/v1/responses/compact', '/v1/decisions'])('a call to %s is named as unseen', async (path) => {
  const result = await observe(app(await fake(), path, (await serve(() => ({}))).url), ONCE)
  expect(codesOf(result)).toContain('unseen-calls')
  expect(result.runs).toMatchObject([{ calls: null, unseen: [expect.stringContaining(path.slice(3))] }])
})

describe('a recording', () => {
  async function record(url, isOld) {
    const options = { ...ONCE, recording: unusedPath() }
    await observe(app(url), { ...options, source: 'record' })
    const { formatVersion, ...recording } = readRecording(options.recording)
    if (isOld) for (const { setup } of recording.tracks) delete setup.capture
    writeRecording(options.recording, recording, 0)
    return { ...options, source: 'replay' }
  }

  test.each(Object.keys(ROUTES).filter((path) => !path.includes('language')))(
    'lets a call to %s go on only if it is old',
    async (path) => {
      const [url, other] = [await fake(), await serve(() => ({}))]
      expect(await failure(observe(app(url, path, other.url), await record(url, false)))).toContain('the function')
      expect(other.requests).toHaveLength(0)
      const { runs, notices } = await observe(app(url, path, other.url), await record(url, true))
      expect([runs[0].calls, notices[0].code, other.requests.length]).toEqual([1, 'unrecorded-calls', 1])
    },
  )

  test("that is old still blocks the gateway's language models, which were unseen calls", async () => {
    const [url, other] = [await fake(), await serve(() => ({}))]
    const replay = observe(app(url, '/v4/ai/language-model', other.url), await record(url, true))
    expect([await failure(replay), other.requests]).toEqual([expect.stringContaining('"alsoRecord"'), []])
  })
})

describe.each(['/v1/interactions', '/v4/ai/reranking-model'])('a call to %s', (path) => {
  test('fails a call snapshot, unless that has format 1', async () => {
    const url = await fake()
    const [before, after] = [await observe(app(url), ONCE), await observe(app(url, path), ONCE)]
    const [old, current] = [unusedPath(), unusedPath()].map((file) => ({ file, name: 'bot' }))
    const { summary, ...format1 } = before.shape
    await writeCallSnapshot(old.file, { name: 'bot', server: 'fake' }, format1)
    await expect(after).toMatchCallSnapshot(old)
    await expect(before).toMatchCallSnapshot(current)
    expect(await failure(expect(after).toMatchCallSnapshot(current))).toMatch(/other +is a new/)
  })
})

describe.each([
  ['an interaction', (url) => app(url, '/v1/interactions')],
  ["the gateway's rerank call", (url) => app(url, '/v4/ai/reranking-model')],
  ['a call after the run has ended', (url) => () => app(url)().then(() => void setTimeout(app(url), 20))],
])('a baseline, and %s,', (_name, makeApp) => {
  async function begin() {
    const url = await fake()
    const measure = (fn) => observe(fn, { runs: 3, warmup: 0, settleMs: 500 })
    const options = { file: unusedPath(), name: 'bot', machine: 'here' }
    const [before, after] = [await measure(app(url)), await measure(makeApp(url))]
    await expect(before).toMatchPerfBaseline(options)
    const makeOld = () => {
      const file = readJson(options.file)
      for (const run of file.histories[0].runs) delete run.allCalls
      write(options.file, JSON.stringify(file))
    }
    return { url, measure, before, after, options, makeOld }
  }

  const update = async (result, options, mode = '1') => {
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', mode)
    await expect(result).toMatchPerfBaseline(options)
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '')
    return readJson(options.file).histories[0].runs.map(({ allCalls, values }) => [allCalls, values.calls])
  }

  test('fails unless an earlier release wrote it, and then still fails on a call that it would have seen', async () => {
    const { url, measure, after, options, makeOld } = await begin()
    expect(await failure(expect(after).toMatchPerfBaseline(options))).toMatch(/calls per run|cannot be judged/)
    makeOld()
    await expect(after).toMatchPerfBaseline(options)
    await expect(after).toMatchPerfBaseline({ ...options, machine: 'elsewhere' })
    const dearer = await measure(() => app(url)().then(makeApp(url)))
    expect(await failure(expect(dearer).toMatchPerfBaseline(options))).toContain('calls per run')
  })

  test('is extended in its old terms, and starts again with -u', async () => {
    const { after, options, makeOld } = await begin()
    makeOld()
    expect(await update(after, options, 'append')).toEqual(Array(2).fill([undefined, 1]))
    expect(await update(after, options)).toEqual([[true, 2]])
  })
})
