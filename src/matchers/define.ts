import type { Subject } from '../result/subject.ts'
import { fail } from '../support/errors.ts'
import { refuseExtra } from '../support/validate.ts'
import { isBaseProcess } from '../test-scope/base-role.ts'
import { currentScope } from '../test-scope/bridge.ts'
import type { Finding } from '../verdict/budgets/finding.ts'
import { failureMessage } from './message.ts'

/** The part of a matcher's `this` that Vitest, Jest and standalone `expect` all provide. */
export interface MatcherContext {
  isNot?: boolean
}

export interface MatcherOutcome {
  pass: boolean
  message(): string
}

/** The matchers that never read a time. Reports use this to leave out timings that nothing judges. */
const UNTIMED: Record<string, Finding['untimed']> = {
  toMatchCallSnapshot: 'call-snapshot',
  toHaveConditions: 'other',
}

/** Reports the findings and returns the verdict. Throws if data was missing, so that `.not` cannot pass. */
export function conclude(
  { isNot = false }: MatcherContext,
  name: string,
  subject: Subject,
  findings: Finding[],
): MatcherOutcome {
  const pass = findings.every(({ state }) => state !== 'fail')
  const judged = !findings.some(({ unusable }) => unusable)
  const untimed = name === 'toHaveNoWarnings' && pass ? 'other' : UNTIMED[name]
  const checks = findings.map(({ unusable, detail, metric, ...check }) => ({ ...(untimed && { untimed }), ...check }))
  const negated = {
    state: pass ? ('fail' as const) : ('pass' as const),
    text: `not.${name}: ${(findings.find(({ state }) => state === 'fail') ?? findings[0])?.text}`,
  }
  currentScope()?.report(subject, isNot && judged ? [negated] : checks)

  const message = () => failureMessage(`${isNot ? 'not.' : ''}${name}`, subject, findings, isNot && judged)
  return judged ? { pass, message } : fail(message())
}

/** Passes without judging. A failure in the base revision's process would stop the test before `compare()`. */
export const waive = ({ isNot }: MatcherContext): MatcherOutcome => ({ pass: !isNot, message: () => '' })

/** Defines a synchronous matcher from a check of its subject and a function that returns its findings. */
export const define = <S extends Subject, A extends unknown[]>(
  name: string,
  guard: (received: unknown, name: string) => S,
  find: (subject: S, ...args: A) => Finding[],
) =>
  function (this: MatcherContext, received: unknown, ...args: A): MatcherOutcome {
    if (isBaseProcess()) return waive(this)
    const subject = guard(received, name)
    refuseExtra(name, find.length - 1, args)
    return conclude(this, name, subject, find(subject, ...args))
  }
