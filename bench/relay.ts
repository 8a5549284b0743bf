// What the relay adds to a backend's call, and whether its memory grows. The backend is this file, in a child process.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { request } from 'node:http'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { observe, startRelay } from '../dist/index.mjs'
import { machine, median, startServer, table, verdict } from './support.ts'

const [ROUNDS, CALLS] = [8, 40]
const [BATCHES, RUNS, CALLS_PER_RUN] = [10, 20, 50]
const MAX_GROWTH_MB = 2

const body = JSON.stringify({
  model: 'truth',
  messages: [{ role: 'user', content: 'word '.repeat(800) }],
  stream: true,
})

async function timeCall(url, agent) {
  const startMs = performance.now()
  let [firstMs, text] = [0, '']
  const [response] = await once(request(`${url}/v1/chat/completions`, { method: 'POST', agent }).end(body), 'response')
  for await (const bytes of response) {
    firstMs ||= performance.now() - startMs
    text += bytes
  }
  return { id: Number(/"prompt_tokens":(\d+)/.exec(text)[1]), firstMs, endMs: performance.now() - startMs }
}

function serveAsBackend() {
  process.on('message', async ({ url, calls, reconnects }) => {
    const log = []
    while (log.length < calls) log.push(await timeCall(url, reconnects && log.length % 2 ? false : undefined))
    process.send(log)
  })
}

async function measureDelay(ask) {
  const server = await startServer({ ttftMs: 10, gapMs: 2, tokens: 8 })
  const relay = await startRelay({ to: server.url })
  const [direct, relayed, observed] = [[], [], []]
  const calling = (url, log) => async () => void log.push(...(await ask({ url, calls: 1 })))
  for (let round = 0; round < ROUNDS; round++) {
    for (let call = 0; call < CALLS; call++) await calling(server.url, direct)()
    for (let call = 0; call < CALLS; call++) await calling(relay.url, relayed)()
    await observe(calling(relay.url, observed), { relay, runs: CALLS - 1, settleMs: 0 })
  }
  const truths = new Map((await server.truths()).map(({ id, writes }) => [id, writes]))
  const rows = Object.entries({ 'passed through': relayed, observed }).map(([name, log]) => {
    const added = (late) => median(log.map(late)) - median(direct.map(late))
    const toFirst = added(({ id, firstMs }) => firstMs - truths.get(id)[0])
    const toEnd = added(({ id, endMs }) => endMs - truths.get(id).at(-1))
    return [name, `${toFirst.toFixed(2)} ms`, `${toEnd.toFixed(2)} ms`, verdict(toFirst < 1)]
  })
  await Promise.all([relay.close(), server.stop()])
  table(`What the relay adds to the median of ${ROUNDS * CALLS} calls`, [
    ['call', 'to the first chunk', 'to the end', 'first chunk under 1 ms'],
    ...rows,
  ])
}

async function measureMemory(ask) {
  setFlagsFromString('--expose-gc')
  const collect = runInNewContext('gc')
  const server = await startServer({ ttftMs: 0, gapMs: 0, tokens: 1, keepTruths: false })
  const relay = await startRelay({ to: server.url })
  const app = async () => void (await ask({ url: relay.url, calls: CALLS_PER_RUN, reconnects: true }))
  const usedMb = []
  // The first batch is not counted, because it loads and compiles the code.
  for (let batch = 0; batch <= BATCHES; batch++) {
    const { samples } = await observe(app, { relay, runs: RUNS, warmup: 0, settleMs: 0 })
    if (samples.length !== RUNS * CALLS_PER_RUN) throw new Error(`Only ${samples.length} calls were seen.`)
    collect()
    const { heapUsed, external } = process.memoryUsage()
    usedMb.push((heapUsed + external) / 1e6)
  }
  await Promise.all([relay.close(), server.stop()])
  const cells = [0, BATCHES / 2, BATCHES].map((batch) => `${usedMb[batch].toFixed(1)} MB`)
  const calls = BATCHES * RUNS * CALLS_PER_RUN
  // Growth counts from the lowest reading, since memory freed after the start could hide a leak.
  table('Heap and buffers after a garbage collection', [
    ['at the start', `after ${calls / 2} calls`, `after ${calls} calls`, `grew by under ${MAX_GROWTH_MB} MB`],
    [...cells, verdict(usedMb.at(-1) - Math.min(...usedMb) < MAX_GROWTH_MB)],
  ])
}

if (process.send) serveAsBackend()
else {
  machine()
  const backend = fork(import.meta.filename)
  const ask = async (message) => {
    backend.send(message)
    return (await once(backend, 'message'))[0]
  }
  await measureDelay(ask)
  await measureMemory(ask)
  backend.kill()
}
