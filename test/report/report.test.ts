import { describe, expect, test, vi } from 'vitest'
import { headline } from '../../src/index.ts'
import { csvReport } from '../../src/report/csv.ts'
import { htmlReport } from '../../src/report/html/page.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { progressText } from '../../src/report/progress.ts'
import { terminalBlock } from '../../src/report/terminal/block.ts'
import { detectScreen } from '../../src/report/terminal/layout.ts'
import { makeEntry, trimForReporter } from '../../src/result/entry.ts'
import { formatMs, formatNumber } from '../../src/result/format.ts'
import { appResult, botResult } from '../support/apps.ts'
import { APP_ENTRIES, ENTRIES, HOSTILE_ENTRIES } from '../support/entries.ts'
import { failure, resultOf, times } from '../support/results.ts'

const block = (entry) => terminalBlock(entry, detectScreen({ columns: 80 }), '   ')

describe('the terminal block', () => {
  test.each(Object.entries({ ...ENTRIES, ...APP_ENTRIES }))('of a %s fits 80 columns', async (name, entry) => {
    const text = block(entry)
    expect(text.split('\n').filter((line) => line.length > 80)).toEqual([])
    await expect(`${text}\n`).toMatchFileSnapshot(`__snapshots__/${name}.txt`)
  })

  test.each([
    [{}, true, true],
    [{}, false, false],
    [{ NO_COLOR: '1' }, true, false],
    [{ FORCE_COLOR: '1' }, false, true],
    [{ TERM: 'dumb' }, true, false],
  ])('with %j and isTTY %s has colour: %s', (env, isTTY, coloured) => {
    for (const [name, value] of Object.entries({ TERM: 'xterm', ...env })) vi.stubEnv(name, value)
    expect(terminalBlock(ENTRIES.baseline, detectScreen({ isTTY })).includes('\x1b[')).toBe(coloured)
  })
})

