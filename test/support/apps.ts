// Made-up apps: as timestamps, through the product's own decoders and arithmetic; and as a server to really call.

import { setTimeout } from 'node:timers/promises'
import { decode } from '../../src/protocol/decode.ts'
import { buildResult } from '../../src/result/build/build.ts'
import { readCall } from '../../src/result/call.ts'
import { mergeConditions } from '../../src/result/setup.ts'
import { buildComparison } from '../../src/verdict/comparisons/comparison.ts'
import { event, exchangeOf, PATHS, times } from './results.ts'
import { serve } from './servers.ts'

const usageOf = ({ promptTokens = 20, cachedTokens, tokens = 40 }) => ({
  prompt_tokens: promptTokens,
  completion_tokens: tokens,
  prompt_tokens_details: { cached_tokens: cachedTokens },
})

const wholeAnswer = (call) => ({
  choices: [{ message: { content: 'a' }, finish_reason: 'stop' }],
  usage: usageOf(call),
})
/** Two chunks, with a running count. */
const streamOf = ({ tokens = 40, ...call }) => [
  event({ choices: [{ delta: { content: 'a' } }], usage: { completion_tokens: tokens && 1 } }),
  event({
    choices: [{ delta: { content: 'a'.repeat(tokens) }, finish_reason: 'stop' }],
    usage: usageOf({ ...call, tokens }),
  }) + event('[DONE]'),
]
const embedding = ({ promptTokens = 8 }) => ({
  data: [{ embedding: [0.6, 0.8] }],
  usage: { prompt_tokens: promptTokens },
})

/** A call that starts `at` and takes `ms`. With `ttft` it is streamed, and with `status` it is refused. */
function exchangeFor(call) {
  const { ms, ttft, status, kind } = call
  if (status) return exchangeOf(PATHS.openai, [[ms, '{"error":"refused"}']], { status })
  if (kind === 'embedding')
    return exchangeOf('/v1/embeddings', [[ms, JSON.stringify(embedding(call))]], { streamed: false })
  if (ttft === undefined)
    return exchangeOf(PATHS.openai, [[ms, JSON.stringify(wholeAnswer(call))]], { streamed: false })
  const [first, last] = streamOf(call)
  return exchangeOf(PATHS.openai, [
    [ttft, first],
    [ms, last],
  ])
}

/** Each run is `{ calls, endMs?, firstByteMs?, ...AppRun }`. It ends with its last call, and its first byte is its answer's. */
export function appResult(runs, { labels = {}, setup = {}, ...terms } = {}) {
  const steps = new Map()
  const made = runs.map(({ calls, ...app }, i) => {
    const startMs = 1e5 * (i + 1)
    const endMs = Math.max(0, ...calls.map(({ at, ms }) => at + ms))
    const answer = calls.findLast(({ ttft }) => ttft)
    const read = calls.map((call) => {
      const { step, kind = 'generation', model = step, key = step } = call
      const exchange = { ...exchangeFor(call), startMs: startMs + call.at, ...call.exchange }
      const conditions = { ...unknownStep, model }
      steps.set(step, { step, kind, key, conditions })
      const raw = {
        listed: null,
        maxTokens: null,
        readings: {},
        place: { kind, model, step },
        ignored: kind !== 'generation',
        exchange,
      }
      return readCall(raw, decode(exchange), terms)
    })
    return {
      number: i + 1,
      calls: read,
      app: { startMs, endMs, firstByteMs: answer ? answer.at + answer.ttft : endMs, ...app },
    }
  })
  const generating = [...steps.values()].filter(({ kind }) => kind === 'generation')
  const merged = mergeConditions(generating.map(({ conditions }) => conditions))
  return buildResult(
    { ...merged, mode: 'warm', concurrency: 1, promptCache: 'allow', steps: [...steps.values()], ...setup },
    made,
    labels,
  )
}

const unknownStep = {
  ...Object.fromEntries(
    'url digest quantization contextLength gpuShare memoryBytes slots server serverVersion temperature seed maxTokens promptHash askedContextLength'
      .split(' ')
      .map((key) => [key, null]),
  ),
  provider: 'openai',
  loopback: true,
}

/** A support bot's calls: three in parallel, and then the answer. `changes` are by step, or add one. */
export function botCalls(changes = {}) {
  const calls = {
    search: { kind: 'embedding', at: 0, ms: 30 },
    guard: { model: 'small', at: 0, ms: 100, promptTokens: 18, tokens: 2 },
    language: { model: 'small', at: 0, ms: 120, promptTokens: 18, tokens: 2 },
    answer: { model: 'big', at: 130, ttft: 100, ms: 880, promptTokens: 500 },
  }
  return Object.keys({ ...calls, ...changes })
    .map((step) => ({ step, ...calls[step], ...changes[step] }))
    .sort((a, b) => a.at - b.at)
}

export const PRICES = { search: { input: 1 }, small: { input: 1, output: 2 }, big: { input: 10, output: 20 } }

export const botResult = (changes = {}, app = {}, runs = 20) =>
  appResult(times(runs, { calls: botCalls(changes), ...app }), { prices: PRICES })

export const raceOf = (base, head, rule = {}) =>
  buildComparison({ tolerance: 0.05, ...rule }, { changed: ['function'], snapshot: null }, [base, head], true)

/**
 * An OpenAI-compatible server for any model. A streamed answer opens at once, and has two chunks of output.
 * `before(request, response)` may wait, or answer the call itself by returning true.
 */
export async function mockModels(before = () => false) {
  const calls = []
  const server = await serve(async (request, response) => {
    const { path, body } = request
    if (!body || path.startsWith('/api/')) return void response.writeHead(404).end()
    calls.push(body)
    if (await before(request, response, calls.length)) return undefined
    const counts = { promptTokens: JSON.stringify(body.messages ?? body.input ?? '').length }
    response.setHeader('content-type', body.stream ? 'text/event-stream' : 'application/json')
    if (path.includes('embed')) return embedding({})
    if (!body.stream) return wholeAnswer(counts)
    response.write(event({ choices: [{ delta: { role: 'assistant' } }] }))
    for (const frame of streamOf(counts)) response.write(await setTimeout(15, frame))
    return void response.end()
  })
  const post = (path, body, init) => fetch(server.url + path, { method: 'POST', body: JSON.stringify(body), ...init })
  const open = (model, system, more = {}, init = {}) =>
    post('/v1/chat/completions', chatBody(model, system, more), init)
  return {
    ...server,
    calls,
    open,
    chat: (...args) => open(...args).then((answer) => answer.text()),
    embed: (input = 'Hi') => post('/v1/embeddings', { model: 'search', input }).then((answer) => answer.json()),
  }
}

export const chatBody = (model, system, { user = 'Hi', ...more } = {}) => ({
  model,
  messages: [...(system ? [{ role: 'system', content: system }] : []), { role: 'user', content: user }],
  ...more,
})

export const stepsOf = ({ timeline }) => timeline.map(({ step }) => step)

export const ONCE = { runs: 1, warmup: 0 }

/** A live result's shape as a replay gives it. A replay has no connections, and cannot see whether the app aborts. */
export const asReplayed = (shape) => ({
  ...shape,
  summary: JSON.parse(JSON.stringify(shape.summary), (key, value) =>
    key === 'reusesConnection' || key === 'aborted' ? null : value,
  ),
})
