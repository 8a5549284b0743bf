// What a released version wrote must open, whole, in every later one.

import { describe, expect, test, vi } from 'vitest'
import { replayTrack } from '../../src/engine/track.ts'
import { benchmark, compare, headline, observe, resultFrom } from '../../src/index.ts'
import { readHistories } from '../../src/store/baseline.ts'
import { readCallSnapshots, writeCallSnapshot } from '../../src/store/call-snapshot.ts'
import { readRecording } from '../../src/store/recording.ts'
import { parseReport, parseSubject } from '../../src/store/results.ts'
import { appResult, mockModels } from '../support/apps.ts'
import { data, read, readJson, scratchFile } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { failure, times } from '../support/results.ts'
import { ASK, closedPort } from '../support/servers.ts'

const stored = (name) => data(`format-1/${name}.json`)
const SMALL = { ...ASK, maxTokens: 4 }

test.each(['result', 'comparison', 'sweep'])('a saved %s of format 1 opens whole', (name) => {
  expect(parseSubject(readJson(stored(name)), name)).toMatchObject(readJson(stored(name)))
})

test('a report and a baseline of format 1 open whole', () => {
  expect(parseReport(readJson(stored('report')), 'report')).toMatchObject(readJson(stored('report')).entries)
  expect(readHistories(stored('baseline'))).toMatchObject(readJson(stored('baseline')).histories)
})

test('a recording of format 1 gives the samples that it gave then', async () => {
  const { samples } = await benchmark({ ...SMALL, runs: 3, source: 'replay', recording: stored('recording') })
  expect(samples).toMatchObject(readJson(stored('result')).samples)
})

test("a recording of an app's calls of format 1 still answers them", async () => {
  const url = await closedPort()
  const ask = () =>
    fetch(`${url}/api/generate`, { method: 'POST', body: JSON.stringify({ ...ASK, options: { num_predict: 4 } }) })
  expect((await observe(ask, { runs: 3, source: 'replay', recording: stored('observed') })).samples).toHaveLength(3)
})

test('a request snapshot of format 1 still equals its request', async () => {
  const { snapshot } = await compare({ ...SMALL, url: await closedPort(), base: { snapshot: stored('snapshot') } })
  expect(snapshot.state).toBe('identical')
})

test('a result of format 1 straight from JSON.parse has the headline of one that was read', () => {
  expect(headline(readJson(stored('result')))).toBe(headline(resultFrom(stored('result'))))
})

test('a result of format 1 straight from JSON.parse is judged as one that was read', () => {
  const result = readJson(stored('result'))
  expect(result).toHaveNoWarnings(['reloaded', 'app-time'])
  expect(() => expect(result).toHaveP95RunTimeBelow('1h')).toThrow('cannot be judged')
  expect(readJson(stored('comparison'))).toHaveNoWarnings(['reloaded'])
})

describe("an app's files of format 1", () => {
  const ofApp = (name) => data(`format-1-apps/${name}.json`)
  const expected = readJson(ofApp('expected'))

  async function app() {
    const { open, embed, calls } = await mockModels()
    const capped = { max_tokens: 3, stream: true, stream_options: { include_usage: true } }
    const chat = (model, user) => open(model, '', { user, ...capped }).then((answer) => answer.text())
    const one = () => chat('big', 'Answer this question at some length.')
    return { chat, embed, calls, one, two: () => Promise.all([one(), chat('small', 'Hi')]) }
  }

  test('a comparison replays to its old verdict, and says which defaults it lacks', async () => {
    const { one, two } = await app()
    const options = { model: 'big', maxPairs: 10, source: 'replay', recording: ofApp('comparison-recording') }
    const { verdict, metrics, notices } = await compare({ base: one, head: two, ...options })
    expect({ verdict, metrics }).toEqual(expected.comparison)
    expect(notices.map(({ code }) => code)).toEqual(['left-out', 'left-out', 'stand-in-text'])
  })

  test('a comparison replays under the default maxPairs, whatever that was when it was recorded', async () => {
    const { one, two } = await app()
    const options = { model: 'big', source: 'replay', recording: ofApp('comparison-recording') }
    const { verdict, metrics } = await compare({ base: one, head: two, ...options })
    expect({ verdict, metrics }).toEqual(expected.comparison)
  })

  test('a recording keeps its runs without a sample, and the calls that it could not hold go on, with a notice', async () => {
    const { chat, embed, two, calls } = await app()
    let n = 0
    const fn = async () => {
      await embed()
      if (++n !== 3) await (n === 4 ? chat('small', 'Hi') : two())
    }
    const result = await observe(fn, {
      model: 'big',
      hardware: 'a machine',
      source: 'replay',
      recording: ofApp('filtered-recording'),
    })
    expect(result).toMatchObject({
      ...expected.filtered,
      notices: [{ code: 'unrecorded-calls' }, { code: 'stand-in-text' }],
    })
    expect(calls.map(({ model }) => model)).toEqual(times(6, 'search'))
  })

  test('a recording of real Ollama gives its samples', async () => {
    const { stdout } = await cli(['report', ofApp('real-ollama')])
    expect(stdout).toMatch(/Ollama 0.24.0.*REPLAY.*5 warm runs of 1 call, 0 errors/s)
  })

  test('a baseline that pooled the calls is held against the same, until it is started again', async () => {
    const file = scratchFile(read(ofApp('baseline')))
    const bot = (promptTokens = 9) =>
      appResult(
        times(5, {
          calls: ['big', 'small'].map((step) => ({
            step,
            at: 0,
            ttft: 14,
            ms: 23,
            tokens: 3,
            promptTokens,
            exchange: { fake: 'paced' },
          })),
        }),
      )
    const match = (result, more) =>
      expect(result).toMatchPerfBaseline({ file, name: 'bot', machine: 'a machine', ...more })
    await match(bot(), { steady: true, inconclusive: 'fail', metrics: ['promptTokens', 'latencyMs'] })
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', 'append')
    for (let i = 0; i < 4; i++) await match(bot())
    // The old metrics have their five runs now, and the new ones, with four, must not fail the test.
    await match(bot(), { inconclusive: 'fail' })
    expect(await failure(match(bot(12)))).toContain('prompt tokens 9 → 12')
    vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
    await match(bot())
    expect(readJson(file)).toMatchObject({
      formatVersion: 2,
      histories: [{ runs: [{ values: { promptTokens: 18 } }] }],
    })
  })
})

test('a call snapshot of format 1 opens whole, and is written back as it was', async () => {
  const file = scratchFile(read(data('call-snapshot-1.json')))
  const [{ name, server, ...shape }] = readCallSnapshots(file)
  expect(shape.steps[0]).toMatchObject({ step: 'answer', systemBytes: { min: 406, max: 438 }, prefixBytes: 215 })
  await writeCallSnapshot(file, { name, server }, shape)
  expect(readJson(file)).toEqual(readJson(data('call-snapshot-1.json')))
})

describe('format 2', () => {
  const second = (name) => data(`format-2/${name}.json`)

  test('a baseline and a result with runs open whole', () => {
    expect(readHistories(second('baseline'))).toEqual(readJson(second('baseline')).histories)
    expect(resultFrom(second('result'))).toMatchObject(readJson(second('result')))
  })

  test('a recording gives the result that it gave then', () => {
    const [track] = readRecording(second('recording')).tracks
    const { conditions, ...result } = readJson(second('result'))
    expect(replayTrack(track, { prices: { big: { input: 1, output: 2 }, search: { input: 1 } } })).toMatchObject(result)
  })
})
