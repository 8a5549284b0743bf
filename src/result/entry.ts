import type { History } from './baseline-run.ts'
import type { MetricName } from './metrics/metrics.ts'
import { withoutGaps } from './metrics/packed-gaps.ts'
import type { Ranking } from './ranking.ts'
import { byKind, type Subject } from './subject.ts'
import type { BenchmarkResult } from './types.ts'

/** A metric's earlier values in a baseline (oldest first), its current value, and the limit for a regression. */
export interface HistoryLine {
  metric: MetricName
  past: number[]
  now: number
  limit: number | null
}

/** One verdict of a matcher, or a notice for the report. */
export interface Check {
  state: 'pass' | 'fail' | 'notice'
  text: string
  /** For an app: the step or the gap that is to blame. */
  place?: string
  /** A line of text for each step concerned. */
  items?: { label: string; text: string }[]
  /** For a comparison or a sweep: the index of the result concerned. */
  part?: number
  /** The limit, for charts. */
  line?: { metric: MetricName; value: number }
  history?: HistoryLine[]
  /** Set if the check reads no time or rate: it is a call snapshot, or it judges something else, such as tokens. */
  untimed?: 'call-snapshot' | 'other'
  /** The call snapshot was updated with a change that would have failed. */
  accepted?: boolean
}

/** One subject and the checks that one test made on it. Reports are lists of entries. */
export interface Entry {
  file: string | null
  /** `null` outside any test. */
  test: string | null
  /** From 1; higher on a retry. */
  attempt: number
  /** `null` if the entry has only a notice. */
  subject: Subject | null
  checks: Check[]
  /** For a report on a baseline file: one of its histories. The entry then has no subject. */
  baseline?: History
}

export const makeEntry = (subject: Subject, checks: Check[] = []): Entry => ({
  file: null,
  test: null,
  attempt: 1,
  subject,
  checks,
})

/** A result with more gaps than this is sent to the reporter without them. It keeps their statistics. */
const MAX_REPORTED_GAPS = 200_000

function withoutManyGaps(result: BenchmarkResult): BenchmarkResult {
  if ((result.stats.itlMs?.n ?? 0) <= MAX_REPORTED_GAPS) return result
  return { ...result, samples: result.samples.map(withoutGaps) }
}

const trimRows = (ranking: Ranking): Ranking => ({
  ...ranking,
  rows: ranking.rows.map((row) => ({ ...row, result: withoutManyGaps(row.result) })),
})

export const trimForReporter = (subject: Subject): Subject =>
  byKind<Subject>(subject, {
    result: withoutManyGaps,
    comparison: (whole) => ({ ...whole, base: withoutManyGaps(whole.base), head: withoutManyGaps(whole.head) }),
    sweep: (sweep) => ({ ...sweep, results: sweep.results.map(withoutManyGaps) }),
    ranking: (ranked) => ('rows' in ranked ? trimRows(ranked) : { ...ranked, rankings: ranked.rankings.map(trimRows) }),
  })
