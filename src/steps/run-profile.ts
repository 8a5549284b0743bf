import type { RunProfile, StepProfile } from '../result/baseline-run.ts'
import { runsInStats } from '../result/build/run-result.ts'
import type { StepAmount } from '../result/metrics/metric.ts'
import { isNamedByModel, type StepShape } from '../result/shape.ts'
import { answeredMs, criticalPath, findAnswer, lengthMs, type Stretch } from '../result/timeline.ts'
import type { BenchmarkResult, RunResult, Step } from '../result/types.ts'
import { coveredMs, type Span } from '../stats/spans.ts'
import { median, sum } from '../stats/summary.ts'

/** Limits on what is profiled. The medians only explain a failure, so a sample of the runs is enough. */
const MAX_PROFILED = { runs: 200, steps: 50 }

const rounded = (value: number | null) => (value === null ? null : Number(value.toPrecision(6)))

const typical = (values: (number | null)[]) => rounded(median(values)) ?? 0

/** How long the app delayed its first byte after the answer's first output arrived. */
export function firstByteDelayMs({ firstByteMs, timeline }: RunResult): number | null {
  const firstOutputMs = findAnswer(timeline)?.firstOutputMs ?? null
  return firstByteMs === null || firstOutputMs === null ? null : Math.max(0, firstByteMs - firstOutputMs)
}

const gapBefore = (path: Stretch[], next: string | null) =>
  sum(path.filter((stretch) => stretch.step === null && stretch.next === next).map(lengthMs))

function profileStep(
  { step, key }: Step,
  shape: StepShape | undefined,
  runs: RunResult[],
  paths: Stretch[][],
): StepProfile | [] {
  const perRun = runs
    .map(({ timeline }) => timeline.filter((call) => call.step === step))
    .filter(({ length }) => length > 0)
  const calls = perRun.flat()
  if (calls.length === 0) return []
  const mean = (part: Exclude<StepAmount, 'calls'> | 'cachedTokens') =>
    calls.some((call) => call[part] === null) ? null : rounded(sum(calls.map((call) => call[part] ?? 0)) / runs.length)
  // Parallel calls start a fraction of a millisecond apart, which does not count as waiting.
  const waitsFor = (path: Stretch[]) => path.some((stretch) => stretch.step === step && lengthMs(stretch) > 1)
  return {
    step,
    key,
    hashes: shape && isNamedByModel(shape) ? `${shape.mark} ${shape.ends ?? ''}`.trim() : undefined,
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

/** Summarises where each step's time, tokens and cost go. `undefined` unless the result is of an app. */
export function profileRuns(result: BenchmarkResult): RunProfile | undefined {
  const whole = runsInStats(result)
  if (whole.length === 0) return undefined
  const stride = Math.ceil(whole.length / MAX_PROFILED.runs)
  const runs = whole.filter((_, i) => i % stride === 0)
  const paths = runs.map(({ timeline, runMs }) => criticalPath(timeline, runMs ?? timeline.at(-1)?.endMs ?? 0))
  const steps = [...new Map(result.steps.map((step) => [step.step, step])).values()].slice(0, MAX_PROFILED.steps)
  const shapes = new Map(result.shape?.steps.map((shape) => [shape.step, shape]))
  return {
    steps: steps.flatMap((step) => profileStep(step, shapes.get(step.step), runs, paths)),
    tailMs: typical(paths.map((path) => gapBefore(path, null))),
    holdMs: rounded(median(runs.map(firstByteDelayMs))),
  }
}
