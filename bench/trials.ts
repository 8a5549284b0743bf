// One comparison or one baseline run on a trace, judged by the package's own rules.

import { judgeAgainstHistory } from '../src/verdict/baselines/baseline.ts'
import { HISTORY_LENGTH } from '../src/verdict/baselines/history.ts'
import { decide, failsGate } from '../src/verdict/comparisons/decide.ts'
import { DEFAULT_METRICS, DEFAULT_PAIRS, DEFAULT_TOLERANCE, RULE_VERSION } from '../src/verdict/comparisons/rule.ts'
import { isInterimAnalysis } from '../src/verdict/comparisons/schedule.ts'
import { findLeastWork } from '../src/verdict/comparisons/work.ts'
import { median } from './support.ts'

export const CPU = ['serverCpuMs']

/** A call's metrics, when it runs at `speed` times its pace. */
const metricsOf = ({ ttftMs, tokens, evalMs, cpuMs }, speed = 1) => ({
  tokPerSec: (speed * tokens * 1000) / evalMs,
  ttftMs: ttftMs / speed,
  latencyMs: (ttftMs + evalMs) / speed,
  evalMs: evalMs / speed,
  serverCpuMs: cpuMs / speed,
})

export const defaultsOf = (trace) => (trace[0].ttftMs ? DEFAULT_METRICS : ['tokPerSec'])

/** Neighbouring calls from a random place on, in random order. After its end a trace begins again. */
export function pairsFrom(trace, random, headSpeed) {
  let at = Math.floor(random() * trace.length)
  const next = () => trace[at++ % trace.length]
  return () => {
    const calls = [next(), next()]
    const [base, head] = random() < 0.5 ? calls : calls.reverse()
    return [metricsOf(base), metricsOf(head, headSpeed(random))]
  }
}

/** Pairs as they were recorded, from a random place on. */
export function pairsAsRecorded(pairs, random) {
  let at = Math.floor(random() * pairs.length)
  return () => pairs[at++ % pairs.length].map((call) => metricsOf(call))
}

/** With compare()'s looks and toHaveNoRegression's rule. */
export function race(nextPair, { metrics, maxPairs = DEFAULT_PAIRS, version = RULE_VERSION }) {
  const series = new Map(metrics.map((metric) => [metric, []]))
  for (let pairs = 1; ; pairs++) {
    const [base, head] = nextPair()
    for (const [metric, list] of series) list.push([base[metric], head[metric]])
    const last = pairs === maxPairs
    // Version 1 had no look after 75 pairs.
    if (!last && (!isInterimAnalysis(pairs) || (version === 1 && pairs > 75))) continue
    const decision = decide(series, DEFAULT_TOLERANCE, last, [], version)
    if (!last && !decision.settled) continue
    const fails = Object.entries(decision.metrics).some(([metric, change]) => failsGate(metric, change))
    return { fails, pairs }
  }
}

/** The calls of a baseline's run. */
export const CALLS = 5

/** What a baseline keeps of a run. A trace's calls all have one prompt. */
function takeFigure(calls, metric, speed) {
  if (!CPU.includes(metric)) return median(calls.map((call) => metricsOf(call, speed)[metric]))
  return findLeastWork(
    calls.map(({ cpuMs, tokens }) => ({ cpuMs: cpuMs / speed, promptTokens: 1, outputTokens: tokens })),
  )
}

/** The run that starts at a trace's call number `at`. Its last call has the machine's load, if that was recorded. */
export function storedRun(trace, at, metrics, speed = 1) {
  const calls = trace.slice(at, at + CALLS)
  const { machineWait, otherLoad } = calls.at(-1)
  const values = Object.fromEntries(metrics.map((metric) => [metric, takeFigure(calls, metric, speed)]))
  return { values, highest: {}, conditions: {}, unit: 'call', machineWait, otherLoad }
}

export function baselineFails(run, history) {
  const rule = { tolerance: DEFAULT_TOLERANCE, inconclusive: 'pass' }
  return judgeAgainstHistory(run, history, Object.keys(run.values), rule).some(({ state }) => state === 'fail')
}

/** One run against a full history of the runs before it, which are `stride` calls apart. */
export function baselineRun(trace, random, { metrics, stride, speed }) {
  const start = Math.floor(random() * (trace.length - HISTORY_LENGTH * stride - CALLS))
  const history = Array.from({ length: HISTORY_LENGTH }, (_, i) => storedRun(trace, start + i * stride, metrics))
  return { fails: baselineFails(storedRun(trace, start + HISTORY_LENGTH * stride, metrics, speed), history) }
}
