// The gate on real Ollama while another process loads the CPU. Needs `ollama` on PATH.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { compare } from '../dist/index.mjs'
import { matchers } from '../dist/matchers.mjs'
import { LONG_SYSTEM, makeModels, startOllama } from '../test/live/daemons.ts'
import { startNeighbour } from './neighbour.ts'
import { machine, median, table, verdict } from './support.ts'

const IDENTICAL = 20

machine()
const folder = mkdtempSync(join(tmpdir(), 'budget-bench-'))
makeModels(folder)
const ollama = await startOllama(folder, 'ollama', '')
const hog = startNeighbour()
try {
  const race = (head) =>
    compare({ url: ollama.url, model: 'tiny', prompt: 'explain recursion', maxTokens: 16, base: {}, head })
  const fails = (comparison) => !matchers.toHaveNoRegression.call({}, comparison).pass
  const rows = [['comparison', 'measured', '']]

  const same = []
  for (let i = 0; i < IDENTICAL; i++) same.push(await race({}))
  const [failures, spread] = [same.filter(fails).length, median(same.map(({ base }) => base.stats.tokPerSec.spread))]
  const pairs = median(same.map((comparison) => comparison.pairs))
  rows.push([
    `${IDENTICAL} identical`,
    `${failures} failed; median ${pairs} pairs, tok/s spread ${(spread * 100).toFixed(0)}%`,
    verdict(failures <= 1),
  ])

  for (const [what, head, phase] of [
    ['a model with twice the layers', { model: 'larger' }, 'generation'],
    ['a longer system prompt', { system: LONG_SYSTEM.slice(0, 355) }, 'prompt evaluation'],
  ]) {
    const comparison = await race(head)
    rows.push([
      what,
      `${comparison.verdict} after ${comparison.pairs} pairs: ${comparison.explanation}`,
      verdict(fails(comparison) && comparison.explanation.includes(`${phase} accounts`)),
    ])
  }
  table('On real Ollama under load', rows)
} finally {
  hog.kill()
  await ollama.stop()
  rmSync(folder, { recursive: true })
}
