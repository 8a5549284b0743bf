import type { BenchmarkResult } from '../result/types.ts'
import { fail } from '../support/errors.ts'
import { describeValue, validate } from '../support/validate.ts'
import { conductOne } from './conduct.ts'
import { functionLane } from './drivers/function.ts'
import { makeObservePlan, type ObserveOptions, observeSchema } from './observe-plan.ts'
import { Session } from './session.ts'

/** Calls `fn` `runs` times, and makes a sample of every model call that it sends through `fetch`. */
export function observe(fn: () => unknown, options: ObserveOptions = {}): Promise<BenchmarkResult> {
  const check = () => {
    if (typeof fn !== 'function')
      fail(`observe(): pass a function, as in observe(() => summarise(text)), not ${describeValue(fn)}.`)
    return makeObservePlan(validate(observeSchema, options, 'observe()'))
  }
  return Session.start('observe', check, (session, plan) =>
    conductOne(session, { lanes: [functionLane(session, fn, plan)] }),
  )
}
