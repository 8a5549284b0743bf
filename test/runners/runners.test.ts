// The real runners, on scratch projects that have the built package linked in.
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { data, read, readJson } from '../support/files.ts'
import { project, RUNNERS, testFile } from '../support/process.ts'
import { finalOf } from '../support/results.ts'
import { mockOllama } from '../support/servers.ts'

const FINALS = JSON.stringify(data('five-finals.jsonl'))

describe.each(RUNNERS)('in $name', ({ name, run, ending, load, config }) => {
  const file = (body, url = '') => testFile(load, body, url)
  const timers = name === 'Jest' ? 'jest' : 'vi'

  test('the reference values come out exactly, under fake timers in jsdom', async () => {
    const folder = project({
      ...config({}, { environment: 'jsdom' }),
      [`a.${ending}`]: file(`test('reference', async () => {
        ${timers}.useFakeTimers()
        expect(typeof document).toBe('object')
        expect(measure(${JSON.stringify(finalOf({ loadMs: 1000, promptMs: 200, tokens: 100, waitMs: 300 }))}))
          .toMatchObject({ tokPerSec: 50, promptTokPerSec: 100, serverTtftMs: 1200, serverTotalMs: 3500 })
        const daemon = await fakeDaemon({ finals: ${FINALS}, speed: 100 })
        const cold = await bench('cold', { url: daemon.url, mode: 'cold' })
        for (const result of [resultFrom(${FINALS}), await bench('served', { url: daemon.url }), cold]) {
          const exactly = (value) => ({ min: value, max: value })
          expect(result).toMeetBudget({
            tokPerSec: { median: exactly(50), p95: { max: 100 }, max: exactly(100), min: exactly(100 / 3), spread: { min: '41.055%', max: '41.065%' } },
            serverTtftMs: { median: exactly(200), p95: exactly(1200) },
          })
        }
        await expect(cold).toMatchPerfBaseline()
        await daemon.close()
      })`),
    })
    const { code, output } = await run(folder)
    expect(code, output).toBe(0)
    expect(output).toContain('✓ median tok/s 50.0 ≥ 50')
  })

  test('each block is under its own test: in parallel files, concurrent tests, retries, hooks and failures', async () => {
    const { url } = await mockOllama()
    const folder = project({
      ...config({ json: 'out/report.json', markdown: 'out/report.md', html: 'out/report.html', csv: 'out/report.csv' }),
      [`a.${ending}`]: file(
        `for (const id of ['one', 'two']) test.concurrent(id, async () => { expect(await bench(id)).toHaveMedianTokPerSecAbove(1) })`,
        url,
      ),
      [`b.${ending}`]: file(
        `let shared
        beforeAll(async () => { shared = await bench('shared'); await bench('unjudged') })
        afterAll(() => bench('last'))
        test('judges', () => expect(shared).toHaveMedianTokPerSecAbove(1))
        describe('group', () => {
          beforeEach(() => bench('hook'))
          test('fails', () => expect(shared).toHaveMedianTokPerSecAbove(60))
        })`,
        url,
      ),
      [`c.${ending}`]: file(
        `let tries = 0
        ${name === 'Jest' ? 'jest.retryTimes(1)' : ''}
        test('retried', ${name === 'Jest' ? '' : '{ retry: 1 },'} async () => { expect(await bench('try' + ++tries)).toHaveMedianTokPerSecAbove(tries > 1 ? 1 : 60) })`,
        url,
      ),
    })
    const summary = join(folder, 'summary.md')
    const { code, output } = await run(folder, name === 'Jest' ? ['--silent', '--maxWorkers=2'] : ['--reporter=dot'], {
      GITHUB_STEP_SUMMARY: summary,
    })
    expect(code, output).toBe(1)
    const rows = readJson(join(folder, 'out/report.json')).entries.map(({ file, test, attempt, subject, checks }) =>
      [file[0], test?.replace(' > ', ' '), attempt, subject.conditions.task, checks.map(({ state }) => state)].join(),
    )
    expect(rows.sort()).toEqual([
      'a,one,1,one,pass',
      'a,two,1,two,pass',
      'b,,1,last,',
      'b,,1,unjudged,',
      'b,group fails,1,hook,',
      'b,group fails,1,shared,fail',
      'b,judges,1,shared,pass',
      'c,retried,2,try2,pass',
    ])
    expect(output).toMatch(/retried \(attempt 2\)\n {3}demo \(digest ab12ab12ab12\)/)
    expect(output).toContain('✗ median tok/s is 50.0, and must be above 60')
    expect(read(summary).trim()).toBe(read(join(folder, 'out/report.md')).trim())
    expect(readdirSync(join(folder, 'out'))).toHaveLength(4)
  })

  test('only a file that loads the library outlives the default timeout, and a test that ends takes its calls with it', async () => {
    const slow = await mockOllama({
      intercept: (_body, _response, n) => n === 2 && new Promise((resolve) => setTimeout(resolve, 5500, false)),
    })
    const hung = await mockOllama({ intercept: () => true })
    const folder = project({
      ...config(),
      [`a.${ending}`]: file(`test('slow', () => bench('slow'))`, slow.url),
      [`b.${ending}`]: `test('unrelated', () => new Promise(() => {}))`,
      [`c.${ending}`]: file(
        `test('cut off', () => bench('cut'), 1000)\ntest('forgot', () => { bench('forgot') })`,
        hung.url,
      ),
    })
    const { output } = await run(folder, ['--maxWorkers=3'])
    expect(output).toMatch(/Tests:? +2 failed[ |,]+2 passed/)
    expect(output).toMatch(/5000 ?ms/)
    expect(output.replace(/\s+/g, ' ')).toContain(
      'cut off ! The test ended while benchmark() was still running (0 done), so its calls were aborted. If the test timed out, give it longer',
    )
    expect(output).not.toMatch(/unhandled|did not exit|failed to exit/i)
    expect(hung.sockets.size).toBe(0)
  })
})
