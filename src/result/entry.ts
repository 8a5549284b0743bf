import type { MetricName } from './metrics/metrics.ts'
import { withoutGaps } from './metrics/packed-gaps.ts'
import { byKind, type Subject } from './subject.ts'
import type { BenchmarkResult } from './types.ts'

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
  /** For an app: the step or the gap that is to blame. */
  place?: string
  /** The steps that it is about, each with what is said of it. */
  items?: { label: string; text: string }[]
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

export const makeEntry = (subject: Subject, checks: Check[] = []): Entry => ({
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
  return { ...result, samples: result.samples.map(withoutGaps) }
}

export const lightened = (subject: Subject): Subject =>
  byKind<Subject>(subject, {
    result: withoutManyGaps,
    comparison: (whole) => ({ ...whole, base: withoutManyGaps(whole.base), head: withoutManyGaps(whole.head) }),
    sweep: (sweep) => ({ ...sweep, results: sweep.results.map(withoutManyGaps) }),
  })
