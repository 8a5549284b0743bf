// What a race against a revision adds to its runs, and how often identical code is called regressed or improved.
// Usage: npm run bench:race [races]
import { execFileSync, spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { machine, median, table, verdict } from './support.ts'

const RACES = Number(process.argv[2] ?? 100)
const root = join(import.meta.dirname, '..')

/** Some work of its own, in which a process that has run longer could gain, and then two calls. */
const APP = `async (url) => {
  const rows = Array.from({ length: 4000 }, (_, i) => ({ id: i, text: String(Math.sin(i)) }))
  JSON.parse(JSON.stringify(rows)).sort((a, b) => (a.text < b.text ? -1 : 1))
  const ask = (max_tokens, stream) => fetch(url + '/v1/chat/completions', { method: 'POST', body: JSON.stringify({
    model: 'm', messages: [{ role: 'user', content: 'Hi' }], max_tokens, stream, stream_options: { include_usage: true } }) })
  await (await ask(2, false)).text()
  return ask(16, true)
}`

const TESTS = `for (let i = 0; i <= Number(process.env.RACES); i++) test('race ' + i, async () => {
  const daemon = await fakeDaemon({ profile: { tokPerSec: 500, ttftMs: 10, jitter: '3%', seed: process.pid + i } })
  const beganMs = performance.now()
  const { verdict, base, head, metrics } = await compare({ base: { ref: 'HEAD' }, head: () => app(daemon.url) })
  const runsMs = [...base.runs, ...head.runs].reduce((total, { runMs }) => total + runMs, 0)
  const line = { verdict, addedMs: performance.now() - beganMs - runsMs, change: metrics.runMs.change }
  appendFileSync('races.jsonl', JSON.stringify(line) + '\\n')
  await daemon.close()
})`

const RUNNERS = {
  Vitest: {
    command: ['vitest/vitest.mjs', 'run'],
    files: {
      'vitest.config.mjs': `import { inferenceBudget } from 'inference-budget/vitest/plugin'
        export default { plugins: [inferenceBudget()], test: { globals: true } }`,
      'app.mjs': `export const app = ${APP}`,
      'race.test.mjs': `import { appendFileSync } from 'node:fs'
        import { compare, fakeDaemon } from 'inference-budget'
        import { app } from './app.mjs'\n${TESTS}`,
    },
  },
  Jest: {
    command: ['jest/bin/jest.js'],
    files: {
      'jest.config.json': '{ "setupFilesAfterEnv": ["inference-budget/jest"], "transform": {} }',
      'app.js': `exports.app = ${APP}`,
      'race.test.js': `const { appendFileSync } = require('node:fs')
        const { compare, fakeDaemon } = require('inference-budget')
        const { app } = require('./app.js')\n${TESTS}`,
    },
  },
}

/** The first race fills the cache. */
function runRaces({ command: [program, ...args], files }) {
  mkdirSync(join(root, '.scratch'), { recursive: true })
  const [cwd, cache] = [join(root, '.scratch'), tmpdir()].map((parent) => mkdtempSync(join(parent, 'bench-race-')))
  try {
    mkdirSync(join(cwd, 'node_modules'))
    symlinkSync(root, join(cwd, 'node_modules/inference-budget'))
    for (const [name, text] of Object.entries({ 'package.json': '{}', '.gitignore': 'node_modules', ...files }))
      writeFileSync(join(cwd, name), text)
    for (const step of [
      'init',
      'add --all',
      '-c user.name=Bench -c user.email=bench@example.invalid commit --message=Base',
    ])
      execFileSync('git', step.split(' '), { cwd, stdio: 'ignore' })
    const env = { ...process.env, RACES: String(RACES), INFERENCE_BUDGET_CACHE: cache }
    const { status, stderr } = spawnSync(process.execPath, [join(root, 'node_modules', program), ...args], {
      cwd,
      env,
      maxBuffer: 2 ** 28,
    })
    if (status !== 0) throw new Error(String(stderr).slice(-3000))
    return readFileSync(join(cwd, 'races.jsonl'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
  } finally {
    for (const folder of [cwd, cache]) rmSync(folder, { recursive: true })
  }
}

machine()
const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`
const rows = Object.entries(RUNNERS).map(([name, runner]) => {
  const [first, ...races] = runRaces(runner)
  const addedMs = races.map((race) => race.addedMs)
  const wrong = races.filter((race) => ['regressed', 'improved'].includes(race.verdict)).length
  return [
    name,
    seconds(first.addedMs),
    `${seconds(median(addedMs))}, at most ${seconds(Math.max(...addedMs))}`,
    verdict(Math.max(...addedMs) < 10_000),
    `${(100 * median(races.map(({ change }) => change))).toFixed(1)}%`,
    `${wrong} of ${races.length}`,
    verdict(wrong <= races.length / 100),
  ]
})
table('Identical code, raced against HEAD', [
  ['runner', 'added, first', 'added, cached', 'under 10 s', 'median change', 'regressed or improved', 'at most 1%'],
  ...rows,
])
