import * as v from 'valibot'
import { runMeasurement, type Stage } from '../engine/run-measurement.ts'
import { Session } from '../engine/session.ts'
import { planLoad } from '../request/load.ts'
import { openWorkload } from '../request/open-workload.ts'
import { type BenchmarkOptions, benchmarkEntries } from '../request/options.ts'
import { makePlan } from '../request/plan.ts'
import { requestStage } from '../request/request-series.ts'
import { refuseShards } from '../request/shard-options.ts'
import { isLoadOption, type SweepResult } from '../result/sweep.ts'
import { onlyOptions, strict, text, validate } from '../support/validate.ts'
import type { Budget } from '../verdict/budgets/budget.ts'
import { readBudgets, summariseSweep } from '../verdict/budgets/sweep.ts'
import type { RowSource } from '../workload/row-source.ts'
import { readVary, showValue, type Vary, varySchema, withValue } from './vary.ts'

export interface SweepOptions extends Partial<Omit<BenchmarkOptions, 'shard' | 'startAt'>> {
  /**
   * The one option to vary, with its values, such as `{ contextLength: [2048, 8192] }`. Varying `inputTokens` sends
   * synthetic prompts of those lengths.
   */
  vary: Vary
  /**
   * A budget, or a list of budgets, to check each value against. When varying `concurrency` or `rate`, the result's
   * `highestLoad` is the highest value that meets it.
   */
  budget?: Budget | readonly Budget[]
}

const schema = strict({
  ...benchmarkEntries,
  model: v.optional(text),
  vary: varySchema,
  budget: v.optional(v.unknown()),
})

function check(options: SweepOptions) {
  const { vary, budget, ...checked } = validate(schema, options, 'sweep()')
  const { vary: _vary, budget: _budget, ...common } = options
  const { option, values } = readVary(vary, 'sweep()')
  refuseShards(checked, 'sweep()')
  const plans = values.map((value) => makePlan(withValue(common, option, value, 'sweep()'), 'sweep()'))
  const shown = plans.map((plan, i) => showValue(option, values[i], i, plan))
  return { ...checked, option, plans, shown, limits: budget === undefined ? null : readBudgets(budget, 'sweep()') }
}

/**
 * Runs a benchmark for each value of one option.
 *
 * @example
 * const { results } = await sweep({ model: 'qwen2.5:7b', prompt: 'Hi', vary: { contextLength: [2048, 8192] } })
 */
export function sweep(...args: [options: SweepOptions]): Promise<SweepResult> {
  return Session.start(
    'sweep',
    () => check(onlyOptions('sweep()', args)),
    async (session, { name, option, plans, shown, limits }) => {
      const common = isLoadOption(option) || option === 'inputTokens' ? {} : undefined
      const stages: Stage[] = []
      let material: RowSource | undefined
      for (const [i, plan] of plans.entries()) {
        // Reuse the workload between values, so that a dataset file is read only once.
        if (!material || !plan.workload || option === 'workload' || option === 'inputTokens')
          material = await openWorkload(plan)
        const load = planLoad(plan, material, 'sweep()', option === 'rate')
        const mayFail = i > 0 || isLoadOption(option)
        stages.push(requestStage(session, load, `${option} ${shown[i]}`, { common, mayFail }))
      }
      return runMeasurement(session, {
        stages,
        summarise: (results) => summariseSweep({ name, option, limits }, shown.slice(0, results.length), results),
      })
    },
  )
}
