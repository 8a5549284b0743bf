import type { MetricName } from './metrics.ts'
import type { RunProfile } from './profile.ts'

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
