// Results from made-up timestamps, through the product's own decoders and arithmetic.

import { decode } from '../../src/protocol/decode.ts'
import { buildResult } from '../../src/result/build/build.ts'
import { readCall } from '../../src/result/call.ts'
import { unknownSetup } from '../../src/result/setup.ts'
import { buildComparison } from '../../src/verdict/comparisons/comparison.ts'

export const PATHS = {
  ollama: '/api/generate',
  bankml: '/api/chat',
  llamacpp: '/v1/chat/completions',
  openai: '/v1/chat/completions',
  'openai-responses': '/v1/responses',
  anthropic: '/v1/messages',
  gemini: '/v1beta/models/demo:streamGenerateContent',
  completions: '/v1/completions',
}

export const exchangeOf = (path, reads, more = {}) => ({
  path,
  streamed: true,
  status: 200,
  contentType: '',
  startMs: 0,
  endMs: reads.at(-1)?.[0] ?? 0,
  lagMs: 0,
  reads,
  ...more,
})

export const line = (frame) => `${JSON.stringify(frame)}\n`
export const event = (frame) => `data: ${typeof frame === 'string' ? frame : JSON.stringify(frame)}\n\n`

export function finalOf({
  loadMs = 0,
  promptMs = 100,
  tokens = 40,
  tokPerSec = 50,
  promptTokens = 20,
  waitMs = 0,
} = {}) {
  const evalMs = (tokens * 1000) / tokPerSec
  return {
    model: 'demo',
    done: true,
    done_reason: 'stop',
    total_duration: (waitMs + loadMs + promptMs + evalMs) * 1e6,
    load_duration: loadMs * 1e6,
    prompt_eval_count: promptTokens,
    prompt_eval_duration: promptMs * 1e6,
    eval_count: tokens,
    eval_duration: evalMs * 1e6,
  }
}

/** An Ollama stream with these phases. `error` makes it an HTTP 500, `gaps` sets the time between chunks, and `final` changes its last line. */
export function ollamaCall({ error, gaps, exchange, final, ...phases } = {}) {
  if (error) return exchangeOf(PATHS.ollama, [[1, JSON.stringify({ error })]], { status: 500 })
  const { loadMs = 0, promptMs = 100, tokens = 40, tokPerSec = 50, waitMs = 0 } = phases
  let atMs = waitMs + loadMs + promptMs
  const reads = [0, ...(gaps ?? Array(tokens - 1).fill(1000 / tokPerSec))].map((gap) => {
    atMs += gap
    return [atMs, line({ response: 'ab', done: false })]
  })
  return exchangeOf(PATHS.ollama, [...reads, [atMs, line({ ...finalOf(phases), ...final })]], exchange)
}

/** Calls are made one after the other, unless they bring their own `startMs`. */
export function resultOfExchanges(exchanges, { setup = {}, labels = {}, price, each = () => ({}) } = {}) {
  const whole = {
    ...unknownSetup('ollama'),
    model: 'demo',
    mode: 'warm',
    concurrency: 1,
    promptCache: 'miss',
    loopback: true,
    ...setup,
  }
  const runs = new Map()
  for (const [i, given] of exchanges.entries()) {
    const exchange = { ...given, startMs: given.startMs || i * 1e5 }
    const { run = i + 1, energyJ = null, ...noted } = each(i)
    const raw = { listed: null, readings: { energyJ }, maxTokens: 128, exchange, ...noted }
    if (!runs.has(run)) runs.set(run, { number: run, calls: [] })
    runs.get(run).calls.push(readCall(raw, decode(exchange), { ...whole, price }))
  }
  return buildResult(whole, [...runs.values()], labels)
}

export const resultOf = (calls, options = {}) => resultOfExchanges(calls.map(ollamaCall), options)

export const times = (n, make) => Array.from({ length: n }, (_, i) => (typeof make === 'function' ? make(i) : make))

export const codesOf = ({ warnings }) => warnings.map(({ code }) => code)

export const colds = ({ samples }) => samples.map(({ cold }) => cold)

export const comparisonFrom = (base, head, { changed = ['system'], ...options } = {}) =>
  buildComparison(
    { metrics: ['tokPerSec', 'ttftMs', 'latencyMs'], tolerance: 0.05 },
    { changed, snapshot: null },
    [resultOf(base, options), resultOf(head, options)],
    true,
  )

/** The message of the error that `assertion` throws, or rejects with. */
export async function failure(assertion) {
  try {
    await (typeof assertion === 'function' ? assertion() : assertion)
  } catch (error) {
    return error.message
  }
  throw new Error('It was expected to fail, and did not.')
}

/** A wrapped message as one line. */
export const oneLine = (text) => text.replace(/\s+/g, ' ')
