import { describe, expect, test } from 'vitest'
import { regressionFindings } from '../../src/matchers/regression.ts'
import { csvReport } from '../../src/report/csv.ts'
import { htmlReport } from '../../src/report/html/page.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { terminalBlock } from '../../src/report/terminal/block.ts'
import { detectScreen } from '../../src/report/terminal/layout.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { buildComparison } from '../../src/verdict/comparisons/comparison.ts'
import { ENTRIES } from '../support/entries.ts'
import { oneLine, resultOf, times } from '../support/results.ts'

const compared = (base, head, rule = {}) =>
  buildComparison({ tolerance: 0.05, ...rule }, { changed: [], snapshot: null }, [base, head], true)
const judged = (comparison) => makeEntry(comparison, regressionFindings(comparison, 'pass'))
const printed = (comparison) => oneLine(terminalBlock(judged(comparison), detectScreen({ columns: 120 })))
const side = (phases, options = {}) => resultOf(times(30, phases), options)

describe("a side's name", () => {
  const named = (name, phases) => side(phases, { labels: { name } })

  test('labels it in every report, and a sentence says which side is faster', () => {
    const comparison = compared(named('Q8', {}), named('Q4', { tokPerSec: 75, promptMs: 150 }))
    expect(printed(comparison)).toContain('metric Q8 Q4 change')
    expect(printed(comparison)).toContain(
      'Q4 is faster than Q8 in tok/s (+50.0%) and latency (-23.9%), but slower in TTFT (+50.0%)',
    )
    expect(csvReport([judged(comparison)])).toContain('\n,Q4,1,')
    expect(htmlReport([judged(comparison)])).not.toMatch(/>(base|head)</)
  })

  test('is not the name that it inherits from the comparison', () => {
    const comparison = compared(named('nightly', {}), named('Q4', {}), { name: 'nightly' })
    expect(printed(comparison)).toContain('metric base Q4 change')
  })
})

describe('a comparison of two servers', () => {
  const on = (server, phases) => side(phases, { setup: { server } })
  const entry = judged(compared(on('Ollama', {}), on('llama.cpp', { tokPerSec: 40 })))

  test('is headed with which is faster, unless it is a test', () => {
    const heading = 'llama.cpp is slower than Ollama in tok/s (-20.0%) and latency (+22.2%)'
    expect(htmlReport([entry])).toContain(`<h1 class="">${heading}</h1>`)
    expect(markdownReport([entry])).toContain(`### ${heading}\n`)
    expect(markdownReport([{ ...entry, test: 'is no slower' }])).toContain('### ❌ Inference budget: 2 of 2 checks')
  })

  test('does not call a side faster whose calls failed', () => {
    const failing = on('llama.cpp', (i) => (i % 3 ? { tokPerSec: 80 } : { error: 'boom' }))
    expect(markdownReport([judged(compared(on('Ollama', {}), failing))])).not.toContain('faster')
  })
})

test('under load, the rate of one stream decides only if it is asked for, or was when it was recorded', () => {
  const loaded = { setup: { concurrency: 4 } }
  const sides = [side({ waitMs: 1500 }, loaded), side({ tokPerSec: 25 }, loaded)]
  const verdicts = [{}, { metrics: ['tokPerSec'] }, { ruleVersion: 2 }].map((rule) => compared(...sides, rule).verdict)
  expect(verdicts).toEqual(['improved', 'regressed', 'regressed'])
  expect(printed(compared(...sides))).toContain('The rate of one stream (50.0 → 25.0 tok/s) is not judged under load.')
})

test('a change that is not the ratio of the medians says how it was found', () => {
  // The machine slows down halfway, a little sooner for the head.
  const slowFrom = (run) => side((i) => ({ tokPerSec: i < run ? 50 : 25 }))
  expect(printed(compared(slowFrom(16), slowFrom(14)))).toMatch(/tok\/s 50.0 25.0 \+0.0% .* so it is not their ratio/)
  expect(printed(compared(side({}), side({ tokPerSec: 25 })))).not.toContain('typical pair')
})

test('a sweep over addresses labels them by what differs, and draws no line between them', () => {
  const over = (option, values) => htmlReport([makeEntry({ ...ENTRIES.sweep.subject, option, values })])
  const page = over(
    'url',
    ['8080', '8081', '8082', '11434'].map((port) => `http://127.0.0.1:${port}`),
  )
  expect(page).toMatch(/>…8080<.*>…8081<.*>…8082<.*>…11434</)
  expect(page).not.toContain('class="curve')
  expect(over('maxTokens', [1, 2, 4, 8])).toContain('class="curve')
})
