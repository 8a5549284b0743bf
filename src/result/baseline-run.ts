import type { MachineLoad } from './machine-load.ts'
import type { StepAmount } from './metrics/metric.ts'
import type { MetricName } from './metrics/metrics.ts'

/** A step's typical behaviour in a run. Amounts are means over all runs, and times are medians. */
export interface StepProfile extends Record<StepAmount, number | null> {
  step: string
  key: string
  /** Short hashes of its instructions, which identify it after an edit. Older baselines lack them. */
  hashes?: string
  streamed: boolean
  /** From the run's start. */
  startMs: number
  endMs: number
  /** How long the step was in flight. */
  ms: number
  firstOutputMs: number | null
  cachedTokens: number | null
  /** The time spent in the app's own code just before the step. */
  gapMs: number
  /** Whether most runs waited for the step before they ended. */
  awaited: boolean
}

/** Where an app's time, tokens and money go. A baseline stores this, so that a failure can name the step that grew. */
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
  /** The highest single value of each amount that varies with the answer. */
  highest: Partial<Record<MetricName, number>>
}

/** What a baseline stores of one result. */
export interface BaselineRun extends Figures, Partial<MachineLoad> {
  measuredAt: string | null
  /** The git commit that was checked out, if the test ran in a repository. */
  commit?: string
  /** The conditions that a failure message names if they have changed. */
  conditions: Record<string, string | number | null>
  /** Whether the figures summarise single calls or whole runs of an app. */
  unit: 'call' | 'run'
  /** An app's figures include the calls that earlier releases did not see: late background calls, and newer APIs. */
  allCalls?: boolean
  /** An app's figures over single calls. They are stored only while the history has older entries with no others. */
  perCall?: Figures
  /** Only an app has a profile, and only the latest entry keeps it. */
  profile?: RunProfile
}

/** The stored runs of one test, on one machine and from one source. */
export interface History {
  name: string
  machine: string
  source: string
  /** Oldest first. A long history has only its first and its latest runs. */
  runs: BaselineRun[]
}
