// What a call snapshot takes beyond the app's own runs: reading the calls, simulating the cache, and judging the file.

import { mkdtempSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { observe } from '../dist/index.mjs'
import { matchers } from '../dist/matchers.mjs'
import { words } from '../test/support/requests.ts'
import { machine, table, verdict } from './support.ts'

const folder = mkdtempSync(join(tmpdir(), 'snapshot-bench-'))
const fake = { profile: { tokPerSec: 1e6, ttftMs: 0 }, replies: [{ text: 'Yes.' }] }
const list = (length, make) => Array.from({ length }, (_, i) => make(i))

async function chat(system, content) {
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content },
  ]
  const body = JSON.stringify({ model: 'gpt-5', messages })
  await (await fetch('http://models.invalid/v1/chat/completions', { method: 'POST', body })).text()
}

/** Writes a snapshot of the app, and then times a second measurement and its verdict. */
async function measure(name, inputs, app) {
  const options = { file: join(folder, `${name}.json`), name }
  const judge = async () => {
    const startMs = performance.now()
    const result = await observe(app, { inputs, runs: inputs.length, warmup: 0, fake })
    const { pass, message } = await matchers.toMatchCallSnapshot.call({}, result, options)
    if (!pass) throw new Error(message())
    return (performance.now() - startMs - result.runs.reduce((total, { runMs }) => total + runMs, 0)) / 1000
  }
  await judge()
  return { seconds: await judge(), bytes: statSync(options.file).size }
}

const systems = list(10, (step) => words(25_000, `step ${step}`))
const documents = list(100, (input) => words(25_000, `input ${input}`))
const large = await measure('large', [...documents.keys()], async (input) => {
  for (const system of systems) await chat(system, documents[input])
})

const rows = [
  ['100 inputs of 10 calls, 50 kB each', `${large.seconds.toFixed(2)} s`, 'under 2 s', verdict(large.seconds < 2)],
]
for (const [kind, systemOf] of [
  ['one step', () => 'Sum up this page.'],
  ['a step each', (i) => words(300, `job ${i}`)],
]) {
  const run = (calls) => {
    const prompts = list(calls, (i) => [systemOf(i), words(300, `page ${i}`)])
    return measure(`${kind} ${calls}`, [1], async () => {
      for (const [system, page] of prompts) await chat(system, page)
    })
  }
  const [few, many] = [await run(500), await run(2000)]
  const [ratio, growth] = [many.seconds / few.seconds, many.bytes / few.bytes]
  const measured = `${many.seconds.toFixed(2)} s, ${ratio.toFixed(1)} × the time of 500; the file ${growth.toFixed(1)} ×`
  rows.push([
    `2,000 calls in a run, ${kind}`,
    measured,
    'under 6 × (quadratic is 16)',
    verdict(Math.max(ratio, growth) < 6),
  ])
}

rmSync(folder, { recursive: true })
machine()
table('Time beyond the runs', [['app', 'measured', 'target', ''], ...rows])
