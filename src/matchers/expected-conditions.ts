import { types } from 'node:util'
import * as v from 'valibot'
import { isSameModel } from '../protocol/model-name.ts'
import type { Conditions } from '../result/types.ts'
import { conditionsSchema } from '../store/result-schema.ts'
import { fail } from '../support/errors.ts'
import { asList, isObject } from '../support/json.ts'
import { plain, quote } from '../support/text.ts'
import { refuseUndefined, strict, validate } from '../support/validate.ts'

interface AsymmetricMatcher {
  asymmetricMatch(actual: unknown): boolean
}

type Expected<T> = T | RegExp | AsymmetricMatcher

type SimpleConditions = Omit<Conditions, 'timedBy' | 'adjusted'>

export type ExpectedConditions = { [K in keyof SimpleConditions]?: Expected<SimpleConditions[K]> } & {
  adjusted?: readonly Expected<string>[] | AsymmetricMatcher
  timedBy?: { [K in keyof Conditions['timedBy']]?: Expected<Conditions['timedBy'][K]> } | AsymmetricMatcher
}

/** One condition, and what it must be. */
interface Expectation {
  key: string
  actual: unknown
  expected: unknown
}

const NAME = 'toHaveConditions'

const isAsymmetric = (value: unknown): value is AsymmetricMatcher =>
  isObject(value) && typeof value.asymmetricMatch === 'function'

const anyOf = (keys: string[]) => strict(v.entriesFromList(keys, v.optional(v.unknown())))

function refuseUncheckable({ key, actual, expected }: Expectation): void {
  const isValue = (some: unknown) => some === null || ['string', 'number', 'boolean'].includes(typeof some)
  const isCheckable = (some: unknown) => isValue(some) || types.isRegExp(some) || isAsymmetric(some)
  const fits = Array.isArray(expected) ? expected.every(isCheckable) : isCheckable(expected)
  if (fits && !(types.isRegExp(expected) && !isValue(actual))) return
  fail(
    `${NAME}: ${quote(key)} cannot be checked against that. Give a value, a pattern for a single value, or an asymmetric matcher.`,
  )
}

export function listExpectations(conditions: Conditions, given: ExpectedConditions): Expectation[] {
  const wanted = Object.entries(validate(anyOf(Object.keys(conditionsSchema.entries)), given, NAME))
  refuseUndefined(given, NAME)
  if (wanted.length === 0) fail(`${NAME}: name at least one condition, as in { quantization: 'Q4_K_M' }.`)
  const expectations = wanted.flatMap(([key, expected]): Expectation | Expectation[] => {
    const hasParts =
      key === 'timedBy' && isObject(expected) && !isAsymmetric(expected) && Object.keys(expected).length > 0
    if (!hasParts) return { key, actual: conditions[key as keyof Conditions], expected }
    return Object.entries(validate(anyOf(Object.keys(conditions.timedBy)), expected, `${NAME}: timedBy`)).map(
      ([part, inner]) => ({
        key: `timedBy.${part}`,
        actual: conditions.timedBy[part as keyof Conditions['timedBy']],
        expected: inner,
      }),
    )
  })
  expectations.forEach(refuseUncheckable)
  return expectations
}

const bareDigest = (digest: string) => digest.toLowerCase().replace(/^sha256[:-]/, '')

export function agrees({ key, actual, expected }: Expectation): boolean {
  if (isAsymmetric(expected)) return Boolean(expected.asymmetricMatch(actual))
  if (types.isRegExp(expected)) return String(actual).search(expected) >= 0
  if (Array.isArray(expected)) {
    const items = asList(actual)
    const isAlike = Array.isArray(actual) && items.length === expected.length
    return isAlike && expected.every((item, i) => agrees({ key, actual: items[i], expected: item }))
  }
  if (typeof actual === 'string' && typeof expected === 'string') {
    if (key === 'digest') return bareDigest(expected) !== '' && bareDigest(actual).startsWith(bareDigest(expected))
    if (key === 'model') return isSameModel(actual, expected)
  }
  return actual === expected
}

export function describeExpected(expected: unknown): string {
  if (Array.isArray(expected)) return `[${expected.map(describeExpected).join(', ')}]`
  if (isAsymmetric(expected))
    return plain(`${String(expected)}${'sample' in expected ? ` ${describeExpected(expected.sample)}` : ''}`)
  return plain(types.isRegExp(expected) ? String(expected) : (JSON.stringify(expected) ?? ''))
}
