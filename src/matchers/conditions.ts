import * as v from 'valibot'
import { isSameModel } from '../protocol/model-name.ts'
import { isComparison, listResults } from '../result/subject.ts'
import { type Conditions, WARNING_CODES, type WarningCode } from '../result/types.ts'
import { asResult, asSubject } from '../store/given.ts'
import { conditionsSchema } from '../store/results.ts'
import { fail } from '../support/errors.ts'
import { asObject, canonical, isObject, withoutUndefined } from '../support/json.ts'
import { plain } from '../support/text.ts'
import { choice, strict, validate } from '../support/validate.ts'
import { type Finding, unusable } from '../verdict/judge.ts'
import { define } from './define.ts'

type ExpectedConditions = Partial<Omit<Conditions, 'timedBy'>> & { timedBy?: Partial<Conditions['timedBy']> }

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

  /** No warning at all, or none with one of these codes. */
  toHaveNoWarnings: define('toHaveNoWarnings', asSubject, (subject, codes?: WarningCode | readonly WarningCode[]) => {
    const list = v.pipe(v.array(choice(WARNING_CODES)), v.minLength(1, 'is an empty list, which would check nothing.'))
    const watched = validate(list, codes === undefined ? WARNING_CODES : [codes].flat(), 'toHaveNoWarnings')
    const silent = listResults(subject).find(({ samples, errors }) => samples.length === 0 && errors.length > 0)
    if (silent) return [unusable('warnings cannot be judged: every call failed')]
    const all = isComparison(subject) ? subject.warnings : listResults(subject).flatMap(({ warnings }) => warnings)
    const found = all.filter(({ code }) => watched.includes(code))
    if (found.length === 0)
      return [{ state: 'pass', text: codes === undefined ? 'no warnings' : `no warning of ${watched.join(', ')}` }]
    return found.map(
      ({ code, message }): Finding => ({ state: 'fail', text: `has the warning ${code}`, detail: plain(message) }),
    )
  }),
}
