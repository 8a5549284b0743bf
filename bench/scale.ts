// Time and memory of long runs, each in a process of its own, and whether the reports keep up.
import { execFileSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { machine, startServer, table, verdict } from './support.ts'

const root = join(import.meta.dirname, '..')
const SIZES = [10_000, 100_000]

machine()
// With many more tokens to a write, the stream would count as buffered and have no gaps to keep.
const server = await startServer({ ttftMs: 1, gapMs: 2, tokens: 256, tokensPerWrite: 4, keepTruths: false })
const options = (runs) =>
  JSON.stringify({
    provider: 'openai',
    url: server.url,
    model: 'truth',
    prompt: 'Hi',
    maxTokens: 256,
    concurrency: 48,
    runs,
  })

const [small, large] = SIZES.map((runs) => {
  const code = `import { benchmark } from 'inference-budget'
    const { samples, stats } = await benchmark(${options(runs)})
    console.log(JSON.stringify({ calls: samples.length, gaps: stats.itlMs.n, seconds: performance.now() / 1000, megabytes: process.resourceUsage().maxRSS / 1000 }))`
  return JSON.parse(
    execFileSync(process.execPath, ['--input-type=module', '-e', code], { cwd: root, encoding: 'utf8' }),
  )
})

// The larger run again, in a Vitest test with every report turned on.
mkdirSync(join(root, '.scratch'), { recursive: true })
const folder = mkdtempSync(join(root, '.scratch/scale-'))
mkdirSync(join(folder, 'node_modules'))
symlinkSync(root, join(folder, 'node_modules/inference-budget'), 'junction')
writeFileSync(
  join(folder, 'vitest.config.mjs'),
  `import { inferenceBudget } from 'inference-budget/vitest/plugin'
  export default { plugins: [inferenceBudget({ html: 'r.html', markdown: 'r.md', csv: 'r.csv', json: 'r.json' })], test: { globals: true } }`,
)
writeFileSync(
  join(folder, 'a.test.mjs'),
  `import { benchmark } from 'inference-budget'
  test('long', async () => expect(await benchmark(${options(SIZES[1])})).toHaveErrorRateBelow('1%'))`,
)
const output = execFileSync(process.execPath, [join(root, 'node_modules/vitest/vitest.mjs'), 'run'], {
  cwd: folder,
  encoding: 'utf8',
})
const rowsInCsv = readFileSync(join(folder, 'r.csv'), 'utf8').trim().split('\n').length - 1
const pageKb = statSync(join(folder, 'r.html')).size / 1000
rmSync(folder, { recursive: true })
await server.stop()

table('Calls of 256 tokens on 48 streams', [
  ['calls', 'gaps kept', 'time', 'peak memory'],
  ...[small, large].map(({ calls, gaps, seconds, megabytes }) => [
    calls,
    gaps,
    `${seconds.toFixed(0)} s`,
    `${megabytes.toFixed(0)} MB`,
  ]),
])
const growth = (what) => large[what] / small[what]
table('Targets', [
  ['what', 'measured', ''],
  ['10,000 calls in under 300 MB', `${small.megabytes.toFixed(0)} MB`, verdict(small.megabytes < 300)],
  ['100,000 calls in under 500 MB', `${large.megabytes.toFixed(0)} MB`, verdict(large.megabytes < 500)],
  [
    'with their gaps',
    `${((100 * large.gaps) / large.calls / 255).toFixed(1)}%`,
    verdict(large.gaps > 0.95 * 255 * large.calls),
  ],
  ['time at ten times the calls, at most linear', `×${growth('seconds').toFixed(1)}`, verdict(growth('seconds') <= 10)],
  [
    'the reports of 100,000 calls',
    `HTML of ${pageKb.toFixed(0)} kB, ${rowsInCsv} CSV rows`,
    verdict(output.includes('100,000 warm runs') && rowsInCsv === SIZES[1]),
  ],
])
