// The real runners: what a retry, a forgotten await or an early failure must not turn green.
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { read, readJson } from '../support/files.ts'
import { project, RUNNERS, testFile } from '../support/process.ts'
import { finalOf } from '../support/results.ts'
import { closedPort } from '../support/servers.ts'

describe.each(RUNNERS)('in $name', ({ name, run, ending, load, config }) => {
  test('a baseline fails a slower run that is retried, or that is not awaited, and keeps one run of a retry', async () => {
    const finals = (tokPerSec) => `resultFrom(Array(5).fill(${JSON.stringify(finalOf({ tokPerSec }))}))`
    const body = `${name === 'Jest' ? 'jest.retryTimes(1)' : ''}
      const match = (result, name) => expect(result).toMatchPerfBaseline({ name })
      beforeAll(async () => { for (const name of [...'aaaaabbbbb']) await match(${finals(50)}, name) })
      test('retried', () => match(${finals(5)}, 'a'))
      test('forgotten', () => { match(${finals(5)}, 'b').catch(() => {}) })
      let tries = 0
      test('flaky', async () => { await match(${finals(50)}, 'c'); expect(++tries).toBe(2) })`
    const folder = project({
      ...config({}, name === 'Jest' ? {} : { retry: 1 }),
      [`a.${ending}`]: testFile(load, body, ''),
    })
    const { output } = await run(folder, [], { INFERENCE_BUDGET_UPDATE: 'append' })
    expect(output).toMatch(/Tests:? +2 failed[ |,]+1 passed/)
    expect(output).toContain('toMatchPerfBaseline failed after its test had ended, so an `await` is missing')
    expect(readJson(join(folder, `__baselines__/a.${ending}.json`)).histories.map(({ runs }) => runs.length)).toEqual([
      5, 5, 1,
    ])
  })

  test('the summary is not green when speed tests failed before they could judge', async () => {
    const url = await closedPort()
    const file = (body) => testFile(load, body, url)
    const folder = project({
      ...config({ markdown: 'summary.md' }),
      [`good.${ending}`]: file(`test('expects no server', async () => {
        await expect(bench('x')).rejects.toThrow()
        expect(resultFrom(Array(5).fill(${JSON.stringify(finalOf())}))).toHaveMedianTokPerSecAbove(1)
      })`),
      [`down.${ending}`]: file("test('needs the server', () => bench('x'))"),
      [`hook.${ending}`]: file("describe('group', () => { beforeAll(() => bench('x')); test('judges', () => {}) })"),
      [`load.${ending}`]: file("throw new Error('my-secret')"),
      [`other.${ending}`]: "test('is no speed test', () => { throw new Error('no') })",
    })
    await run(folder)
    const summary = read(join(folder, 'summary.md'))
    const rows = summary.split('\n').filter((line) => line.startsWith('| ❌'))
    expect(summary).toMatch(/^### ❌ Inference budget: 3 of 4 checks failed/)
    expect(rows).toEqual([
      expect.stringMatching(/down.*needs the server.*before it could judge: No Ollama server answered/),
      expect.stringMatching(/hook.*before it could judge: No Ollama server answered/),
      expect.stringMatching(/load.*failed outside a budget/),
    ])
    expect(summary).not.toContain('my-secret')
  })
})
