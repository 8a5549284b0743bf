import * as v from 'valibot'
import { type Budget, limitsOf } from '../matchers/budget.ts'
import { meetsLimits } from '../matchers/judge.ts'
import { type BenchmarkResult, RESULT_VERSION } from '../result/types.ts'
import { sum } from '../stats/summary.ts'
import type { Track } from '../store/recording.ts'
import { fail } from '../support/errors.ts'
import { isObject } from '../support/json.ts'
import { quote, suggest } from '../support/text.ts'
import { matching, strict, text, validate } from '../support/validate.ts'
import { connectInTurn, endpointOf, replayPlan, runPlan } from './benchmark.ts'
import { type BenchmarkOptions, benchmarkEntries } from './options.ts'
import { type Plan, planOf } from './plan.ts'
import { Session } from './session.ts'

const VARIABLE = [
  'model',
  'provider',
  'url',
  'prompt',
  'messages',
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

export interface SweepResult {
  formatVersion: number
  name: string | null
  option: string
  /** The values. Prompts and bodies are numbered instead, so that no report holds their text. */
  values: (string | number | null)[]
  /** One for each value. */
  results: BenchmarkResult[]
  /** For each value; `null` without a budget. */
  withinBudget: boolean[] | null
  /** The highest `concurrency` or `rate` that meets the budget, as all lower ones do; `null` when none does. */
  highestLoad: number | null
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
  const plans = values.map((value) => planOf({ ...common, [option]: value }, 'sweep()'))
  return { ...common, option, plans, limits: budget === undefined ? null : limitsOf(budget, 'sweep(): budget') }
}

function shownValue(option: Variable, plan: Plan, index: number): string | number | null {
  if (option === 'url') return endpointOf(plan).display
  if (option === 'prompt' || option === 'messages' || option === 'system' || option === 'body') return `#${index + 1}`
  return plan[option] ?? null
}

export const isLoadOption = (option: string): boolean => option === 'concurrency' || option === 'rate'

/** Runs a benchmark for each value of one option. */
export function sweep(options: SweepOptions): Promise<SweepResult> {
  return Session.start(
    'sweep',
    () => check(options),
    async (session, { name, option, plans, limits }) => {
      const all = plans.map((plan, i) => shownValue(option, plan, i))
      const sweepOf = (results: BenchmarkResult[]): SweepResult => {
        const values = all.slice(0, results.length)
        const withinBudget = limits && results.map((result) => meetsLimits(result, limits))
        const lowestMiss = Math.min(...values.filter((_, i) => !withinBudget?.[i]).map(Number))
        const met = isLoadOption(option) ? values.map(Number).filter((load) => load < lowestMiss) : []
        const highestLoad = met.length > 0 ? Math.max(...met) : null
        return { formatVersion: RESULT_VERSION, name: name ?? null, option, values, results, withinBudget, highestLoad }
      }

      if (session.source === 'replay') {
        const { tracks } = session.recorded(plans.length)
        return sweepOf(plans.map((plan, i) => replayPlan(session, plan, tracks[i] as Track)))
      }
      // Every value is tried against its server first, so that a misspelt model cannot fail the sweep at its end.
      const models = []
      for (const plan of plans) models.push({ plan, model: await connectInTurn(session, plan, endpointOf(plan)) })

      const results: BenchmarkResult[] = []
      const tracks: Track[] = []
      const total = sum(plans.map(({ runs }) => runs))
      for (const [i, { plan, model }] of models.entries()) {
        const before = sum(results.map(({ conditions }) => conditions.runs))
        session.soFar = () => sweepOf([...results.slice(0, i), model.finish(true).result])
        await runPlan(session, plan, model, (done) => session.progress('measuring', before + done, total))
        const { result, track } = model.finish()
        results.push(result)
        tracks.push({ ...track, label: `${option} ${all[i]}` })
      }
      session.save({ tracks })
      return sweepOf(results)
    },
  )
}
