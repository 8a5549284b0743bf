// 10,000 calls against seeded resets, stalls, garbage, endless lines and a restart of the server.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { machine, startServer, table, verdict } from './support.ts'

const RUNS = 10_000
const TIMEOUT_MS = 1000
/** What a call may take beyond its timeout before it counts as hung. */
const GRACE_MS = 1000
const SETTINGS = { ttftMs: 5, gapMs: 2, tokens: 8, faultShare: 0.2, keepTruths: false }

machine()
let server = await startServer(SETTINGS)
const standby = startServer({ ...SETTINGS, port: server.port, seed: 2 })

// The messages to and from the timing worker are watched, because a failed call has no time in the result.
const code = `import { benchmark } from 'inference-budget'
  import { Worker } from 'node:worker_threads'
  const sent = new Map()
  let longestMs = 0
  const { postMessage, emit } = Worker.prototype
  Worker.prototype.postMessage = function (ask) {
    if (ask.m === 'send') sent.set(this.threadId + ':' + ask.i, performance.now())
    return postMessage.call(this, ask)
  }
  Worker.prototype.emit = function (name, reply, ...rest) {
    const sentMs = name === 'message' && sent.get(this.threadId + ':' + reply.i)
    if (sentMs) longestMs = Math.max(longestMs, performance.now() - sentMs)
    return emit.call(this, name, reply, ...rest)
  }
  const result = await benchmark({ provider: 'openai', url: '${server.url}', model: 'truth', prompt: 'Hi', runs: ${RUNS}, concurrency: 32,
    timeoutMs: ${TIMEOUT_MS}, onProgress: ({ done }) => done === ${RUNS / 2} && console.log('"restart"') })
  let notFinite = 0
  JSON.stringify(result, (key, value) => { notFinite += typeof value === 'number' && !Number.isFinite(value); return value })
  const runs = [...result.samples, ...result.errors].map(({ run }) => run)
  const kinds = {}
  for (const { kind } of result.errors) kinds[kind] = (kinds[kind] ?? 0) + 1
  console.log(JSON.stringify({ ended: runs.length, distinct: new Set(runs).size, samples: result.samples.length, kinds, notFinite, longestMs,
    afterRestart: result.samples.filter(({ run }) => run > ${RUNS - 500}).length }))`

const child = spawn(process.execPath, ['--input-type=module', '-e', code], {
  cwd: new URL('..', import.meta.url),
  stdio: ['ignore', 'pipe', 'inherit'],
  timeout: 600_000,
})
const exited = once(child, 'exit')
let outcome
for await (const line of createInterface(child.stdout)) {
  outcome = JSON.parse(line)
  if (outcome !== 'restart') continue
  await server.stop()
  server = await standby
}
const [exitCode] = await exited
await server.stop()

const { ended, distinct, samples, kinds, notFinite, longestMs, afterRestart } = outcome
const errors = Object.entries(kinds)
  .sort()
  .map(([kind, n]) => `${n} ${kind}`)
table('The fault run', [
  ['what', 'measured', ''],
  [
    'every call is one sample or one error',
    `${samples} samples; errors: ${errors.join(', ')}`,
    verdict(ended === RUNS && distinct === RUNS),
  ],
  [
    `no call hangs past its timeout of ${TIMEOUT_MS} ms`,
    `the longest took ${longestMs.toFixed(0)} ms`,
    verdict(longestMs >= TIMEOUT_MS && longestMs < TIMEOUT_MS + GRACE_MS),
  ],
  ['calls succeed again after the restart', `${afterRestart} of the last 500`, verdict(afterRestart > 0)],
  ['no number is NaN or infinite', `${notFinite} are`, verdict(notFinite === 0)],
  ['the process exits by itself', `code ${exitCode}`, verdict(exitCode === 0)],
])
