import * as v from 'valibot'
import { DEFAULTS } from '../engine/options.ts'
import { runMeasurement, type Stage } from '../engine/run-measurement.ts'
import { Session } from '../engine/session.ts'
import { planLoad } from '../request/load.ts'
import { openWorkload } from '../request/open-workload.ts'
import { type BenchmarkOptions, benchmarkEntries } from '../request/options.ts'
import { makePlan, type Plan, planEndpoint } from '../request/plan.ts'
import { requestStage } from '../request/request-series.ts'
import { refuseShards } from '../request/shard-options.ts'
import { synthetic } from '../request/workloads.ts'
import { isLoadOption, type SweepResult } from '../result/sweep.ts'
import { fail } from '../support/errors.ts'
import { asObject, isObject, type JsonObject } from '../support/json.ts'
import { quote, suggest } from '../support/text.ts'
import { matching, onlyOptions, strict, text, validate, wholeNumber } from '../support/validate.ts'
import type { Budget } from '../verdict/budgets/budget.ts'
import { readBudgets, summariseSweep } from '../verdict/budgets/sweep.ts'
import type { RowSource } from '../workload/row-source.ts'
import type { Length } from '../workload/synthetic.ts'

const VARIABLE = [
  'model',
  'provider',
  'url',
  'prompt',
  'messages',
  'input',
  'system',
  'mode',
  'maxTokens',
  'contextLength',
  'temperature',
  'seed',
  'body',
  'promptCache',
  'concurrency',
  'rate',
  'workload',
  'inputTokens',
] as const

type Variable = (typeof VARIABLE)[number]

type Varied = BenchmarkOptions & { inputTokens: number }

export interface SweepOptions extends Partial<Omit<BenchmarkOptions, 'shard' | 'startAt'>> {
  /**
   * The one option to vary, with its values, such as `{ contextLength: [2048, 8192] }`. Varying `inputTokens` sends
   * synthetic prompts of those lengths.
   */
  vary: { [K in Variable]?: readonly Exclude<Varied[K], undefined>[] }
  /**
   * A budget, or a list of budgets, to check each value against. When varying `concurrency` or `rate`, the result's
   * `highestLoad` is the highest value that meets it.
   */
  budget?: Budget | readonly Budget[]
}

const schema = strict({
  ...benchmarkEntries,
  model: v.optional(text),
  vary: matching<Record<string, unknown>>('an object such as { contextLength: [2048, 8192] }', isObject),
  budget: v.optional(v.unknown()),
})

/** The benchmark options for one value. `inputTokens` is not a benchmark option, so it becomes a synthetic workload. */
function withValue(common: JsonObject, option: Variable, value: unknown): JsonObject {
  if (option !== 'inputTokens') return { ...common, [option]: value }
  const { kind = 'synthetic', ...others } = asObject(common.workload)
  if (kind !== 'synthetic' || Array.isArray(common.workload) || common.prompt || common.messages)
    fail('sweep(): "vary.inputTokens" makes up its own prompts. Give no prompt, and no workload but synthetic().')
  const length = (others.outputTokens ?? common.maxTokens ?? DEFAULTS.maxTokens) as Length
  const outputTokens = common.endpoint === 'embeddings' ? undefined : length
  const inputTokens = validate(wholeNumber(1), value, 'sweep(): a value of "vary.inputTokens"')
  return { ...common, workload: synthetic({ ...others, inputTokens, outputTokens }) }
}

function check(options: SweepOptions) {
  const { vary, budget, ...checked } = validate(schema, options, 'sweep()')
  const { vary: _vary, budget: _budget, ...common } = options
  const [first, ...others] = Object.entries(vary)
  if (!first || others.length > 0)
    return fail('sweep(): "vary" takes exactly one option, so that each difference has one cause.')
  const [name, values] = first
  const option =
    VARIABLE.find((known) => known === name) ?? fail(`sweep(): cannot vary ${quote(name)}. ${suggest(name, VARIABLE)}`)
  if (!Array.isArray(values) || values.length === 0)
    return fail(`sweep(): "vary.${option}" must be a non-empty list of values.`)
  refuseShards(checked, 'sweep()')
  const plans = values.map((value) => makePlan(withValue(common, option, value), 'sweep()'))
  const shown = plans.map((plan, i) => showValue(option, plan, i) ?? values[i] ?? null)
  return { ...checked, option, plans, shown, limits: budget === undefined ? null : readBudgets(budget, 'sweep()') }
}

function showValue(option: Variable, plan: Plan, index: number): string | number | null | undefined {
  if (option === 'url') return planEndpoint(plan).display
  if (option === 'inputTokens') return undefined
  const value = plan[option]
  return option === 'prompt' || option === 'input' || option === 'system' || (value && typeof value === 'object')
    ? `#${index + 1}`
    : (value as string | number | null | undefined)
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
