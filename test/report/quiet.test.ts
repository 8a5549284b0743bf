// How much is printed for a test, by what its checks read.

import { describe, expect, test } from 'vitest'
import { regressionFindings } from '../../src/matchers/regression.ts'
import { htmlReport } from '../../src/report/html/page.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { renderBlocks } from '../../src/report/reporting.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { judgeLimit } from '../../src/verdict/budgets/judge.ts'
import { buildComparison } from '../../src/verdict/comparisons/comparison.ts'
import { appResult, botResult } from '../support/apps.ts'
import { APP_ENTRIES, ENTRIES } from '../support/entries.ts'
import { codesOf, resultOf, times } from '../support/results.ts'

const SNAPSHOT = { state: 'pass', text: 'the calls have not grown (2 steps)', untimed: 'call-snapshot' }

const inTest = (subject, checks, test = 'asks') => ({ ...makeEntry(subject, checks), file: 'a.test.ts', test })
const print = (...entries) => renderBlocks(entries, { columns: 200 }).replace(/\n +(?=[a-z])/g, ' ')

/** A short classifier, then a streamed answer. */
function app({ fake = 'true', guard = {}, runs = 3 } = {}) {
  const exchange = fake ? { fake } : {}
  const calls = [
    { step: 'guard', at: 0, ms: 50, tokens: 2, exchange, ...guard },
    { step: 'answer', at: 60, ms: 900, ttft: 100, exchange },
  ]
  return appResult(times(runs, { calls }))
}

const limit = (result, metric) => judgeLimit(result, { metric, stat: 'median', side: 'max', value: 1e6 })

describe('a test whose only check is a call snapshot', () => {
  test.each([['true'], [false]])('prints one line when it passes (fake: %s)', (fake) => {
    const result = app({ fake })
    expect(codesOf(result)).toEqual(expect.arrayContaining(['short-output', 'few-samples']))
    expect(print(inTest(result, [SNAPSHOT], 'one'), inTest(result, [SNAPSHOT], 'two')).split('\n')).toEqual([
      '',
      ' ✓ a.test.ts > one: the calls have not grown (2 steps)',
      ' ✓ a.test.ts > two: the calls have not grown (2 steps)',
      '',
    ])
  })

  test('still prints its notices, and the warnings that are not about statistics', () => {
    const result = app()
    result.notices.push({ code: 'outside-calls', message: 'A queue called a model.' })
    result.warnings.push({ code: 'context-limited', message: 'Text was dropped.' })
    const lighter = { ...SNAPSHOT, state: 'notice', text: 'lighter', items: [{ label: 'guard', text: 'is gone' }] }
    expect(print(inTest(result, [SNAPSHOT, lighter]))).toMatch(
      /^\n ✓ .*\n +! lighter.*is gone\n.*dropped\.\n.*queue.*\n$/,
    )
  })

  test("prints its conditions and sizes when it fails, but not the fake's times", () => {
    const text = print(inTest(app(), [{ ...SNAPSHOT, state: 'fail' }]))
    expect(text).toMatch(/FAKE DAEMON.*prompt +output.*per run +2 calls/s)
    expect(text).not.toMatch(/\d m?s\b|tok\/s|few-samples/)
  })

  test("leaves out a real server's times too when it fails", () => {
    const text = print(inTest(botResult({}, {}, 3), [{ ...SNAPSHOT, state: 'fail' }]))
    expect(text).toMatch(/per run +4 calls/)
    expect(text).not.toMatch(/typical run|few-samples/)
  })
})

describe("a fake's timings", () => {
  const TIMINGS = /typical run|TTFT|few-samples/
  const reports = (entry) => [print(entry), markdownReport([entry]), htmlReport([entry])]

  test.each([
    ['tokens', (result) => [limit(result, 'runPromptTokens')]],
    ['the error rate', (result) => [judgeLimit(result, { metric: 'errorRate', side: 'max', value: 0 })]],
    ['nothing', () => []],
  ])('are in no report when the test checks %s', (_, check) => {
    for (const text of reports(inTest(app(), check(app())))) expect(text).not.toMatch(TIMINGS)
  })

  test('are shown when one check reads a time, when the server is real, and on the command line', () => {
    const timed = inTest(app(), [SNAPSHOT, limit(app(), 'runMs')])
    const mixed = inTest(app({ guard: { exchange: {} } }), [])
    for (const entry of [timed, inTest(app({ fake: false }), []), mixed, makeEntry(app())])
      for (const text of reports(entry)) expect(text).toMatch(TIMINGS)
  })

  test('are shown for a comparison only if it compares a time', () => {
    const printed = (metrics) => {
      const sides = [app({ runs: 10 }), app({ runs: 10 })]
      const comparison = buildComparison({ tolerance: 0.05, metrics }, { changed: [], snapshot: null }, sides, true)
      return print(inTest(comparison, regressionFindings(comparison, 'pass')))
    }
    expect([printed(['runMs']), printed(['runPromptTokens'])].map((text) => TIMINGS.test(text))).toEqual([true, false])
  })
})

