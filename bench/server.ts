// An OpenAI-compatible server that knows when it wrote each chunk. A call's number is its usage.prompt_tokens,
// unless that is to count words.

import { createServer } from 'node:http'
import { seeded } from '../src/support/random.ts'

const {
  port = 0,
  ttftMs,
  gapMs,
  tokens,
  tokensPerWrite = 1,
  tailMs = 0,
  faultShare = 0,
  keepTruths = true,
  countsWords = false,
  seed = 1,
} = JSON.parse(process.argv[2])
const random = seeded(seed)
let truths = []
let calls = 0

const event = (frame) =>
  `data: ${JSON.stringify({ id: 'c', object: 'chat.completion.chunk', created: 1, model: 'truth', ...frame })}\n\n`
const TOKEN = event({ choices: [{ index: 0, delta: { content: ' word' }, finish_reason: null }] })
const STOP = event({ choices: [{ index: 0, delta: {}, finish_reason: 'length' }] })
const MEGABYTE = Buffer.alloc(2 ** 20, 'a')

const FAULTS = [
  (response) => response.socket.resetAndDestroy(),
  (response) => response.write(TOKEN, () => response.socket?.resetAndDestroy()),
  () => {},
  (response) => response.write(TOKEN),
  (response) => response.end(TOKEN),
  (response) => response.end(Buffer.from(Array.from({ length: 300 }, () => random() * 256))),
  (response) => response.socket.end('this is not HTTP\r\n\r\n'),
  (response) => response.end(`${TOKEN}data: {"choices": [{"del\n\n${STOP}data: [DONE]\n\n`),
  (response) => response.end(`${TOKEN}data: {"error": "the worker died"}\n\n`),
  (response) =>
    response.end(
      `${TOKEN}${STOP}data: {"usage": {"completion_tokens": 1e999}, "timings": {"predicted_n": 9, "predicted_ms": 1e-320}}\n\ndata: [DONE]\n\n`,
    ),
  (response) => response.writeHead(503).end('<html><title>Bad gateway</title></html>'),
  // A line with no end: mostly a trickle, and now and then a flood.
  (response) => {
    const flood = random() < 0.1
    const more = () =>
      response.write(flood ? MEGABYTE : 'a', (error) => error || (flood ? more() : setTimeout(more, 20)))
    response.write('data: ', more)
  },
]

function stream(response, arrivedMs, bytes) {
  const id = ++calls
  const prompt = countsWords ? Math.round(bytes / 5) : id
  const writes = []
  const next = () => {
    const text = TOKEN.repeat(tokensPerWrite)
    if (writes.length === 0) response.writeHead(200, { 'content-type': 'text/event-stream' })
    // Node holds a write back until the next tick, unless the socket is corked by hand.
    response.cork()
    response.write(text)
    writes.push(performance.now() - arrivedMs)
    response.uncork()
    if (writes.length * tokensPerWrite < tokens)
      return setTimeout(next, ttftMs + writes.length * gapMs - (performance.now() - arrivedMs))
    // A random tail keeps the streams from marching in step.
    setTimeout(() => {
      if (keepTruths) truths.push({ id, arrivedMs, writes })
      response.end(
        `${STOP}${event({ choices: [], usage: { prompt_tokens: prompt, completion_tokens: tokens, total_tokens: prompt + tokens } })}data: [DONE]\n\n`,
      )
    }, random() * tailMs)
  }
  setTimeout(next, ttftMs)
}

const server = createServer({ noDelay: true, keepAliveTimeout: 60_000 }, (request, response) => {
  const arrivedMs = performance.now()
  request.resume().on('end', () => {
    if (request.url === '/book')
      return response.end('Some plain words for a tool that builds its prompts from a book. '.repeat(2000))
    if (request.method !== 'POST') return response.end('{"data": [{"id": "truth"}]}')
    if (calls > 64 && random() < faultShare) return FAULTS[Math.floor(random() * FAULTS.length)](response)
    stream(response, arrivedMs, request.headers['content-length'])
  })
})

// A second server on the same port stands by until the first is gone.
const listen = () => server.listen({ host: '127.0.0.1', port, backlog: 4096 })
listen()
  .on('listening', () => process.send(server.address().port))
  .on('error', () => setTimeout(listen, 100))
process.on('message', () => {
  process.send(truths)
  truths = []
})
process.on('disconnect', () => process.exit())
