import type { Check } from '../../result/entry.ts'
import { trimmed } from '../../result/format.ts'
import type { MetricName } from '../../result/metrics/metrics.ts'
import { type Bound, isWithin } from './budget.ts'

/** One line of a matcher's verdict. */
export interface Finding extends Check {
  /** There is nothing to judge, so the matcher fails with or without `.not`. */
  unusable?: boolean
  /** What a failure message adds to the line. */
  detail?: string
  metric?: MetricName
}

/** How a user accepts a change to a stored file. */
export const ACCEPT = 'with -u or INFERENCE_BUDGET_UPDATE=1'

export const unusable = (text: string, detail?: string, metric?: MetricName): Finding => ({
  state: 'fail',
  unusable: true,
  text,
  detail,
  metric,
})

const RELATIONS = {
  min: { strict: ['>', 'above'], inclusive: ['≥', 'at least'] },
  max: { strict: ['<', 'below'], inclusive: ['≤', 'at most'] },
}

/** Judges a value against its limit, and prints enough digits to tell them apart. */
export function against(
  label: string,
  value: number,
  bound: Bound,
  format: (value: number, extra: number) => string,
  note = '',
): Finding {
  let extra = 0
  while (extra < 8 && value !== bound.value && format(value, extra) === format(bound.value, extra)) extra++
  const [shown, limit] = [format(value, extra), trimmed(format(bound.value, 6))]
  const [sign, words] = RELATIONS[bound.side][bound.strict ? 'strict' : 'inclusive']
  return isWithin(value, bound)
    ? { state: 'pass', text: `${label} ${shown} ${sign} ${limit}${note}` }
    : { state: 'fail', text: `${label} is ${shown}${note}, and must be ${words} ${limit}` }
}
