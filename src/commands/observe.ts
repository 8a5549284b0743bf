import { functionSeries } from '../app/function-series.ts'
import type { AppFunction } from '../app/invoke.ts'
import { makeObservePlan, type ObserveOptions, observeSchema } from '../app/plan.ts'
import { runSingleStage } from '../engine/run-measurement.ts'
import { Session } from '../engine/session.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { StepBook } from '../steps/step-book.ts'
import { fail } from '../support/errors.ts'
import { describeValue, validate } from '../support/validate.ts'

/**
 * Runs your app's function several times, and measures each run and every model call that it makes.
 *
 * @example
 * const result = await observe((question) => ask(question), { inputs: ['Where is my order?'], runs: 5 })
 * expect(result).toMeetBudget({ runMs: { median: { max: '2s' } } })
 */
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
    const lane = functionSeries(session, fn as AppFunction, plan, new StepBook())
    return runSingleStage(session, { series: [lane], streams: plan.concurrency })
  })
}