test('the Markdown summary has the verdict first, then the tests and their findings, then the conditions folded', () => {
  const [visible, folded] = markdownReport(Object.values(ENTRIES)).split('<details>')
  expect(visible).toMatch(/^### ❌ Inference budget: 3 of 4 checks failed\n/)
  expect(visible).toMatch(/TTFT regressed.*prompt 26 → 205 tokens/s)
  expect(visible).not.toMatch(/tok\/s is unchanged|median|Q4/)
  expect(folded).toMatch(/keeps its pace.*digest a3de86cd1c13/s)
})

test('the CSV has a row for each call, failed ones too, with null as an empty cell', () => {
  const [heading, ...rows] = csvReport([makeEntry(resultOf([{}, { error: 'boom' }], { labels: { task: 'pdf' } }))])
    .trim()
    .split('\n')
    .map((row) => row.split(','))
  const [first, second] = rows.map((cells) => Object.fromEntries(heading.map((name, i) => [name, cells[i]])))
  expect(first).toMatchObject({ run: '1', tokPerSec: '50', costUsd: '', model: 'demo', task: 'pdf', source: 'live' })
  expect(second).toMatchObject({ run: '2', tokPerSec: '', errorKind: 'http', model: 'demo' })
})

describe("an app's typical run", () => {
  test('is drawn in the Markdown summary, above the fold where its test failed', () => {
    const [visible] = markdownReport([APP_ENTRIES.app]).split('<details>')
    expect(visible).toMatch(
      /app-time: .*\| guard \(failed\) \| 0 ms \| 20 ms \| `▒·+` \|.*\| \(app\) .*`·+░+·+`.*\| first byte /s,
    )
    const [passing, folded] = markdownReport([{ ...APP_ENTRIES.app, checks: [] }]).split('<details')
    expect([passing, folded].map((part) => part.includes('first byte |'))).toEqual([false, true])
  })

  test('is drawn in the page, once for each side of a comparison', () => {
    const drawn = (entry) => htmlReport([entry]).match(/class="wide waterfall"/g)
    expect([drawn(APP_ENTRIES.app).length, drawn(APP_ENTRIES.race).length, drawn(ENTRIES.comparison)]).toEqual([
      1,
      2,
      null,
    ])
  })

  test("is left out where it has no true times, and keeps an agent's longest calls", () => {
    expect(block(makeEntry(botResult({}, { endMs: null })))).not.toContain('typical run')
    const calls = times(300, (i) => ({ step: `turn ${i}`, model: 'big', at: 100 * i, ms: i === 200 ? 99 : 90 }))
    const text = block(makeEntry(appResult(times(3, { calls }))))
    expect([
      /turn 200 +99 ms/.test(text),
      text.includes('and 284 shorter calls'),
      text.split('\n').length < 70,
    ]).toEqual([true, true, true])
  })

  test("gives each of the CSV's rows its step and its run's metrics", () => {
    const [heading, ...rows] = csvReport([makeEntry(botResult({ guard: { status: 500 } }, {}, 1))])
      .trim()
      .split('\n')
      .map((row) => row.split(','))
    const column = (name) => rows.map((cells) => cells[heading.indexOf(name)])
    expect([column('step'), column('startMs'), column('runMs')]).toEqual([
      ['language', 'answer', 'guard'],
      ['0', '130', '0'],
      times(3, '1010'),
    ])
  })
})

test('the task label is in every report', () => {
  const result = resultOf([{}], { labels: { task: 'invoice' } })
  for (const render of [([entry]) => block(entry), markdownReport, csvReport, htmlReport, () => headline(result)])
    expect(render([makeEntry(result)])).toContain('invoice')
})

describe("someone else's text stays text", () => {
  const isControl = (char) => /[\p{Cc}\u202e]/u.test(char) && char !== '\n'

  test('in a terminal, a CI log and a failure message', async () => {
    const message = await failure(() => expect(HOSTILE_ENTRIES[0].subject).toHaveMedianTokPerSecAbove(1))
    for (const text of [...HOSTILE_ENTRIES.map(block), message, headline(HOSTILE_ENTRIES[0].subject)]) {
      expect(text).toContain('pwned')
      expect([...text].filter(isControl)).toEqual([])
      expect(text).not.toMatch(/(^|\s)::|##\[/m)
    }
  })

  test('in Markdown', () => {
    // The waterfall's bars are code spans of our own.
    const text = markdownReport(HOSTILE_ENTRIES).replace(/`[·░▒█▲]+`/g, '')
    expect(text).toContain('pwned')
    expect(text).not.toMatch(/<script|(?<!\\)[`[]|cmd\||@team|http:\/\//)
  })

  test('in HTML', () => expect(htmlReport(HOSTILE_ENTRIES)).toMatch(/^(?![\s\S]*<script)[\s\S]*&#60;script&#62;/))

  test('in a spreadsheet', () => {
    const text = csvReport(HOSTILE_ENTRIES.slice(0, 1))
    expect([text.includes(`"'=cmd|""x"",`), /(^|,)"?=/m.test(text), text.split('\n').length]).toEqual([true, false, 6])
  })
})

test('a long run keeps its reports small, and its one outlier', () => {
  const result = resultOf(times(6000, (i) => ({ promptMs: i === 4321 ? 9000 : 100 + (i % 7) })))
  const light = trimForReporter(result)
  expect([light.samples[0].gapsMs, light.stats.itlMs.n]).toEqual([[], 6000 * 39])
  const page = htmlReport([makeEntry(light)])
  expect([page.length < 200_000, page.includes('run 4322: ')]).toEqual([true, true])
})

test('a result in which every call failed still renders, with no NaN', () => {
  const entries = [makeEntry(resultOf(times(3, { error: 'boom' })))]
  for (const text of [block(entries[0]), markdownReport(entries), htmlReport(entries)])
    expect(text).toMatch(/^(?![\s\S]*(NaN|undefined))[\s\S]*boom/)
})

test('numbers have three digits, and a unit that fits', () => {
  expect([
    formatNumber(99.96),
    formatNumber(1234.5),
    formatNumber(0.012345),
    formatMs(999.6),
    formatMs(5),
    formatMs(null),
  ]).toEqual(['100', '1235', '0.0123', '1.00 s', '5 ms', '–'])
})

test('progress says how much time remains', () => {
  expect(progressText({ phase: 'measuring', done: 25, total: 100, remainingMs: 180_000 }, true)).toBe(
    '████░░░░░░░░░░░░ 25/100, about 3 min left',
  )
})
