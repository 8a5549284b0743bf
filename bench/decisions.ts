// How often the gate fails, on traces in which nothing changed and with slowdowns put in. Seeded, and needs no clock.

import { readFileSync } from 'node:fs'
import { normal, seeded } from '../src/support/random.ts'
import { decide, failsGate, isLook } from '../src/verdict/decide.ts'
import { HISTORY_LENGTH, isPast, limitFrom } from '../src/verdict/history.ts'
import { DEFAULT_METRICS, DEFAULT_TOLERANCE } from '../src/verdict/rule.ts'
import { median, table, verdict } from './support.ts'

const TRIALS = 4000
const random = seeded(1)

const recorded = (name) =>
  readFileSync(new URL(`../test/data/${name}`, import.meta.url), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .map(({ ttftMs, eval_count, eval_duration }) => ({ ttftMs, tokens: eval_count, evalMs: eval_duration / 1e6 }))

/** A trace whose two phases are log-normal around a level that wanders by `drift`. */
function madeUp(drift, noise) {
  let level = 0
  return Array.from({ length: 200_000 }, () => {
    level = 0.95 * level + drift * normal(random)
    return { ttftMs: 200 * Math.exp(level + noise()), tokens: 64, evalMs: 1000 * Math.exp(level + noise()) }
  })
}

const TRACES = {
  'busy Ollama (recorded)': recorded('noisy-runner.jsonl'),
  'busy llama-server (recorded)': recorded('busy-llama-server.jsonl'),
  'quiet, 2% noise': madeUp(0.002, () => 0.02 * normal(random)),
  'drifting, 8% noise': madeUp(0.1, () => 0.08 * normal(random)),
  'heavy tails': madeUp(0.03, () => Math.max(-3, Math.min(3, (0.03 * normal(random)) / Math.abs(normal(random))))),
  '2% of all calls stall': madeUp(0.03, () => 0.05 * normal(random) + (random() < 0.01 ? Math.log(10) : 0)),
  'wild, 30% noise': madeUp(0.03, () => 0.3 * normal(random)),
}

/** A call's metrics, when it runs at `speed` times its pace. */
const metricsOf = ({ ttftMs, tokens, evalMs }, speed = 1) => ({
  tokPerSec: (speed * tokens * 1000) / evalMs,
  ttftMs: ttftMs / speed,
  latencyMs: (ttftMs + evalMs) / speed,
})

/** One comparison on a window of the trace, with compare()'s looks and toHaveNoRegression's rule. */
function race(trace, metrics, maxPairs, headSpeed) {
  const start = Math.floor(random() * (trace.length - 2 * maxPairs))
  const series = new Map(metrics.map((metric) => [metric, []]))
  for (let pairs = 1; ; pairs++) {
    const calls = trace.slice(start + 2 * pairs - 2, start + 2 * pairs)
    const [first, second] = random() < 0.5 ? calls : calls.reverse()
    const [base, head] = [metricsOf(first), metricsOf(second, headSpeed())]
    for (const [metric, list] of series) list.push([base[metric], head[metric]])
    const last = pairs === maxPairs
    const decision = (last || isLook(pairs)) && decide(series, DEFAULT_TOLERANCE, last)
    if (last || decision.settled)
      return Object.entries(decision.metrics).some(([metric, change]) => failsGate(metric, change))
  }
}

/** One run of 5 calls against a full history of the runs before it, which are `stride` calls apart. */
function baselineAlarm(trace, stride, speed) {
  const start = Math.floor(random() * (trace.length - HISTORY_LENGTH * stride - 5))
  const rule = { tolerance: DEFAULT_TOLERANCE, steady: false, metrics: DEFAULT_METRICS.length }
  return DEFAULT_METRICS.some((metric) => {
    const run = (i, at = 1) =>
      median(trace.slice(start + i * stride, start + i * stride + 5).map((call) => metricsOf(call, at)[metric]))
    const past = Array.from({ length: HISTORY_LENGTH }, (_, i) => run(i))
    return isPast(metric, run(HISTORY_LENGTH, speed), limitFrom(metric, past, rule))
  })
}

const share = (trial) => Array.from({ length: TRIALS }, trial).filter(Boolean).length / TRIALS
const percent = (value) => `${(value * 100).toFixed(1)}%`

const SCENARIOS = {
  'no change; tok/s, 40 pairs': [(trace) => race(trace, ['tokPerSec'], 40, () => 1), (rate) => rate <= 0.01],
  '10% slower; tok/s, 40 pairs': [(trace) => race(trace, ['tokPerSec'], 40, () => 0.9), (rate) => rate >= 0.95],
  'no change; defaults': [(trace) => race(trace, DEFAULT_METRICS, 100, () => 1), (rate) => rate <= 0.01],
  '10% slower; defaults': [(trace) => race(trace, DEFAULT_METRICS, 100, () => 0.9)],
  '1 call in 10 stalls; defaults': [
    (trace) => race(trace, DEFAULT_METRICS, 100, () => (random() < 0.1 ? 0.1 : 1)),
    (rate) => rate >= 0.8,
  ],
}

const BASELINES = {
  'no change; runs back to back': [(trace) => baselineAlarm(trace, 5, 1), (rate) => rate <= 0.05],
  'no change; runs 25 calls apart': [(trace) => baselineAlarm(trace, 25, 1), (rate) => rate <= 0.05],
  '10% slower': [(trace) => baselineAlarm(trace, 25, 0.9)],
  'half the speed': [(trace) => baselineAlarm(trace, 25, 0.5)],
}

for (const [title, scenarios] of Object.entries({
  'How often toHaveNoRegression fails': SCENARIOS,
  'How often toMatchPerfBaseline fails': BASELINES,
})) {
  const rows = Object.entries(TRACES).map(([name, trace]) => [
    name,
    Object.values(scenarios).map(([trial]) => share(() => trial(trace))),
  ])
  const targets = Object.values(scenarios).map(([, target], i) => (target ? verdict(target(rows[0][1][i])) : ''))
  table(title, [
    ['trace', ...Object.keys(scenarios)],
    ...rows.map(([name, rates]) => [name, ...rates.map(percent)]),
    ['target, on the first trace', ...targets],
  ])
}
