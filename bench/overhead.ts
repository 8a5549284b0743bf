// What the package itself costs: import, a benchmark's own time, replay, the fake daemon's pace, and size.
import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { benchmark, fakeDaemon } from '../dist/index.mjs'
import { arrivalsOf, machine, median, startServer, table, verdict } from './support.ts'

const root = join(import.meta.dirname, '..')
const folder = mkdtempSync(join(tmpdir(), 'budget-bench-'))
const ASK = { provider: 'openai', model: 'truth', prompt: 'Hi' }
const rows = [['what', 'measured', 'target', '']]
const report = (what, measured, target, met) => rows.push([what, measured, target, verdict(met)])

async function repeat(n, measure) {
  const values = []
  for (let i = 0; i < n; i++) values.push(await measure())
  return values
}

async function timed(work) {
  const startMs = performance.now()
  const value = await work()
  return [performance.now() - startMs, value]
}

machine()

for (const [kind, load] of [
  ['ESM', "await import('inference-budget')"],
  ['CommonJS', "require('inference-budget')"],
]) {
  const code = `const start = performance.now(); ${load}; console.log(performance.now() - start)`
  const args = [`--input-type=${kind === 'ESM' ? 'module' : 'commonjs'}`, '-e', code]
  const ms = median(
    await repeat(15, () => Number(execFileSync(process.execPath, args, { cwd: root, encoding: 'utf8' }))),
  )
  report(`importing the package, ${kind}`, `${ms.toFixed(0)} ms`, 'under 50 ms', ms < 50)
}

const quick = await startServer({ ttftMs: 10, gapMs: 2, tokens: 8 })
const added = median(
  await repeat(15, async () => {
    const [ms, { samples }] = await timed(() => benchmark({ ...ASK, url: quick.url, warmup: 0 }))
    return samples.reduce((rest, { wallMs }) => rest - wallMs, ms)
  }),
)
report('what a `benchmark()` adds to its calls', `${added.toFixed(0)} ms`, 'under 300 ms', added < 300)

await quick.stop()

const paced = await startServer({ ttftMs: 50, gapMs: 5, tokens: 128 })
const hundred = { ...ASK, url: paced.url, runs: 100, concurrency: 10, recording: join(folder, 'hundred.json') }
const recordedMs = (await benchmark({ ...hundred, source: 'record' })).samples.reduce(
  (sum, { wallMs }) => sum + wallMs,
  0,
)
await paced.stop()
const [replayMs] = await timed(() => benchmark({ ...hundred, source: 'replay' }))
const ratio = replayMs / recordedMs
report(
  'replaying 100 calls of 128 tokens at 200 tok/s',
  `${replayMs.toFixed(0)} ms, ${(ratio * 100).toFixed(2)}% of their ${(recordedMs / 1000).toFixed(0)} s`,
  'under 1%',
  ratio < 0.01,
)

const long = await startServer({ ttftMs: 50, gapMs: 7.3, tokens: 1000 })
const recording = join(folder, 'long.json')
const arrivals = ({ samples }) => arrivalsOf(samples[0])
const original = arrivals(await benchmark({ ...ASK, url: long.url, runs: 1, warmup: 0, source: 'record', recording }))
await long.stop()
const daemon = await fakeDaemon({ recording })
const late = arrivals(await benchmark({ ...ASK, url: daemon.url, runs: 1 })).map((atMs, i) => atMs - original[i])
await daemon.close()
const [off, drift] = [median(late.map(Math.abs)), median(late.slice(-100)) - median(late.slice(0, 100))]
report('the fake daemon: median chunk against its recorded time', `${off.toFixed(2)} ms`, 'within 2 ms', off < 2)
report(
  'its drift from the first 100 of 1,000 chunks to the last 100',
  `${drift.toFixed(2)} ms`,
  'under 1 ms',
  Math.abs(drift) < 1,
)

const npm = (cwd, ...args) => execFileSync('npm', args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] })
npm(root, 'pack', '--pack-destination', folder)
writeFileSync(join(folder, 'package.json'), '{}')
const tarball = `./inference-budget-${JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).version}.tgz`
function installedMegabytes(...flags) {
  npm(folder, 'install', ...flags, tarball)
  return Number.parseInt(execFileSync('du', ['-sk', 'node_modules'], { cwd: folder, encoding: 'utf8' }), 10) / 1000
}
const [own, whole] = [installedMegabytes('--legacy-peer-deps'), installedMegabytes()]
report('installed size, in a project that has msw', `${own.toFixed(1)} MB`, 'under 15 MB', own < 15)
rows.push(['installed size with msw, which npm adds otherwise', `${whole.toFixed(1)} MB`, '', ''])

rmSync(folder, { recursive: true })
table('Overheads', rows)
