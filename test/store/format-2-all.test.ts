// Every kind of file, as the release that introduced format 2 wrote it, must keep its values and its verdicts.

import { expect, test } from 'vitest'
import { benchmark, compare, observe, resultFrom, sweep } from '../../src/index.ts'
import { readHistories } from '../../src/store/baseline.ts'
import { parseReport, parseSubject } from '../../src/store/results.ts'
import { data, read, readJson, scratchFile } from '../support/files.ts'
import { failure } from '../support/results.ts'
import { closedPort } from '../support/servers.ts'
import { APP_OPTIONS, ASK, supportBot } from './format-2-scenario.ts'

const stored = (name) => data(`format-2-all/${name}.json`)
const saved = (name) => readJson(stored(name))
const replayOf = (name) => ({ source: 'replay', recording: stored(`${name}-recording`) })
const POLITE = 'You answer questions about orders, politely. '

test.each(['benchmark', 'app', 'comparison', 'app-comparison', 'sweep'])('a saved %s opens whole', (name) => {
  expect(parseSubject(saved(name), name)).toMatchObject(saved(name))
})

test('a report and a baseline open whole', () => {
  expect(parseReport(saved('report'), 'report')).toMatchObject(saved('report').entries)
  expect(readHistories(stored('baseline'))).toMatchObject(saved('baseline').histories)
})

test('the recordings of a benchmark, a sweep and a comparison replay to their old values', async () => {
  const { samples, stats } = await benchmark({ ...ASK, runs: 3, ...replayOf('benchmark') })
  expect({ samples, stats }).toMatchObject({ samples: saved('benchmark').samples, stats: saved('benchmark').stats })

  const swept = await sweep({ ...ASK, runs: 2, vary: { concurrency: [1, 2] }, ...replayOf('sweep') })
  expect(swept.results.map((result) => result.stats)).toMatchObject(
    saved('sweep').results.map((result) => result.stats),
  )

  const compared = await compare({ ...ASK, base: {}, head: { maxTokens: 8 }, maxPairs: 10, ...replayOf('comparison') })
  expect(compared).toMatchObject({ verdict: saved('comparison').verdict, metrics: saved('comparison').metrics })
})

test("the recordings of an app and of two apps' comparison replay to their old values", async () => {
  const url = await closedPort()
  const { runs, stats, shape } = saved('app')
  expect(await observe(supportBot(url), { ...APP_OPTIONS, runs: 4, ...replayOf('app') })).toMatchObject({
    runs,
    stats,
    shape,
  })

  const sides = { base: supportBot(url), head: supportBot(url, POLITE), maxPairs: 10 }
  const { verdict, metrics } = saved('app-comparison')
  expect(await compare({ ...APP_OPTIONS, ...sides, ...replayOf('app-comparison') })).toMatchObject({ verdict, metrics })
})

test('a call snapshot passes the result that it was taken from, and fails a longer prompt', async () => {
  const options = { file: scratchFile(read(stored('call-snapshot'))), name: 'app' }
  await expect(resultFrom(stored('app'))).toMatchCallSnapshot(options)
  const { head } = parseSubject(saved('app-comparison'), 'comparison')
  expect(await failure(expect(head).toMatchCallSnapshot(options))).toContain('system prompt')
  expect(read(options.file)).toBe(read(stored('call-snapshot')))
})

test('a request snapshot still equals its request', async () => {
  const { snapshot } = await compare({
    ...ASK,
    url: await closedPort(),
    base: { snapshot: stored('request-snapshot') },
  })
  expect(snapshot.state).toBe('identical')
})
