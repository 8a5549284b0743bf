import type { Comparison } from '../compare/types.ts'
import { isComparison, isSweep, type Subject } from '../report/entry.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { currentScope } from '../runner/bridge.ts'
import { subjectFormat } from '../store/results.ts'
import { refuseNewer } from '../store/versioned.ts'
import { fail } from '../support/errors.ts'
import { isObject } from '../support/json.ts'
import { describeValue } from '../support/validate.ts'
import type { Finding } from './judge.ts'
import { failureMessage } from './message.ts'

/** The part of a matcher's `this` that Vitest, Jest and standalone expect all give. */
export interface MatcherContext {
  isNot?: boolean
}

export interface MatcherOutcome {
  pass: boolean
  message(): string
}

function subjectOf(received: unknown, name: string, wanted: string): Subject {
  if (isObject(received) && typeof received.then === 'function') {
    // The forgotten measurement may still fail, which would bury this message under an unhandled rejection.
    Promise.resolve(received).catch(() => {})
    fail(`${name}: the subject is a promise, so an \`await\` is missing. Write: const result = await benchmark(…)`)
  }
  refuseNewer(subjectFormat, received, `${name}: the subject`)
  const isResult = (value: unknown) =>
    isObject(value) &&
    isObject(value.stats) &&
    isObject(value.conditions) &&
    [value.samples, value.errors, value.warnings].every(Array.isArray)
  const known =
    isObject(received) &&
    (isResult(received) ||
      ('verdict' in received && isResult(received.head)) ||
      (Array.isArray(received.results) && received.results.every(isResult)))
  return known
    ? (received as unknown as Subject)
    : fail(`${name}: the subject must be ${wanted}, not ${describeValue(received)}.`)
}

export const asSubject = (received: unknown, name: string): Subject =>
  subjectOf(received, name, 'a result, a comparison or a sweep')

export function asResult(received: unknown, name: string): BenchmarkResult {
  const subject = subjectOf(received, name, 'the result of benchmark(), observe() or resultFrom()')
  if (isComparison(subject))
    return fail(`${name}: the subject is a comparison. Pass one side of it, such as comparison.head.`)
  return isSweep(subject)
    ? fail(`${name}: the subject is a sweep. Pass one of its results, such as sweep.results[0].`)
    : subject
}

export function asComparison(received: unknown, name: string): Comparison {
  const subject = subjectOf(received, name, 'the result of compare()')
  return isComparison(subject)
    ? subject
    : fail(
        `${name}: the subject must be the result of compare(). To judge one result against earlier ones, use toMatchPerfBaseline.`,
      )
}

/** Reports the findings under the test, and gives the runner its verdict. With nothing to judge it throws, so `.not` cannot pass. */
export function conclude(
  { isNot = false }: MatcherContext,
  name: string,
  subject: Subject,
  findings: Finding[],
): MatcherOutcome {
  const pass = findings.every(({ state }) => state !== 'fail')
  const judged = !findings.some(({ unusable }) => unusable)
  const checks = findings.map(({ unusable, detail, metric, ...check }) => check)
  const negated = {
    state: pass ? ('fail' as const) : ('pass' as const),
    text: `not.${name}: ${(findings.find(({ state }) => state === 'fail') ?? findings[0])?.text}`,
  }
  currentScope()?.report(subject, isNot && judged ? [negated] : checks)

  const message = () => failureMessage(`${isNot ? 'not.' : ''}${name}`, subject, findings, isNot && judged)
  return judged ? { pass, message } : fail(message())
}

/** A matcher: guard the subject, find, conclude. */
export const define = <S extends Subject, A extends unknown[]>(
  name: string,
  guard: (received: unknown, name: string) => S,
  find: (subject: S, ...args: A) => Finding[],
) =>
  function (this: MatcherContext, received: unknown, ...args: A): MatcherOutcome {
    const subject = guard(received, name)
    return conclude(this, name, subject, find(subject, ...args))
  }
