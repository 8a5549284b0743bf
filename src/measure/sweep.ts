import * as v from 'valibot'
import { isLoadOption, type SweepResult } from '../result/sweep.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../result/types.ts'
import { fail } from '../support/errors.ts'
import { isObject } from '../support/json.ts'
import { quote, suggest } from '../support/text.ts'
import { matching, onlyOptions, strict, text, validate } from '../support/validate.ts'
import { type Budget, readBudget } from '../verdict/budget.ts'
import { meetsLimits } from '../verdict/judge.ts'
import { conduct } from './conduct.ts'
import { requestStage } from './drivers/request.ts'
import { type BenchmarkOptions, benchmarkEntries } from './options.ts'
import { makePlan, type Plan, planEndpoint } from './plan.ts'
import { Session } from './session.ts'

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
] as const

type Variable = (typeof VARIABLE)[number]

export interface SweepOptions extends Partial<BenchmarkOptions> {
  /** Exactly one option, with its values. */
  vary: { [K in Variable]?: readonly Exclude<BenchmarkOptions[K], undefined>[] }
  /** Each value is checked against it. Over `concurrency` or `rate`, that gives `highestLoad`. */
  budget?: Budget
}

const schema = strict({
  ...benchmarkEntries,
  model: v.optional(text),
  vary: matching<Record<string, unknown>>('an object such as { contextLength: [2048, 8192] }', isObject),
  budget: v.optional(v.unknown()),
})

function check(options: SweepOptions) {
  const { vary, budget, ...common } = validate(schema, options, 'sweep()')
  const [first, ...others] = Object.entries(vary)
  if (!first || others.length > 0)
    return fail('sweep(): "vary" takes exactly one option, so that each difference has one cause.')
  const [name, values] = first
  const option =
    VARIABLE.find((known) => known === name) ?? fail(`sweep(): cannot vary ${quote(name)}. ${suggest(name, VARIABLE)}`)
  if (!Array.isArray(values) || values.length === 0)
    return fail(`sweep(): "vary.${option}" must be a non-empty list of values.`)
  const plans = values.map((value) => makePlan({ ...common, [option]: value }, 'sweep()'))
  return { ...common, option, plans, limits: budget === undefined ? null : readBudget(budget, 'sweep(): budget') }
}

function shownValue(option: Variable, plan: Plan, index: number): string | number | null {
  if (option === 'url') return planEndpoint(plan).display
  if (option === 'prompt' || option === 'messages' || option === 'input' || option === 'system' || option === 'body')
    return `#${index + 1}`
  return plan[option] ?? null
}

type SweepPlan = ReturnType<typeof check>

function summariseSweep({ name, option, plans, limits }: SweepPlan, results: BenchmarkResult[]): SweepResult {
  const values = plans.slice(0, results.length).map((plan, i) => shownValue(option, plan, i))
  const withinBudget = limits && results.map((result) => meetsLimits(result, limits))
  const lowestMiss = Math.min(...values.filter((_, i) => !withinBudget?.[i]).map(Number))
  const met = isLoadOption(option) ? values.map(Number).filter((load) => load < lowestMiss) : []
  const highestLoad = met.length > 0 ? Math.max(...met) : null
  return { formatVersion: RESULT_VERSION, name: name ?? null, option, values, results, withinBudget, highestLoad }
}

/** Runs a benchmark for each value of one option. */
export function sweep(...args: [options: SweepOptions]): Promise<SweepResult> {
  return Session.start(
    'sweep',
    () => check(onlyOptions('sweep()', args)),
    (session, swept) => {
      const { option, plans } = swept
      const stages = plans.map((plan, i) => requestStage(session, plan, `${option} ${shownValue(option, plan, i)}`))
      return conduct(session, { stages, summarise: (results) => summariseSweep(swept, results) })
    },
  )
}
