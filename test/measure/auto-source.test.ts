// Recording again: when `source: 'auto'` does it, and when it must not replace the file.

import { existsSync } from 'node:fs'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { benchmark, observe, shouldSkip } from '../../src/index.ts'
import { mockModels, ONCE } from '../support/apps.ts'
import { read, unusedPath, write } from '../support/files.ts'
import { ASK, closedPort, handled, mockOllama, serve } from '../support/servers.ts'

function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  onTestFinished(() => void vi.unstubAllEnvs())
}

describe("source: 'auto'", () => {
  async function setUp(CI = 'false') {
    setEnv({ CI })
    const { chat, calls } = await mockModels()
    const options = { ...ONCE, source: 'auto', recording: unusedPath() }
    const measure = (system, more = {}) => observe(() => chat('m', system), { ...options, ...more })
    const sourceOf = async (...args) => (await measure(...args)).conditions.source
    return { calls, measure, sourceOf, path: options.recording }
  }

  test('records once, and then neither calls the server nor touches the file', async () => {
    const { sourceOf, calls, path } = await setUp()
    expect(await sourceOf('Be brief.')).toBe('live')
    const recorded = read(path)
    expect(await sourceOf('Be brief.')).toBe('replay')
    expect([calls.length, read(path)]).toEqual([1, recorded])
  })

  test.each([
    ['the prompt', 'Be kind.', {}],
    ['the number of runs', 'Be brief.', { runs: 2 }],
    ['keepText', 'Be brief.', { keepText: true }],
  ])('records again after a change of %s', async (_what, system, more) => {
    const { sourceOf } = await setUp()
    await sourceOf('Be brief.')
    expect([await sourceOf(system, more), await sourceOf(system, more)]).toEqual(['live', 'replay'])
  })

  test('only replays in CI', async () => {
    const { measure, calls, path } = await setUp('true')
    await expect(measure('Be brief.')).rejects.toThrow('There is no recording')
    expect(existsSync(path)).toBe(false)
    await measure('Be brief.', { source: 'record' })
    await expect(measure('Be kind.')).rejects.toThrow('is not the one recorded')
    expect(calls).toHaveLength(1)
  })

  test("does not record because of the app's own error, or over another kind of file", async () => {
    const { measure, calls, path } = await setUp()
    await measure('Be brief.', { keepText: true })
    const broken = () => Promise.reject(new Error('a bug'))
    await expect(observe(broken, { ...ONCE, keepText: true, source: 'auto', recording: path })).rejects.toThrow('a bug')
    write(path, '{"name":"my-app"}')
    await expect(measure('Be brief.')).rejects.toThrow()
    expect([calls.length, read(path)]).toEqual([1, '{"name":"my-app"}'])
  })

  test('records again over merge-conflict markers, which a replay names', async () => {
    const { measure, sourceOf, path } = await setUp()
    await measure('Be brief.')
    write(path, read(path).replace(/^.*"checksum".*$/m, '<<<<<<< HEAD\n$&\n=======\n$&\n>>>>>>> main'))
    await expect(measure('Be brief.', { source: 'replay' })).rejects.toThrow(/has merge-conflict markers.*Record it/)
    expect([await sourceOf('Be brief.'), await sourceOf('Be brief.')]).toEqual(['live', 'replay'])
  })

  test('keeps the file of unchanged code that only the placeholders keep from matching', async () => {
    setEnv({ CI: 'false' })
    const { chat } = await mockModels()
    const options = { ...ONCE, source: 'auto', recording: unusedPath() }
    const app = async () => chat('m', JSON.parse(await chat('m', 'Plan it.')).choices[0].message.content)
    await observe(app, options)
    const recorded = read(options.recording)
    await expect(observe(app, options)).rejects.toThrow(/so that file was kept.*Pass keepText: true/)
    expect(read(options.recording)).toBe(recorded)
  })

  test('comes from the variable too, works for a benchmark, and skips no test', async () => {
    setEnv({ CI: 'false', INFERENCE_BUDGET_SOURCE: 'auto' })
    const options = { ...ASK, url: (await mockOllama()).url, runs: 1, recording: unusedPath() }
    const sources = []
    for (const maxTokens of [8, 8, 9]) sources.push((await benchmark({ ...options, maxTokens })).conditions.source)
    expect(sources).toEqual(['live', 'replay', 'live'])
    expect(shouldSkip({ url: await closedPort() })).toBe(false)
  })
})

describe('recording while a service in alsoRecord fails', () => {
  async function setUp() {
    const { chat } = await mockModels()
    const state = { answer: 200 }
    const service = await serve((_request, response) =>
      handled(state.answer === 'reset' ? response.destroy() : response.writeHead(state.answer).end('articles')),
    )
    const search = () => fetch(`${service.url}/search`).then((answer) => answer.text())
    const recording = unusedPath()
    function record(answer, more = {}) {
      state.answer = answer
      let articles
      // The app searches only once, which is in its warm-up run.
      const app = async () => {
        articles ??= await search().catch(() => 'none')
        return chat('m', articles)
      }
      return observe(app, { runs: 1, source: 'record', alsoRecord: ['/search'], recording, ...more })
    }
    return { record, recording }
  }

  test.each([
    [200, 503],
    [200, 401],
    [200, 404],
    [200, 'reset'],
    [404, 503],
  ])('keeps a recording with HTTP %s when the answer is now %s', async (before, after) => {
    const { record, recording } = await setUp()
    await record(before)
    const good = read(recording)
    await expect(record(after)).rejects.toThrow(/from a service in "alsoRecord"\), so the good recording .* was kept/)
    expect(read(recording)).toBe(good)
  })

  test('replaces one that had the same error, or when maxErrorRate allows it', async () => {
    const { record, recording } = await setUp()
    await record(404)
    await record(404)
    await record(503, { maxErrorRate: 1 })
    expect(read(recording)).toMatch(/"status": ?503/)
  })
})

test('Bun is refused in one sentence, before the function runs', async () => {
  process.versions.bun = '1.5.0'
  onTestFinished(() => void delete process.versions.bun)
  const app = vi.fn()
  await expect(observe(app)).rejects.toThrow('observe() does not support Bun, so run this test or script with Node.js.')
  expect(app).not.toHaveBeenCalled()
})
