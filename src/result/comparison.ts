import { plain } from '../support/text.ts'
import { type ComparedMetric, isMetric } from './metrics/metrics.ts'
import type { BenchmarkResult } from './types.ts'
import type { Notice, Warning } from './warnings/codes.ts'

/** In order of precedence: a comparison's verdict is the first that any of its metrics has. */
export const VERDICTS = ['regressed', 'inconclusive', 'improved', 'unchanged'] as const

export type Verdict = (typeof VERDICTS)[number]

/** The pairs whose sides lie farthest apart, where the head is the worse side in most of them. */
export interface SlowTail {
  /** In how many of them each side was the worse. */
  base: number
  head: number
  /** Each side's median in the pairs in which the head was. */
  values: [base: number, head: number]
  /** It is more than chance, so the metric has regressed. Otherwise it is inconclusive. */
  significant: boolean
}

export interface MetricChange {
  /** head ÷ base − 1 in the typical pair; `null` when no pair has the metric. */
  change: number | null
  /** The changes that the pairs cannot rule out; `null` when they are too few. */
  interval: [low: number, high: number] | null
  verdict: Verdict
  /** Each side's median. */
  base: number | null
  head: number | null
  /** The pairs in which both sides have the metric. */
  pairs: number
  /** As applied: for a time it is widened to 5 ms where that is more. */
  tolerance: number
  /** The pairs in which one side was three times worse or alone timed out, and whether the head's excess is more than chance. */
  stalls: { base: number; head: number; significant: boolean }
  /** Only where the tail decides the verdict. */
  tail?: SlowTail
  /** For an inconclusive metric, about how many pairs would decide. */
  pairsNeeded: number | null
}

export interface Comparison {
  formatVersion: number
  name: string | null
  base: BenchmarkResult
  head: BenchmarkResult
  /** The options in which the sides differ. */
  changed: string[]
  /** The same in words, with the conditions that turned out to differ. */
  differences: string[]
  /** 0 when a snapshot made calls needless, or a race had no base. */
  pairs: number
  verdict: Verdict
  metrics: Partial<Record<ComparedMetric, MetricChange>>
  /** The step, gap or phase of a call that accounts for the change, if there is one. */
  explanation: string | null
  /** Only a `raced` snapshot costs calls. */
  snapshot: { path: string; state: 'written' | 'updated' | 'identical' | 'raced' } | null
  /** In a race against a revision: `ref`, and its merge base with HEAD, which a replay does not look up. */
  revision: { ref: string; commit: string | null } | null
  warnings: Warning[]
  notices: Notice[]
}

/** A stored comparison may hold metrics of a later release, which are left out. */
export const listChanges = ({ metrics }: Pick<Comparison, 'metrics'>) =>
  Object.entries(metrics).filter(([name]) => isMetric(name)) as [ComparedMetric, MetricChange][]

export const isUnpaired = ({ notices }: Comparison): boolean => notices.some(({ code }) => code === 'unpaired')

export const describeRevision = ({ ref, commit }: NonNullable<Comparison['revision']>): string =>
  plain(commit ? `${commit.slice(0, 7)}, from ${ref}` : ref)
