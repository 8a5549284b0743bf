import type { Comparison } from './comparison.ts'
import { type SweepResult, valueLabel } from './sweep.ts'
import type { BenchmarkResult } from './types.ts'

/** Anything that a measurement returns. Matchers and reports take these. */
export type Subject = BenchmarkResult | Comparison | SweepResult

interface Cases<T> {
  result(result: BenchmarkResult): T
  comparison(comparison: Comparison): T
  sweep(sweep: SweepResult): T
}

export const isComparison = (subject: Subject | null): subject is Comparison => subject !== null && 'verdict' in subject

export function byKind<T>(subject: Subject, cases: Cases<T>): T {
  if (isComparison(subject)) return cases.comparison(subject)
  return 'results' in subject ? cases.sweep(subject) : cases.result(subject)
}

/** One of a subject's results, with the side or the value that it stands for. */
export interface Part {
  label: string | null
  result: BenchmarkResult
}

export const listParts = (subject: Subject): Part[] =>
  byKind<Part[]>(subject, {
    result: (result) => [{ label: null, result }],
    comparison: ({ base, head }) => [
      { label: 'base', result: base },
      { label: 'head', result: head },
    ],
    sweep: (sweep) => sweep.results.map((result, i) => ({ label: valueLabel(sweep, i), result })),
  })

export const listResults = (subject: Subject): BenchmarkResult[] => listParts(subject).map(({ result }) => result)

/** Prefixes `text` with the part's label. */
export const aboutPart = ({ label }: Part, text: string): string => (label ? `${label}: ${text}` : text)
