// What `observe` adds to an app's call, on each client: the app's own times less the server's, with the tap and without.
import { once } from 'node:events'
import { request } from 'node:http'
import axios from 'axios'
import got from 'got'
import nodeFetch from 'node-fetch'
import * as undici from 'undici'
import { observe } from '../dist/index.mjs'
import { machine, median, startServer, table, verdict } from './support.ts'

const ROUNDS = 8
const CALLS = 40

machine()
const server = await startServer({ ttftMs: 10, gapMs: 2, tokens: 8 })
const url = `${server.url}/v1/chat/completions`
const body = JSON.stringify({
  model: 'truth',
  messages: [{ role: 'user', content: 'word '.repeat(800) }],
  stream: true,
})
const post = { method: 'POST', body }

/** Each gives the answer's stream. */
const CLIENTS = {
  fetch: async () => (await fetch(url, post)).body,
  'node:http': async () => (await once(request(url, { method: 'POST' }).end(body), 'response'))[0],
  axios: async () => (await axios.post(url, body, { responseType: 'stream', proxy: false })).data,
  got: () => got.stream.post(url, { body }),
  'node-fetch': async () => (await nodeFetch(url, post)).body,
  'undici.request': async () => (await undici.request(url, post)).body,
  'undici.fetch': async () => (await undici.fetch(url, post)).body,
}

const timedApp = (client, log) => async () => {
  const startMs = performance.now()
  let [firstMs, text] = [0, '']
  for await (const bytes of await client()) {
    firstMs ||= performance.now() - startMs
    text += Buffer.from(bytes)
  }
  log.push({ id: Number(/"prompt_tokens":(\d+)/.exec(text)[1]), firstMs, endMs: performance.now() - startMs })
}

const rows = []
for (const [name, client] of Object.entries(CLIENTS)) {
  const [plain, tapped] = [[], []]
  for (let round = 0; round < ROUNDS; round++) {
    for (let call = 0; call < CALLS; call++) await timedApp(client, plain)()
    await observe(timedApp(client, tapped), { runs: CALLS - 1 })
  }
  const truths = new Map((await server.truths()).map(({ id, writes }) => [id, writes]))
  const added = (late) => median(tapped.map(late)) - median(plain.map(late))
  const toFirst = added(({ id, firstMs }) => firstMs - truths.get(id)[0])
  const toEnd = added(({ id, endMs }) => endMs - truths.get(id).at(-1))
  rows.push([name, `${toFirst.toFixed(2)} ms`, `${toEnd.toFixed(2)} ms`, verdict(Math.max(toFirst, toEnd) < 1)])
}
await server.stop()
table(`What the tap adds to the median of ${ROUNDS * CALLS} calls`, [
  ['client', 'to the first chunk', 'to the end', 'under 1 ms'],
  ...rows,
])
