import { groupBy } from '../support/group-by.ts'
import { plain } from '../support/text.ts'
import { type Comparison, sideNames } from './comparison.ts'
import { listRankings, type Ranked } from './ranking.ts'
import { type SweepResult, valueLabel } from './sweep.ts'
import type { BenchmarkResult } from './types.ts'

/** Anything that a measurement returns. Matchers and reports take these. */
export type Subject = BenchmarkResult | Comparison | SweepResult | Ranked

interface Cases<T> {
  result(result: BenchmarkResult): T
  comparison(comparison: Comparison): T
  sweep(sweep: SweepResult): T
  ranking(ranked: Ranked): T
}

export const isComparison = (subject: Subject | null): subject is Comparison => subject !== null && 'verdict' in subject

export const isRanked = (subject: Subject | null): subject is Ranked => subject !== null && 'best' in subject

export function byKind<T>(subject: Subject, cases: Cases<T>): T {
  if (isComparison(subject)) return cases.comparison(subject)
  if (isRanked(subject)) return cases.ranking(subject)
  return 'results' in subject ? cases.sweep(subject) : cases.result(subject)
}

/** One of a subject's results, with the side or the value that it stands for. */
export interface Part {
  label: string | null
  result: BenchmarkResult
}

export const listSides = (sides: Pick<Comparison, 'name' | 'base' | 'head'>): Part[] =>
  sideNames(sides).map((label, i) => ({ label, result: i === 0 ? sides.base : sides.head }))

export const listParts = (subject: Subject): Part[] =>
  byKind<Part[]>(subject, {
    result: (result) => [{ label: null, result }],
    comparison: listSides,
    sweep: (sweep) => sweep.results.map((result, i) => ({ label: valueLabel(sweep, i), result })),
    ranking: (ranked) =>
      listRankings(ranked).flatMap(({ rows }, i) =>
        rows.map(({ name, result }) => ({
          label: plain('values' in ranked ? `${name} at ${ranked.values[i]}` : name),
          result,
        })),
      ),
  })

export const listResults = (subject: Subject): BenchmarkResult[] => listParts(subject).map(({ result }) => result)

/** Prefixes `text` with the part's label. */
export const aboutPart = ({ label }: Part, text: string): string => (label ? `${label}: ${text}` : text)

/** Lists each of the parts' messages once. One that only some parts have comes later, prefixed with their labels. */
export function mergeRemarks<R extends { message: string }>(
  parts: Part[],
  pick: (result: BenchmarkResult) => R[],
): R[] {
  const all = parts.flatMap(({ label, result }) => pick(result).map((remark) => ({ label, remark })))
  const [common, own]: [R[], R[]] = [[], []]
  for (const [message, group] of groupBy(all, ({ remark }) => remark.message)) {
    const labels = new Set(group.map(({ label }) => label))
    const remark = group[0]?.remark as R
    if (parts.every(({ label }) => labels.has(label))) common.push(remark)
    else own.push({ ...remark, message: `${[...labels].join(', ')}: ${message}` })
  }
  return [...common, ...own]
}