test('short-output is printed only where the short answer has a rate', () => {
  const printed = (guard) => print(inTest(app({ fake: false, guard }), []))
  expect(printed({})).not.toContain('short-output')
  expect(printed({ ttft: 10, tokens: 20 })).toContain('short-output')
  expect(print(inTest(resultOf(times(5, { tokens: 8 })), []))).toContain('Ask for a longer answer')
})

describe('opposite advice', () => {
  test('a full context is not also told to shrink, or to take a longer answer', () => {
    const result = resultOf(times(5, { tokens: 8, promptTokens: 100 }), {
      setup: { contextLength: 100, gpuShare: 0.5 },
    })
    expect(JSON.stringify(result.warnings)).toMatch(/shorter context.*longer context.*longer answer/)
    const text = print(inTest(result, []))
    expect(text).toMatch(/Try a smaller quantization.*Use a longer context.*short-output/s)
    expect(text).not.toMatch(/shorter context|longer answer/)
  })

  test('calls to be judged by latency are not also told to take a longer answer', () => {
    const burst = resultOf(times(5, { gaps: times(39, 0) }))
    const latency = app({ fake: false }).warnings.filter(({ code }) => code === 'short-output')
    expect(print(inTest(burst, []))).toContain('a longer answer may still')
    const text = print(inTest({ ...burst, warnings: [...burst.warnings, ...latency] }, []))
    expect([/buffered-stream.*by its latency/s.test(text), text.includes('longer answer')]).toEqual([true, false])
  })
})

describe('the overview', () => {
  const second = { ...ENTRIES.baseline, subject: ENTRIES.sweep.subject, checks: [{ state: 'pass', text: 'met' }] }
  const entries = [inTest(app(), [SNAPSHOT]), ...Object.values(ENTRIES), second, APP_ENTRIES.app]

  test('opens the Markdown, with one row for each test and failures first', () => {
    const [, table] = markdownReport(entries).split('\n\n')
    const rows = table.split('\n').slice(2)
    expect(rows.map((row) => row.split(' | ')[0].slice(2))).toEqual(['❌', '❌', '❌', '⚠️', '✅', '✅'])
    expect(rows[3]).toContain('The highest concurrency that meets the budget is 4')
    expect(rows[4]).toMatch(/asks \| the calls have not grown \(2 steps\) \| FAKE · guard, answer/)
    expect(rows[5]).toMatch(/keeps its pace \| tok\/s is within its history \(and 1 more\) \| live · demo/)
  })

  test("opens the page, and links to each test's section", () => {
    const page = htmlReport(entries)
    const links = [...page.slice(0, page.indexOf('<h2>')).matchAll(/<a href="#([\w-]+)">([^<]+)/g)]
    expect(links).toHaveLength(6)
    for (const [, id, title] of links) expect(page).toContain(`<section id="${id}"><h2>${title}</h2>`)
  })

  test('says in its heading and its row that an update accepted growth', () => {
    const written = { ...SNAPSHOT, state: 'notice', text: 'call snapshot written' }
    const accepted = { ...written, text: 'a request now costs more', accepted: true }
    const grown = [inTest(app(), [SNAPSHOT], 'one'), inTest(app(), [written, accepted], 'two')]
    expect(markdownReport(grown)).toMatch(
      /^### ⚠️ .* 1 check passed, growth accepted in 1 call snapshot, 1 notice\n.*two \| a request now costs more/s,
    )
    expect(htmlReport(grown)).toMatch(/<h1.*growth accepted in 1 call snapshot/)
  })
})
