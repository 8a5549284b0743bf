// Each client makes `streams` warm-up calls and then `runs` measured ones, and gives { id, times } for each:
// the server's number for the call, and when each token was seen.
import { once } from 'node:events'
import { connect } from 'node:net'
import OpenAI from 'openai'
import { benchmark } from '../dist/index.mjs'
import { arrivalsOf } from './support.ts'

const ASK = {
  model: 'truth',
  messages: [{ role: 'user', content: 'Hi' }],
  stream: true,
  stream_options: { include_usage: true },
}
const BODY = JSON.stringify(ASK)

async function closedLoop(streams, runs, call) {
  const lanes = Array.from({ length: streams }, (_, lane) => lane)
  await Promise.all(lanes.map(call))
  const calls = []
  let started = 0
  await Promise.all(
    lanes.map(async (lane) => {
      while (started++ < runs) calls.push(await call(lane))
    }),
  )
  return calls
}

function parsed(reads) {
  const texts = reads.map(([atMs, bytes]) => [atMs, Buffer.from(bytes).toString()])
  const id = Number(/"prompt_tokens":(\d+)/.exec(texts.map(([, text]) => text).join(''))[1])
  return { id, times: texts.flatMap(([atMs, text]) => Array(text.split('" word"').length - 1).fill(atMs)) }
}

/** The floor: no HTTP parser, and nothing but a timestamp for each read. */
async function rawSocket({ port }, streams, runs) {
  const request = Buffer.from(
    `POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\ncontent-length: ${BODY.length}\r\n\r\n${BODY}`,
  )
  const sockets = Array.from({ length: streams }, () => connect({ host: '127.0.0.1', port, noDelay: true }))
  await Promise.all(sockets.map((socket) => once(socket, 'connect')))
  const call = (lane) =>
    new Promise((resolve) => {
      const reads = []
      const onData = (bytes) => {
        reads.push([performance.now() - startMs, bytes])
        if (bytes.toString('latin1', bytes.length - 5) !== '0\r\n\r\n') return
        sockets[lane].off('data', onData)
        resolve(reads)
      }
      sockets[lane].on('data', onData)
      const startMs = performance.now()
      sockets[lane].write(request)
    })
  const calls = await closedLoop(streams, runs, call)
  for (const socket of sockets) socket.destroy()
  return calls.map(parsed)
}

async function ours({ url }, streams, runs) {
  const { samples } = await benchmark({
    provider: 'openai',
    url,
    model: 'truth',
    prompt: 'Hi',
    concurrency: streams,
    runs,
  })
  return samples.map((sample) => ({ id: sample.promptTokens, times: arrivalsOf(sample) }))
}

async function plainFetch({ url }, streams, runs) {
  const calls = await closedLoop(streams, runs, async () => {
    const reads = []
    const startMs = performance.now()
    for await (const bytes of (await fetch(`${url}/v1/chat/completions`, { method: 'POST', body: BODY })).body)
      reads.push([performance.now() - startMs, bytes])
    return reads
  })
  return calls.map(parsed)
}

function openaiSdk({ url }, streams, runs) {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'unused' })
  return closedLoop(streams, runs, async () => {
    const call = { id: 0, times: [] }
    const startMs = performance.now()
    for await (const { choices, usage } of await client.chat.completions.create(ASK)) {
      if (choices[0]?.delta.content) call.times.push(performance.now() - startMs)
      if (usage) call.id = usage.prompt_tokens
    }
    return call
  })
}

export const CLIENTS = { 'raw socket': rawSocket, 'inference-budget': ours, fetch: plainFetch, 'openai SDK': openaiSdk }
