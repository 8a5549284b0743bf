import { functionLane } from '../app/function-series.ts'
import type { AppFunction } from '../app/invoke.ts'
import { makeObservePlan, type ObserveOptions, observeSchema } from '../app/plan.ts'
import { conductOne } from '../engine/conduct.ts'
import { Session } from '../engine/session.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { StepBook } from '../steps/step-book.ts'
import { fail } from '../support/errors.ts'
import { describeValue, validate } from '../support/validate.ts'

/** Calls `fn` `runs` times, and measures each whole run and every model call that it makes. */
export function observe<Input = undefined, Chunk = Buffer>(
  fn: (input: Input) => unknown,
  options: ObserveOptions<Input, Chunk> = {},
): Promise<BenchmarkResult> {
  const check = () => {
    if (typeof fn !== 'function')
      fail(`observe(): pass a function, as in observe(() => summarise(text)), not ${describeValue(fn)}.`)
    return makeObservePlan(validate(observeSchema, options, 'observe()'))
  }
  return Session.start('observe', check, (session, plan) => {
    const lane = functionLane(session, fn as AppFunction, plan, new StepBook())
    return conductOne(session, { lanes: [lane], streams: plan.concurrency })
  })
}
