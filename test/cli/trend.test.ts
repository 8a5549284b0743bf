import { expect, test } from 'vitest'
import { data, read, scratchFile, unusedPath } from '../support/files.ts'
import { cli } from '../support/process.ts'
import { oneLine } from '../support/results.ts'
import { historyOf } from '../support/trends.ts'

const baselineOf = (...histories) => scratchFile(JSON.stringify({ formatVersion: 2, kind: 'baseline', histories }))

test("report draws a baseline's trend by commit, from its first run on", async () => {
  const { runs, ...key } = historyOf(25, '<b>speed</b>')
  const file = baselineOf({ ...key, start: runs.slice(0, 5), runs: runs.slice(5) })
  const [html, markdown, json] = [unusedPath(), unusedPath(), unusedPath()]
  const { code, output } = await cli(['report', file, '--html', html, '--markdown', markdown, '--json', json])
  expect(code).toBe(0)
  expect(oneLine(output)).toContain('25 stored runs to the latest: tok/s 50.0 → 50.0 (+0.0%) TTFT 200 ms → 440 ms')
  expect(oneLine(output)).toContain(`${runs[4].commit.slice(0, 7)} server version 0.23.0 → 0.24.0`)
  expect(read(markdown)).toContain(`| ${runs[24].commit.slice(0, 7)} |`)
  expect(read(html).match(/<circle/g)).toHaveLength(2 * 25)
  expect(read(html)).not.toContain('<b>speed')
  expect((await cli(['report', json])).output).toBe(output)
})

test('an old baseline has no commits, so its runs are numbered', async () => {
  const { code, output } = await cli(['report', data('format-1/baseline.json')])
  expect([code, output]).toEqual([0, expect.stringContaining('run 1')])
})

test('a baseline with no history is a set-up fault', async () => {
  expect(await cli(['report', baselineOf()])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no stored runs'),
  })
})
