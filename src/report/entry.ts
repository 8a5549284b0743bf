import type { Comparison } from '../compare/types.ts'
import type { MetricName } from '../metrics/table.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { SweepResult } from '../run/sweep.ts'

export type Subject = BenchmarkResult | Comparison | SweepResult

export const isComparison = (subject: Subject): subject is Comparison => 'verdict' in subject

export const isSweep = (subject: Subject): subject is SweepResult => 'results' in subject

export const resultsOf = (subject: Subject): BenchmarkResult[] =>
  isComparison(subject) ? [subject.base, subject.head] : isSweep(subject) ? subject.results : [subject]

/** One metric's earlier values in a baseline, oldest first, and the value past which today's has regressed. */
export interface HistoryLine {
  metric: MetricName
  past: number[]
  now: number
  limit: number | null
}

/** One verdict of a matcher, or a remark that must be seen. */
export interface Check {
  state: 'pass' | 'fail' | 'notice'
  text: string
  /** Which of a comparison's or a sweep's results it is about. */
  part?: number
  /** The limit, for charts. */
  line?: { metric: MetricName; value: number }
  history?: HistoryLine[]
}

/** What one test did with one subject: the unit that every report renders. */
export interface Entry {
  file: string | null
  /** `null` outside any test. */
  test: string | null
  /** From 1; higher on a retry. */
  attempt: number
  /** `null` where there is only a remark. */
  subject: Subject | null
  checks: Check[]
}

export const entryOf = (subject: Subject, checks: Check[] = []): Entry => ({
  file: null,
  test: null,
  attempt: 1,
  subject,
  checks,
})

/** Past this many gaps, a result travels to the reporter without them. Their statistics stay. */
const MOST_GAPS = 200_000

function withoutManyGaps(result: BenchmarkResult): BenchmarkResult {
  if ((result.stats.itlMs?.n ?? 0) <= MOST_GAPS) return result
  return { ...result, samples: result.samples.map((sample) => ({ ...sample, gapsMs: [] })) }
}

export function lightened(subject: Subject): Subject {
  if (isSweep(subject)) return { ...subject, results: subject.results.map(withoutManyGaps) }
  if (!isComparison(subject)) return withoutManyGaps(subject)
  return { ...subject, base: withoutManyGaps(subject.base), head: withoutManyGaps(subject.head) }
}
