import { plain } from '../support/text.ts'
import { type ComparedMetric, isMetric } from './metrics/metrics.ts'
import type { BenchmarkResult } from './types.ts'
import type { Notice, Warning } from './warnings/codes.ts'

/** In order of precedence: a comparison's verdict is the first that any of its metrics has. */
export const VERDICTS = ['regressed', 'inconclusive', 'improved', 'unchanged'] as const

export type Verdict = (typeof VERDICTS)[number]

/** The pairs whose two sides differ most, when the head is worse in most of them. */
export interface SlowTail {
  /** In how many of these pairs the base was worse. */
  base: number
  /** In how many the head was worse. */
  head: number
  /** Each side's median over the pairs in which the head was worse. */
  values: [base: number, head: number]
  /** If true, chance cannot explain the imbalance and the metric has regressed. If false, it is inconclusive. */
  significant: boolean
}

/** How one metric differs between the base and the head. */
export interface MetricChange {
  /** head ÷ base − 1 in the typical pair; `null` when no pair has the metric. */
  change: number | null
  /** The confidence interval of `change`; `null` with too few pairs. */
  interval: [low: number, high: number] | null
  /** The verdict on this metric alone. */
  verdict: Verdict
  /** The base's median. */
  base: number | null
  /** The head's median. */
  head: number | null
  /** The number of pairs in which both sides have the metric. */
  pairs: number
  /** The tolerance that was applied. For a time it is at least 5 ms. */
  tolerance: number
  /**
   * For each side, the pairs in which it was three times worse or alone timed out. `significant`: the head has too
   * many.
   */
  stalls: { base: number; head: number; significant: boolean }
  /** Present only if the slowest calls decided the verdict. */
  tail?: SlowTail
  /** For an inconclusive metric, about how many pairs would decide. */
  pairsNeeded: number | null
}

/** The result of `compare()`. */
export interface Comparison {
  /** The version of this object's format. */
  formatVersion: number
  /** The `name` option. */
  name: string | null
  /** The measurements of the reference side. */
  base: BenchmarkResult
  /** The measurements of the side under test. */
  head: BenchmarkResult
  /** The options in which the sides differ. */
  changed: string[]
  /** How the sides differ, in words: their options, and the conditions that were observed. */
  differences: string[]
  /** How many pairs were measured; 0 if the request snapshot was unchanged, or there was no base revision. */
  pairs: number
  /** The overall verdict: the first of regressed, inconclusive, improved and unchanged that any metric has. */
  verdict: Verdict
  /** The change in each metric that was compared. */
  metrics: Partial<Record<ComparedMetric, MetricChange>>
  /** True if the `metrics` option was not given. A default metric may be missing from a few pairs. */
  hasDefaultMetrics?: boolean
  /** The step, gap or phase of a call that accounts for the change, if there is one. */
  explanation: string | null
  /** The request snapshot, if one was used. Calls are made only when its state is `'raced'`. */
  snapshot: { path: string; state: 'written' | 'updated' | 'identical' | 'raced' } | null
  /** For a revision comparison: the git ref, and its merge base with HEAD (`null` in a replay). */
  revision: { ref: string; commit: string | null } | null
  /** Numbers that are wrong or missing, on either side. */
  warnings: Warning[]
  /** Advice, about the comparison or either side. */
  notices: Notice[]
}

/** Skips unknown metrics, which a comparison stored by a later release may have. */
export const listChanges = ({ metrics }: Pick<Comparison, 'metrics'>) =>
  Object.entries(metrics).filter(([name]) => isMetric(name)) as [ComparedMetric, MetricChange][]

export const isUnpaired = ({ notices }: Comparison): boolean => notices.some(({ code }) => code === 'unpaired')

export const describeRevision = ({ ref, commit }: NonNullable<Comparison['revision']>): string =>
  plain(commit ? `${commit.slice(0, 7)}, from ${ref}` : ref)

/** What reports call the sides. A side inherits the comparison's `name`, which does not tell it from the other. */
export function sideNames({ name, base, head }: Pick<Comparison, 'name' | 'base' | 'head'>): [string, string] {
  const ownName = (side: BenchmarkResult) => side.name !== name && base.name !== head.name && side.name
  return [plain(ownName(base) || 'base'), plain(ownName(head) || 'head')]
}
