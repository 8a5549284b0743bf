// Records a trace for decisions.ts: like calls to a running daemon, one after another, beside whatever else is running.
// The last call of each run of five has the machine's load during that run.

import { appendFileSync } from 'node:fs'
import { cpuMeter } from '../src/meters/cpu.ts'
import { watchMachine } from '../src/meters/machine-load.ts'
import { CALLS } from './trials.ts'

const TOKENS = 8
const WARM_UPS = 3

const [daemon, url, model, seconds, file] = process.argv.slice(2)

// The daemons' own routes add no chat template, which keeps a call short. A first digit that changes defeats the cache.
const DAEMONS = {
  ollama: {
    path: '/api/generate',
    body: (prompt) => ({ model, prompt, raw: true, options: { num_predict: TOKENS, num_thread: 1, temperature: 0 } }),
    read: (final) => ({ tokens: final.eval_count, evalMs: final.eval_duration / 1e6 }),
  },
  llamacpp: {
    path: '/completion',
    body: (prompt) => ({ model, prompt, stream: true, n_predict: TOKENS, temperature: 0, cache_prompt: false }),
    read: ({ timings }) => ({ tokens: timings.predicted_n, evalMs: timings.predicted_ms }),
  },
}

if (!file || !(daemon in DAEMONS)) throw new Error('Usage: record-trace.ts ollama|llamacpp URL MODEL SECONDS FILE')
const { meter, reason } = cpuMeter({ url })
if (!meter) throw new Error(`The server's CPU time is not measured: ${reason}`)
const round = (ms) => Math.round(ms * 10) / 10

async function takeCall(number) {
  const { path, body, read } = DAEMONS[daemon]
  const request = { method: 'POST', body: JSON.stringify(body(`${number % 10}. Recursion is`)) }
  const stop = meter.start()
  const startMs = performance.now()
  const response = await fetch(url + path, request)
  if (!response.ok) throw new Error(await response.text())
  const chunks = []
  for await (const bytes of response.body) chunks.push({ bytes, atMs: performance.now() })
  const { serverCpuMs } = stop({ startMs, endMs: performance.now() })
  if (serverCpuMs === null) throw new Error(`The server's CPU time is not measured: ${meter.reason}`)
  const frames = Buffer.concat(chunks.map(({ bytes }) => bytes)).toString()
  const final = frames.trim().split('\n').at(-1)
  const { tokens, evalMs } = read(JSON.parse(final.replace(/^data: /, '')))
  return { ttftMs: round(chunks[0].atMs - startMs), tokens, evalMs: round(evalMs), cpuMs: round(serverCpuMs) }
}

for (let i = -WARM_UPS; i < 0; i++) await takeCall(i + 10)
for (let number = 0, end = Date.now() + seconds * 1000; Date.now() < end; ) {
  const readLoad = watchMachine()
  const calls = []
  while (calls.length < CALLS) calls.push(await takeCall(number++))
  Object.assign(calls.at(-1), readLoad([url]))
  appendFileSync(file, calls.map((call) => `${JSON.stringify(call)}\n`).join(''))
}
