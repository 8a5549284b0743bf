// How long `inference-budget diff` takes when every one of 500 call snapshot entries has changed.
// Usage: npm run bench:diff [-- ENTRIES]

import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fakeDaemon, observe } from '../dist/index.mjs'
import { updateCallSnapshots } from '../src/store/call-snapshot.ts'
import { machine, median, table, verdict } from './support.ts'

const ENTRIES = Number(process.argv[2] ?? 500)
const ENTRIES_PER_FILE = 5
const TARGET_MS = 2000
const CLI = join(import.meta.dirname, '../dist/cli.mjs')

const daemon = await fakeDaemon({ profile: { tokPerSec: 10_000, ttftMs: 1 } })

/** An app of three steps, on five inputs of different lengths. */
async function summarise(rules) {
  const call = async (model, system, content) => {
    const messages = [
      { role: 'system', content: system.repeat(rules) },
      { role: 'user', content },
    ]
    const body = JSON.stringify({ model, messages, max_tokens: 4 })
    await (await fetch(`${daemon.url}/v1/chat/completions`, { method: 'POST', body })).text()
  }
  const ask = async (question) => {
    await Promise.all([call('gpt-4o-mini', 'Is it safe? ', question), call('gpt-4.1-mini', 'Pick a tool. ', question)])
    await call('gpt-4o', 'Answer politely, and cite your source. ', question)
  }
  const inputs = [1, 2, 3, 4, 5].map((n) => 'Where is my order? '.repeat(n))
  return (await observe(ask, { inputs })).shape.summary
}

const folder = mkdtempSync(join(tmpdir(), 'diff-bench-'))
const run = (command, ...args) => execFileSync(command, args, { cwd: folder, encoding: 'utf8' })

async function save(summary) {
  for (let first = 0; first < ENTRIES; first += ENTRIES_PER_FILE) {
    const length = Math.min(ENTRIES_PER_FILE, ENTRIES - first)
    const entries = Array.from({ length }, (_, i) => ({ name: `test ${first + i}`, server: 'fake', ...summary }))
    await updateCallSnapshots(join(folder, `__calls__/${first}.test.ts.json`), () => entries)
  }
}

try {
  await save(await summarise(100))
  run('git', 'init', '--quiet', '--initial-branch=main')
  run('git', 'add', '--all')
  run('git', '-c', 'user.name=Bench', '-c', 'user.email=bench@example.invalid', 'commit', '--quiet', '--message=Base')
  await save(await summarise(200))
  const timesMs = [1, 2, 3, 4, 5].map(() => {
    const startMs = performance.now()
    const output = run(process.execPath, CLI, 'diff', 'main', '--markdown', 'diff.md')
    if (!output.includes(`: ${ENTRIES} grew`)) throw new Error(`Unexpected output: ${output.slice(0, 200)}`)
    return performance.now() - startMs
  })
  const [typicalMs, slowestMs] = [median(timesMs), Math.max(...timesMs)]
  machine()
  table('diff, including the start of Node', [
    ['changed entries', 'median of 5', 'slowest', 'target: under 2 s'],
    [ENTRIES, `${typicalMs.toFixed(0)} ms`, `${slowestMs.toFixed(0)} ms`, verdict(typicalMs < TARGET_MS)],
  ])
} finally {
  await daemon.close()
  rmSync(folder, { recursive: true, force: true })
}
