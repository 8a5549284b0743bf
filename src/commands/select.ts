import * as v from 'valibot'
import { CALL_KINDS } from '../protocol/dialect.ts'
import { type Selection, selectCalls } from '../result/build/select.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { asResult } from '../store/given.ts'
import { fail } from '../support/errors.ts'
import { withoutUndefined } from '../support/json.ts'
import { choice, flag, strict, text, validate, wholeNumber } from '../support/validate.ts'

const schema = v.partial(
  strict({ model: text, step: text, kind: choice(CALL_KINDS), streamed: flag, tag: text, turn: wholeNumber(1) }),
)

/**
 * Narrows a result to some of its calls, so that a matcher judges only those. Throws if no call matches.
 *
 * @example expect(select(result, { step: 'answer' })).toHaveP95TtftBelow('400ms')
 */
export function select(result: BenchmarkResult, selection: Selection): BenchmarkResult {
  const whole = asResult(result, 'select()')
  const given = withoutUndefined(validate(schema, selection, 'select()'))
  if (Object.keys(given).length === 0) fail("select(): say which calls, as in select(result, { step: 'answer' }).")
  return selectCalls(whole, given)
}
