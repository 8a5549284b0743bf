// The traces that decisions.ts plays: lists of like calls, in the order in which they were made.

import { readFileSync } from 'node:fs'
import { normal, seeded } from '../src/support/random.ts'
import { median } from './support.ts'

export const readLines = (name) =>
  readFileSync(new URL(`../test/data/${name}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

const fromFinals = (name) =>
  readLines(name).map(({ ttftMs, eval_count, eval_duration }) => ({
    ttftMs,
    tokens: eval_count,
    evalMs: eval_duration / 1e6,
  }))

const twoModels = readLines('cpu-time').map((call) => ({ ...call, tokens: 24 }))
const [smaller, larger] = [10, 11].map((size) => twoModels.filter(({ layers }) => layers === size))

/** A real slowdown: each pair is a call to a 10-layer model and one to an 11-layer model. */
export const REAL_PAIRS = smaller.map((call, i) => [call, larger[i]])

/** The same calls with that slowdown divided out. They have no TTFT. */
function levelled() {
  const [evalRatio, cpuRatio] = ['evalMs', 'cpuMs'].map((time) =>
    median(REAL_PAIRS.map(([base, head]) => head[time] / base[time])),
  )
  return twoModels.map((call) =>
    call.layers === 10 ? call : { ...call, evalMs: call.evalMs / evalRatio, cpuMs: call.cpuMs / cpuRatio },
  )
}

const random = seeded(1)

/** A trace whose two phases are log-normal around a level that wanders by `drift`. */
function madeUp(drift, noise) {
  let level = 0
  return Array.from({ length: 200_000 }, () => {
    level = 0.95 * level + drift * normal(random)
    return { ttftMs: 200 * Math.exp(level + noise()), tokens: 64, evalMs: 1000 * Math.exp(level + noise()) }
  })
}

/** The rule's constants were chosen without the two SmolLM2 traces. */
export const RECORDED = {
  'busy Ollama': fromFinals('noisy-runner'),
  'busy llama-server': fromFinals('busy-llama-server'),
  'two models, levelled': levelled(),
  'SmolLM2, Ollama (held out)': readLines('smollm2-ollama'),
  'SmolLM2, llama-server (held out)': readLines('smollm2-llama-server'),
}

export const MADE_UP = {
  'quiet, 2% noise': madeUp(0.002, () => 0.02 * normal(random)),
  'drifting, 8% noise': madeUp(0.1, () => 0.08 * normal(random)),
  'heavy tails': madeUp(0.03, () => Math.max(-3, Math.min(3, (0.03 * normal(random)) / Math.abs(normal(random))))),
  '2% of all calls stall': madeUp(0.03, () => 0.05 * normal(random) + (random() < 0.01 ? Math.log(10) : 0)),
  'wild, 30% noise': madeUp(0.03, () => 0.3 * normal(random)),
}
