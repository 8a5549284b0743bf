import type { StepAmount } from './metrics/metric.ts'
import type { MetricName } from './metrics/metrics.ts'

/** What one step typically does in a run. Its amounts are means over all runs, and its times medians. */
export interface StepProfile extends Record<StepAmount, number | null> {
  step: string
  key: string
  /** Short hashes of its instructions, which identify it after an edit. Older baselines lack them. */
  hashes?: string
  streamed: boolean
  /** From the run's start. */
  startMs: number
  endMs: number
  /** The time in which it was in flight, and from its start to its first output. */
  ms: number
  firstOutputMs: number | null
  cachedTokens: number | null
  /** The app's own time just before it. */
  gapMs: number
  /** In most runs, the end of the run waited for it. */
  awaited: boolean
}

/** Where an app's time, tokens and money go: enough to name the place that has grown. A baseline stores one. */
export interface RunProfile {
  steps: StepProfile[]
  /** The app's own time after its last call. */
  tailMs: number
  /** From the answer's first output to the run's first byte. */
  holdMs: number | null
}

export interface Figures {
  /** The median of each metric; the mean for cost. */
  values: Partial<Record<MetricName, number>>
  /** The highest single value, for the amounts that vary with the answer. */
  highest: Partial<Record<MetricName, number>>
}

/** One result, as a baseline remembers it. */
export interface BaselineRun extends Figures {
  measuredAt: string | null
  /** The conditions that are named when they change. */
  conditions: Record<string, string | number | null>
  /** What the figures are taken over: the calls, or the runs of a function. */
  unit: 'call' | 'run'
  /** For a function, its figures over the calls too, while its history has entries that hold only those. */
  perCall?: Figures
  /** For a function. Only the latest entry keeps it. */
  profile?: RunProfile
}
