// Files of another release: one that knew fewer metrics, or one that added fields.

import * as v from 'valibot'
import { describe, expect, test, vi } from 'vitest'
import { benchmark, compare, resultFrom } from '../../src/index.ts'
import { csvReport } from '../../src/report/csv.ts'
import { htmlReport } from '../../src/report/html/page.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { parseVersioned } from '../../src/store/files/versioned.ts'
import { parseSubject } from '../../src/store/results.ts'
import { shortHash } from '../../src/support/json.ts'
import { data, readJson, scratchFile } from '../support/files.ts'
import { failure } from '../support/results.ts'
import { ASK, closedPort } from '../support/servers.ts'

const stored = (name) => readJson(data(`format-1/${name}.json`))
const saved = (value) => scratchFile(JSON.stringify(value))

test('a metric that a stored result lacks is null, and no budget passes on it', () => {
  const file = stored('result')
  for (const holder of [...file.samples, file.stats]) delete holder.evalMs
  const result = resultFrom(saved(file))
  expect([result.stats.evalMs, result.samples.map(({ evalMs }) => evalMs)]).toEqual([null, [null, null, null]])
  expect(() => expect(result).toMeetBudget({ evalMs: { median: { max: '1h' } } })).toThrow('cannot be judged')
})

test("a later release's metrics, warnings and providers are kept, and render", () => {
  const file = stored('comparison')
  file.metrics.novelMs = file.metrics.tokPerSec
  file.head.samples[0].novelMs = 7
  file.head.conditions.provider = 'novel-provider'
  file.warnings.push({ code: 'novel', message: 'Something new.' })
  const subject = parseSubject(file, 'comparison')
  expect([subject.metrics.novelMs, subject.head.samples[0].novelMs]).toEqual([file.metrics.tokPerSec, 7])

  const history = [{ metric: 'novelMs', past: [1], now: 1, limit: null }]
  const check = { state: 'pass', text: 'held', line: { metric: 'novelMs', value: 1 }, history }
  const entries = [makeEntry(subject), makeEntry(subject.head, [check])]
  for (const render of [htmlReport, markdownReport]) expect(render(entries)).toContain('held')
  expect(htmlReport(entries)).toContain('novel: Something new.')
  expect(csvReport(entries)).toContain('novel-provider')
})

describe('a recording with a field that we do not know', () => {
  const replay = (file) => benchmark({ ...ASK, maxTokens: 4, runs: 3, source: 'replay', recording: saved(file) })
  const { checksum, ...content } = stored('recording')
  content.tracks[0].calls[0].exchange.novel = 1

  test('replays when it was recorded so', async () => {
    expect((await replay({ ...content, checksum: shortHash(content) })).samples).toHaveLength(3)
  })

  test('is refused when the field was put in later', async () => {
    expect(await failure(replay({ ...content, checksum }))).toContain('was edited')
  })
})

test('a baseline that is rewritten keeps what we do not know, at every level', async () => {
  const before = { ...stored('baseline'), novel: 1 }
  const [history] = before.histories
  history.novel = 2
  history.runs[0].novel = 3
  history.runs[0].values.novelMs = 4
  const file = saved(before)
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', 'append')
  await expect(resultFrom(stored('result'))).toMatchPerfBaseline({ file, name: 'speed', machine: 'a machine' })
  expect(readJson(file)).toMatchObject({ novel: 1, histories: [{ novel: 2, runs: [history.runs[0], {}] }] })
})

test('a request snapshot that is updated keeps what we do not know', async () => {
  const snapshot = saved({ ...stored('snapshot'), novel: 1 })
  vi.stubEnv('INFERENCE_BUDGET_UPDATE', '1')
  await compare({ ...ASK, url: await closedPort(), base: { snapshot } })
  expect(readJson(snapshot)).toMatchObject({ novel: 1, request: { maxTokens: 128 } })
})

describe('a format', () => {
  const format = {
    noun: 'note',
    version: 3,
    migrations: { 1: ({ secs }) => ({ ms: secs * 1000 }), 2: ({ ms }) => ({ times: [ms] }) },
    schema: v.looseObject({ times: v.array(v.number()) }),
    remedy: 'Write it again.',
  }

  test.each([
    { formatVersion: 1, secs: 2 },
    { formatVersion: 2, ms: 2000 },
    { formatVersion: 3, times: [2000] },
  ])('takes %j through each migration in turn', (file) => {
    expect(parseVersioned(format, file, 'a.json')).toEqual({ formatVersion: 3, times: [2000] })
  })

  test.each([
    [4, 'reads up to 3. Upgrade the package'],
    [0, 'no valid formatVersion'],
    [1.5, 'no valid formatVersion'],
    ['1', 'no valid formatVersion'],
  ])('refuses the version %j', (formatVersion, message) => {
    expect(() => parseVersioned(format, { formatVersion }, 'a.json')).toThrow(message)
  })
})
