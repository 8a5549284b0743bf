// What a released version wrote must open, whole, in every later one.

import { expect, test } from 'vitest'
import { benchmark, compare, observe, resultFrom } from '../../src/index.ts'
import { readHistories } from '../../src/store/baseline.ts'
import { parseReport, parseSubject } from '../../src/store/results.ts'
import { data, readJson } from '../support/files.ts'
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
  expect(samples).toMatchObject(resultFrom(stored('result')).samples)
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
