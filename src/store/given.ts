// Validates the values that users pass to a matcher or to `headline`. They may have been saved by any release.

import type { Comparison } from '../result/comparison.ts'
import { METRIC_NAMES } from '../result/metrics/metrics.ts'
import { byKind, isComparison, listResults, type Subject } from '../result/subject.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { fail } from '../support/errors.ts'
import { asObject, isObject } from '../support/json.ts'
import { describeValue } from '../support/validate.ts'
import { refuseNewer } from './files/versioned.ts'
import { parseSubject, subjectFormat } from './results.ts'

const isResult = (value: unknown) =>
  isObject(value) &&
  isObject(value.stats) &&
  isObject(value.conditions) &&
  [value.samples, value.errors, value.warnings].every(Array.isArray)

function isSubject(value: unknown): value is Subject {
  const { verdict, head, results, rows, rankings } = asObject(value)
  if (Array.isArray(rankings)) return rankings.every(isSubject)
  const held = Array.isArray(rows) ? rows.map((row) => asObject(row).result) : results
  return isResult(value) || (verdict !== undefined && isResult(head)) || (Array.isArray(held) && held.every(isResult))
}

/** Upgrades each subject only once, so that all the checks on it are reported together. */
const upgraded = new WeakMap<Subject, Subject>()

/** Adds the missing fields to a result that an earlier release saved and the user read with `JSON.parse`. */
function upToDate(subject: Subject, name: string): Subject {
  const isCurrent = ({ stats, unfinished }: BenchmarkResult) =>
    unfinished && METRIC_NAMES.every((metric) => metric in stats)
  if (listResults(subject).every(isCurrent)) return subject
  const current = upgraded.get(subject) ?? parseSubject(subject, name)
  upgraded.set(subject, current)
  return current
}

function checkSubject(received: unknown, name: string, wanted: string): Subject {
  if (isObject(received) && typeof received.then === 'function') {
    // The promise may still reject, and an unhandled rejection would hide this message.
    Promise.resolve(received).catch(() => {})
    fail(`${name}: the subject is a promise, so an \`await\` is missing. Write: const result = await benchmark(…)`)
  }
  refuseNewer(subjectFormat, received, `${name}: the subject`)
  return isSubject(received)
    ? upToDate(received, `${name}: the subject`)
    : fail(`${name}: the subject must be ${wanted}, not ${describeValue(received)}.`)
}

export const asSubject = (received: unknown, name: string): Subject =>
  checkSubject(received, name, 'a result, a comparison or a sweep')

export const asResult = (received: unknown, name: string): BenchmarkResult =>
  byKind(checkSubject(received, name, 'the result of benchmark(), observe() or resultFrom()'), {
    result: (result) => result,
    comparison: () => fail(`${name}: the subject is a comparison. Pass one side of it, such as comparison.head.`),
    sweep: () => fail(`${name}: the subject is a sweep. Pass one of its results, such as sweep.results[0].`),
    ranking: () => fail(`${name}: the subject is a ranking. Pass one of its results, such as ranking.rows[0].result.`),
  })

export function asComparison(received: unknown, name: string): Comparison {
  const subject = checkSubject(received, name, 'the result of compare()')
  if (isComparison(subject)) return subject
  return fail(
    `${name}: the subject must be the result of compare(). To judge one result against earlier ones, use toMatchPerfBaseline.`,
  )
}
