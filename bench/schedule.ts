// How punctually a trace's calls reach a server in another process.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { benchmark, trace } from '../dist/index.mjs'
import { summarise } from '../src/stats/summary.ts'
import { listArrivals } from '../src/workload/arrivals.ts'
import { machine, startServer, table, verdict } from './support.ts'

const [RATE, CALLS] = [200, 4000]

machine()
const moments = listArrivals('poisson', RATE, CALLS - 1, 1)
const due = Array.from({ length: CALLS }, () => Math.round(moments.next().value))
const folder = mkdtempSync(join(tmpdir(), 'budget-schedule-'))
const path = join(folder, 'trace.jsonl')
const row = (timestamp, i) => JSON.stringify({ timestamp, input_length: 1000, output_length: 16, hash_ids: [0, i + 1] })
writeFileSync(path, due.map(row).join('\n'))

const server = await startServer({ ttftMs: 100, gapMs: 20, tokens: 16, countsWords: true })
const { totals } = await benchmark({ provider: 'openai', url: server.url, model: 'truth', workload: trace(path) })
const truths = (await server.truths()).sort((a, b) => a.id - b.id).slice(-CALLS)
await server.stop()
rmSync(folder, { recursive: true })

// The two processes' clocks differ by a constant, and the quickest calls show it.
const offsets = truths.map(({ arrivedMs }, i) => arrivedMs - due[i])
const zero = summarise(offsets).p5
const { median, p99, max } = summarise(offsets.map((offset) => Math.abs(offset - zero)))
table(`${CALLS} calls of 1,000 tokens at ${RATE} a second: how far each came from its time`, [
  ['sent a second', 'median', 'p99', 'max', 'p99 within 5 ms'],
  [totals.sentPerSec.toFixed(1), ...[median, p99, max].map((ms) => `${ms.toFixed(2)} ms`), verdict(p99 <= 5)],
])
