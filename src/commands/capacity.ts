import * as v from 'valibot'
import { streams } from '../engine/options.ts'
import { runMeasurement, type Stage } from '../engine/run-measurement.ts'
import { Session } from '../engine/session.ts'
import { planLoad } from '../request/load.ts'
import { openWorkload } from '../request/open-workload.ts'
import { type BenchmarkOptions, benchmarkEntries } from '../request/options.ts'
import { makePlan } from '../request/plan.ts'
import { requestStage } from '../request/request-series.ts'
import { refuseShards } from '../request/shard-options.ts'
import type { SweepResult } from '../result/sweep.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { fail } from '../support/errors.ts'
import { onlyOptions, positive, strict, validate } from '../support/validate.ts'
import type { Budget } from '../verdict/budgets/budget.ts'
import { chooseLoad, type TriedLoad } from '../verdict/budgets/search.ts'
import { isStepMet, readBudgets, summariseSweep } from '../verdict/budgets/sweep.ts'

type LoadRange = readonly [lowest: number, highest: number]

export interface CapacityOptions extends Omit<BenchmarkOptions, 'rate' | 'concurrency' | 'shard' | 'startAt'> {
  /** The lowest and highest arrival rate to try, in calls per second. Give either this or `concurrency`. */
  rate?: LoadRange
  /** The lowest and highest number of parallel streams to try. Give either this or `rate`. */
  concurrency?: LoadRange
  /** The budget that a load must meet. Given a list, it must meet all of them. */
  budget: Budget | readonly Budget[]
}

/** The default number of calls at each concurrency: this many per stream, with a minimum in total. */
const CALLS = { each: 4, least: 20 }

const range = (end: v.GenericSchema<number>) =>
  v.optional(
    v.pipe(
      v.strictTuple([end, end], 'must be a range such as [1, 64]'),
      v.check(([lowest, highest]) => lowest < highest, 'must have its lower end first.'),
    ),
  )

const schema = strict({ ...benchmarkEntries, rate: range(positive), concurrency: range(streams), budget: v.unknown() })

function check(options: CapacityOptions) {
  const { rate, concurrency, budget, ...checked } = validate(schema, options, 'capacity()')
  const { budget: _budget, ...common } = options
  const span = (!rate || !concurrency) && (rate ?? concurrency)
  if (!span) return fail('capacity(): give one range to search, as in rate: [1, 64] or concurrency: [1, 32].')
  refuseShards(checked, 'capacity()')
  const option = rate ? 'rate' : 'concurrency'
  const isSized = rate || checked.runs || checked.durationMs
  const planAt = (load: number) =>
    makePlan(
      { ...common, [option]: load, ...(!isSized && { runs: Math.max(CALLS.least, CALLS.each * load) }) },
      'capacity()',
    )
  return {
    ...checked,
    option,
    span,
    planAt,
    highest: planAt(span[1]),
    limits: readBudgets(budget, 'capacity()'),
  } as const
}

/**
 * Searches a range for the highest `rate` or `concurrency` that meets a budget. The result lists every load tried.
 *
 * @example
 * const budget = { ttftMs: { p95: { max: '1s' } } }
 * const { highestLoad } = await capacity({ model: 'qwen2.5:7b', prompt: 'Explain recursion.', rate: [1, 64], budget })
 */
export function capacity(...args: [options: CapacityOptions]): Promise<SweepResult> {
  return Session.start(
    'capacity',
    () => check(onlyOptions('capacity()', args)),
    async (session, { name, option, span, planAt, highest, limits }) => {
      const material = await openWorkload(highest)
      // Validate the highest load now, so that a bad option fails before minutes of measuring.
      planLoad(highest, material, 'capacity()', true)
      const step = { common: {}, mayFail: true }
      const readLoad = ({ conditions }: BenchmarkResult) => conditions[option] ?? 0
      const judge = (result: BenchmarkResult): TriedLoad => ({
        load: readLoad(result),
        met: isStepMet(option, result, limits),
        served: result.warnings.some(({ code }) => code === 'saturated') ? (result.totals.callsPerSec ?? 0) : undefined,
      })
      const more = (results: BenchmarkResult[]): Stage | undefined => {
        const load = chooseLoad(span, results.map(judge), option === 'concurrency')
        if (load === undefined) return undefined
        return requestStage(session, planLoad(planAt(load), material, 'capacity()', true), `${option} ${load}`, step)
      }
      return runMeasurement(session, {
        stages: [more([]) ?? []].flat(),
        more,
        summarise(results) {
          const inOrder = results.toSorted((a, b) => readLoad(a) - readLoad(b))
          return summariseSweep({ name, option, limits }, inOrder.map(readLoad), inOrder)
        },
      })
    },
  )
}
