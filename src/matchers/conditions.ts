import * as v from 'valibot'
import { isComparison, listResults } from '../result/subject.ts'
import type { BenchmarkResult } from '../result/types.ts'
import {
  NOTICE_CODES,
  type Notice,
  type NoticeCode,
  WARNING_CODES,
  type Warning,
  type WarningCode,
} from '../result/warnings/codes.ts'
import { asResult, asSubject } from '../store/given.ts'
import { plain } from '../support/text.ts'
import { choice, validate } from '../support/validate.ts'
import { type Finding, unusable } from '../verdict/budgets/finding.ts'
import { INTERRUPTED } from '../verdict/budgets/shortfall.ts'
import { define } from './define.ts'
import { agrees, describeExpected, type ExpectedConditions, listExpectations } from './expected-conditions.ts'

type Code = WarningCode | NoticeCode

const isEmpty = ({ samples, errors, runs }: BenchmarkResult) => samples.length + errors.length + runs.length === 0

export const conditionMatchers = {
  /** Each given condition equals its value, or matches a pattern or an asymmetric matcher. A digest may be a prefix. */
  toHaveConditions: define('toHaveConditions', asResult, (result, given: ExpectedConditions) => {
    const expectations = listExpectations(result.conditions, given)
    if (isEmpty(result)) return [unusable('the conditions cannot be judged: nothing was measured')]
    return expectations.map((expectation): Finding => {
      const { key, actual, expected } = expectation
      const [is, should] = [actual, expected].map(describeExpected)
      if (actual === null && expected !== null)
        return unusable(
          `${key} is not known, so it cannot be checked against ${should}`,
          'The server did not report it.',
        )
      return agrees(expectation)
        ? { state: 'pass', text: `${key} is ${is}` }
        : { state: 'fail', text: `${key} is ${is}, and must be ${should}` }
    })
  }),

  /** There is no warning at all, or none with one of the given codes. A notice counts only when its code is given. */
  toHaveNoWarnings: define('toHaveNoWarnings', asSubject, (subject, codes?: Code | readonly Code[]) => {
    const list = v.pipe(
      v.array(choice<readonly Code[]>([...WARNING_CODES, ...NOTICE_CODES])),
      v.minLength(1, 'is an empty list, which would check nothing.'),
    )
    const watched = validate(list, codes === undefined ? WARNING_CODES : [codes].flat(), 'toHaveNoWarnings')
    const results = listResults(subject)
    if (results.some(({ conditions }) => conditions.partial))
      return [unusable(`warnings cannot be judged: ${INTERRUPTED}`)]
    if (results.length === 0 || results.some(isEmpty))
      return [unusable('warnings cannot be judged: nothing was measured')]
    const silent = results.find(({ samples, errors }) => samples.length === 0 && errors.length > 0)
    if (silent) return [unusable('warnings cannot be judged: every call failed')]
    const holders = isComparison(subject) ? [subject] : results
    const found = (noun: string, remarks: (Warning | Notice)[]) =>
      remarks
        .filter(({ code }) => watched.includes(code))
        .map(
          ({ code, message }): Finding => ({ state: 'fail', text: `has the ${noun} ${code}`, detail: plain(message) }),
        )
    const failures = holders.flatMap(({ warnings, notices }) => [
      ...found('warning', warnings),
      ...found('notice', notices),
    ])
    if (failures.length > 0) return failures
    return [{ state: 'pass', text: codes === undefined ? 'no warnings' : `no warning of ${watched.join(', ')}` }]
  }),
}
