import * as v from 'valibot'
import { isSameModel } from '../protocol/model-name.ts'
import {
  NOTICE_CODES,
  type Notice,
  type NoticeCode,
  WARNING_CODES,
  type Warning,
  type WarningCode,
} from '../result/remarks.ts'
import { isComparison, listResults } from '../result/subject.ts'
import type { Conditions } from '../result/types.ts'
import { asResult, asSubject } from '../store/given.ts'
import { conditionsSchema } from '../store/result-schema.ts'
import { fail } from '../support/errors.ts'
import { asObject, canonical, isObject, withoutUndefined } from '../support/json.ts'
import { plain } from '../support/text.ts'
import { choice, strict, validate } from '../support/validate.ts'
import { type Finding, unusable } from '../verdict/finding.ts'
import { define } from './define.ts'

type ExpectedConditions = Partial<Omit<Conditions, 'timedBy'>> & { timedBy?: Partial<Conditions['timedBy']> }

type Code = WarningCode | NoticeCode

const bareDigest = (digest: string) => digest.toLowerCase().replace(/^sha256[:-]/, '')

function agrees(key: string, actual: unknown, expected: unknown): boolean {
  if (isObject(expected) && typeof expected.asymmetricMatch === 'function')
    return Boolean(expected.asymmetricMatch(actual))
  if (isObject(expected)) return Object.entries(expected).every(([inner, value]) => asObject(actual)[inner] === value)
  if (typeof actual === 'string' && typeof expected === 'string') {
    if (key === 'digest') return bareDigest(expected) !== '' && bareDigest(actual).startsWith(bareDigest(expected))
    if (key === 'model') return isSameModel(actual, expected)
  }
  return canonical(actual) === canonical(expected)
}

const knownKeys = () => strict(v.entriesFromList(Object.keys(conditionsSchema.entries), v.optional(v.unknown())))

export const conditionMatchers = {
  /** Each given condition is as stated. A digest may be a prefix. */
  toHaveConditions: define('toHaveConditions', asResult, ({ conditions }, expected: ExpectedConditions) => {
    const wanted = Object.entries(withoutUndefined(validate(knownKeys(), expected, 'toHaveConditions')))
    if (wanted.length === 0) fail("toHaveConditions: name at least one condition, as in { quantization: 'Q4_K_M' }.")
    return wanted.map(([key, value]): Finding => {
      const actual = conditions[key as keyof Conditions]
      const [is, should] = [actual, value].map((some) => plain(JSON.stringify(some)))
      if (actual === null && value !== null)
        return unusable(
          `${key} is not known, so it cannot be checked against ${should}`,
          'The server did not report it.',
        )
      return agrees(key, actual, value)
        ? { state: 'pass', text: `${key} is ${is}` }
        : { state: 'fail', text: `${key} is ${is}, and must be ${should}` }
    })
  }),

  /** No warning at all, or none with one of these codes. A notice counts only when its code is given. */
  toHaveNoWarnings: define('toHaveNoWarnings', asSubject, (subject, codes?: Code | readonly Code[]) => {
    const list = v.pipe(
      v.array(choice<readonly Code[]>([...WARNING_CODES, ...NOTICE_CODES])),
      v.minLength(1, 'is an empty list, which would check nothing.'),
    )
    const watched = validate(list, codes === undefined ? WARNING_CODES : [codes].flat(), 'toHaveNoWarnings')
    const silent = listResults(subject).find(({ samples, errors }) => samples.length === 0 && errors.length > 0)
    if (silent) return [unusable('warnings cannot be judged: every call failed')]
    const holders = isComparison(subject) ? [subject] : listResults(subject)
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
