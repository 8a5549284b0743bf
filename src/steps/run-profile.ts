import type { RunProfile, StepProfile } from '../result/baseline-run.ts'
import { wholeRuns } from '../result/build/run-result.ts'
import type { StepAmount } from '../result/metrics/metric.ts'
import { answeredMs, criticalPath, findAnswer, lengthMs, type Stretch } from '../result/timeline.ts'
import type { BenchmarkResult, RunResult, Step } from '../result/types.ts'
import { coveredMs, type Span } from '../stats/spans.ts'
import { median, sum } from '../stats/summary.ts'

/** Enough for medians that only name a place. */
const MOST = { runs: 200, steps: 50 }

const rounded = (value: number | null) => (value === null ? null : Number(value.toPrecision(6)))

const typical = (values: (number | null)[]) => rounded(median(values)) ?? 0

/** How long the first byte came after the answer's first output. */
export function holdTime({ firstByteMs, timeline }: RunResult): number | null {
  const firstOutputMs = findAnswer(timeline)?.firstOutputMs ?? null
  return firstByteMs === null || firstOutputMs === null ? null : Math.max(0, firstByteMs - firstOutputMs)
}

const gapBefore = (path: Stretch[], next: string | null) =>
  sum(path.filter((stretch) => stretch.step === null && stretch.next === next).map(lengthMs))

function profileStep({ step, key }: Step, runs: RunResult[], paths: Stretch[][]): StepProfile | [] {
  const perRun = runs
    .map(({ timeline }) => timeline.filter((call) => call.step === step))
    .filter(({ length }) => length > 0)
  const calls = perRun.flat()
  if (calls.length === 0) return []
  const mean = (part: Exclude<StepAmount, 'calls'> | 'cachedTokens') =>
    calls.some((call) => call[part] === null) ? null : rounded(sum(calls.map((call) => call[part] ?? 0)) / runs.length)
  // Calls that start together are a hair apart, and that hair is no wait.
  const waitsFor = (path: Stretch[]) => path.some((stretch) => stretch.step === step && lengthMs(stretch) > 1)
  return {
    step,
    key,
    streamed: calls.some((call) => call.streamed),
    startMs: typical(perRun.map(([first]) => first?.startMs ?? null)),
    endMs: typical(perRun.map((some) => some.map(answeredMs).at(-1) ?? null)),
    ms: typical(perRun.map((some) => coveredMs(some.map(({ startMs, endMs }): Span => [startMs, endMs])))),
    firstOutputMs: rounded(median(calls.map(({ firstOutputMs, startMs }) => firstOutputMs && firstOutputMs - startMs))),
    gapMs: typical(paths.map((path) => gapBefore(path, step))),
    awaited: paths.filter(waitsFor).length > perRun.length / 2,
    calls: rounded(calls.length / runs.length),
    promptTokens: mean('promptTokens'),
    cachedTokens: mean('cachedTokens'),
    outputTokens: mean('outputTokens'),
    costUsd: mean('costUsd'),
  }
}

/** `undefined` for a result that is not of a function. */
export function profileRuns(result: BenchmarkResult): RunProfile | undefined {
  const whole = wholeRuns(result)
  if (whole.length === 0) return undefined
  const stride = Math.ceil(whole.length / MOST.runs)
  const runs = whole.filter((_, i) => i % stride === 0)
  const paths = runs.map(({ timeline, runMs }) => criticalPath(timeline, runMs ?? timeline.at(-1)?.endMs ?? 0))
  const steps = [...new Map(result.steps.map((step) => [step.step, step])).values()].slice(0, MOST.steps)
  return {
    steps: steps.flatMap((step) => profileStep(step, runs, paths)),
    tailMs: typical(paths.map((path) => gapBefore(path, null))),
    holdMs: rounded(median(runs.map(holdTime))),
  }
}
