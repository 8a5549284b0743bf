import { expect, test } from 'vitest'
import { htmlReport } from '../../src/report/html/page.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { inert } from '../../src/report/markdown-text.ts'
import { describeWinner } from '../../src/report/ranking.ts'
import { terminalBlock } from '../../src/report/terminal/block.ts'
import { detectScreen } from '../../src/report/terminal/layout.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { parseSubject } from '../../src/store/results.ts'
import { normal, seeded } from '../../src/support/random.ts'
import { readBudgets } from '../../src/verdict/budgets/sweep.ts'
import { buildRanking } from '../../src/verdict/comparisons/ranking.ts'
import { RANKING_ENTRY } from '../support/entries.ts'
import { resultOf, times } from '../support/results.ts'

const variant = (phases, options = {}, rounds = 30) => resultOf(times(rounds, phases), options)
const at = (tokPerSec, options, rounds) => variant({ tokPerSec }, options, rounds)
function noisy(tokPerSec, spread, options = {}) {
  const random = seeded(tokPerSec)
  return variant(() => ({ tokPerSec: tokPerSec * Math.exp(spread * normal(random)) }), options)
}
const ranked = (results, rule = {}) => buildRanking({ names: ['A', 'B', 'C'], tolerance: 0.05, ...rule }, results)
const budget = (limits) => ({ limits: readBudgets(limits, 'test') })
const BY_CONTEXT = { names: ['A', 'B'], option: 'contextLength', values: [2048, 8192] }

test.each([
  ['B is the fastest, at 50.0 tok/s. A is 20% slower and C is 50% slower.', [at(40), at(50), at(25)]],
  ['B and A tie as the fastest, at about 50.0 tok/s. C is 50% slower.', [at(49), at(50), at(25)]],
  [/^. and . cannot be told apart as the fastest/, [noisy(50, 0.3), noisy(51, 0.3)]],
  [
    'B is the fastest, at 50.0 tok/s. A has some much worse calls.',
    [variant((i) => ({ tokPerSec: i % 8 ? 51 : 10 }), {}, 80), at(50, {}, 80)],
  ],
  ['B is the best in TTFT, at 100 ms. A is 100% slower.', [variant({ promptMs: 200 }), at(9)], { by: 'ttftMs' }],
  [
    'B is the fastest within the budget, at 40.0 tok/s.',
    [variant({ promptMs: 900 }), at(40)],
    budget({ ttftMs: { median: { max: 500 } } }),
  ],
  [
    'There is no winner: no variant meets the budget.',
    [at(40), at(50)],
    budget({ tokPerSec: { median: { min: 60 } } }),
  ],
  [
    'There is no winner: cost is missing for B.',
    [at(40, { price: { input: 1, output: 1 } }), at(50)],
    { by: 'costUsd' },
  ],
  [
    'B is the best in cost, at $0. A is behind.',
    [1, 0].map((input) => at(50, { price: { input, output: 0 } })),
    { by: 'costUsd' },
  ],
  ['There is no winner: every variant failed.', [variant({ error: 'boom' }), variant({ error: 'boom' })]],
  ['B is the fastest, at 50.0 tok/s. A failed.', [variant({ error: 'boom' }), at(50)]],
  [/^There is no winner: 4 rounds cannot decide it/, [at(40, {}, 4), at(50, {}, 4)]],
  [/interrupted/, [at(40, { labels: { partial: true } }), at(50, { labels: { partial: true } })]],
  ['B is the fastest at every context length. A is 20% to 50% slower.', [at(40), at(50), at(20), at(40)], BY_CONTEXT],
  ['The winner by context length: B at 2048; A at 8192.', [at(40), at(50), at(40), at(20)], BY_CONTEXT],
])('the verdict is: %s', (sentence, results, rule = {}) => {
  const ranking = ranked(results, rule)
  expect(describeWinner(ranking)).toEqual(typeof sentence === 'string' ? sentence : expect.stringMatching(sentence))
  expect(ranking.best.length === 0).toBe(/no winner|interrupted|winner by/.test(String(sentence)))
})

test('more variants widen each interval', () => {
  const width = ({ rows }) => rows.find(({ name }) => name === 'B').interval.reduce((low, high) => high - low)
  const two = [noisy(50, 0.05), noisy(40, 0.05)]
  expect(width(ranked([...two, at(10)]))).toBeGreaterThan(width(ranked(two)))
})

const SWEPT = RANKING_ENTRY.subject

test('the terminal shows variants by values, and then each value, within 80 columns', async () => {
  const text = terminalBlock(makeEntry(SWEPT), detectScreen({ columns: 80 }))
  expect(text.split('\n').filter((line) => line.length > 80)).toEqual([])
  await expect(`${text}\n`).toMatchFileSnapshot('__snapshots__/ranking.txt')
})

test("the winner heads a command's page once, and is a row among tests", () => {
  const entry = makeEntry(SWEPT.rankings[0])
  const sentence = describeWinner(entry.subject)
  expect(htmlReport([entry]).split('<body>')[1].split(sentence)).toEqual(['<h1 class="">', expect.any(String)])
  expect(markdownReport([entry]).split(inert(sentence))).toEqual([
    '### ',
    expect.stringContaining('| 4.60 GB | \\$0.00018 |'),
  ])
  expect(htmlReport([{ ...entry, checks: [{ state: 'fail', text: 'slow', part: 0 }] }])).toContain(
    '1 of 1 check failed',
  )
  expect(markdownReport([{ ...entry, test: 'Q4 wins' }])).toContain(`| Q4 wins | ${inert(sentence)} |`)
})

test('a saved ranking opens whole, and its names stay text', () => {
  expect(parseSubject(JSON.parse(JSON.stringify(SWEPT)), 'file')).toEqual(SWEPT)
  const entry = makeEntry(ranked([at(40), at(50)], { names: ['<b>\x1b[31m', '[a](b)\n::error::'] }))
  const reports = [htmlReport([entry]), markdownReport([entry]), terminalBlock(entry, detectScreen({}))]
  expect(reports.join().includes('\x1b')).toBe(false)
  expect(reports.join()).not.toMatch(/^::/m)
  expect(reports[1]).not.toMatch(/<b>|\[a\]\(/)
})

test("the winner leads a test's row even if the variants have a notice", () => {
  const noticed = { setup: { notices: [{ code: 'unused-rows', message: 'Only 30 were sent.' }] } }
  const entry = { ...makeEntry(ranked([at(40, noticed), at(50, noticed)])), test: 'B wins' }
  expect(markdownReport([entry])).toContain('| B is the fastest, at 50.0 tok/s. A is 20% slower. (and 1 more) |')
})
