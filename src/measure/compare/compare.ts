import { buildResult } from '../../result/build.ts'
import type { Comparison, MetricChange } from '../../result/comparison.ts'
import { byMetric } from '../../result/metrics.ts'
import { unknownSetup } from '../../result/setup.ts'
import { StepBook } from '../../result/step-book.ts'
import { buildComparison, type Results } from '../../verdict/comparison.ts'
import { DEFAULT_METRICS } from '../../verdict/rule.ts'
import { conduct } from '../conduct.ts'
import { functionLane } from '../drivers/function-lane.ts'
import { requestLane } from '../drivers/request.ts'
import type { Plan } from '../plan.ts'
import { Session } from '../session.ts'
import { Looks } from './looks.ts'
import { type CompareOptions, type CompareSettings, checkCompareOptions } from './options.ts'
import { planSides, type Sides } from './sides.ts'

/** These reload an Ollama model while it stays listed, and a quick reload could pass for a slow warm call. */
const RELOADING_OPTION = /^(contextLength|body\.options\.(num_(ctx|gpu|thread|batch)|use_mmap|main_gpu))$/

/**
 * Runs two variants now, in pairs of random order, until it can tell whether the head is worse than the base.
 * Drift hits both sides of a pair alike, so the verdict holds on a noisy machine.
 */
export const compare = <Input = undefined, Chunk = Buffer>(
  options: CompareOptions<Input, Chunk>,
): Promise<Comparison> => runComparison(options as CompareOptions, true)

/** Without `stopEarly` it takes every pair that its limits allow, which is how noise is measured. */
export function runComparison(options: CompareOptions, stopEarly: boolean): Promise<Comparison> {
  return Session.start(
    'compare',
    () => checkCompareOptions(options),
    async (session, settings) => {
      const sides = planSides(settings, session.scope)
      if (sides.snapshot && sides.snapshot.state !== 'raced') return unraced(settings, sides)

      const book = new StepBook()
      const lanes = (['base', 'head'] as const).map((label) => {
        const { plan, fn } = sides[label]
        const lane = fn
          ? functionLane(session, fn, plan, book, settings.maxPairs)
          : requestLane(session, plan, settings.maxPairs)
        return { ...lane, label }
      })
      const stop = new Looks(settings, stopEarly, session.recorder)
      return conduct(session, {
        stages: [{ lanes, switchReloads: sides.changed.some((option) => RELOADING_OPTION.test(option)) }],
        stop,
        summarise: (results) => buildComparison(settings, sides, results as Results, stop.wasLast),
      })
    },
  )
}

/** A request cannot be slower than itself, so nothing is measured, and every number is `null`. */
function unraced(settings: CompareSettings, sides: Sides): Comparison {
  const { provider, model } = sides.head.plan as Plan
  const empty = () =>
    buildResult({ ...unknownSetup(provider), model }, [], { name: settings.name, task: settings.task })
  const comparison = buildComparison(settings, sides, [empty(), empty()], true)
  const unchanged = (change: MetricChange): MetricChange => ({ ...change, verdict: 'unchanged' })
  const metrics = byMetric(settings.metrics ?? DEFAULT_METRICS, (metric) =>
    unchanged(comparison.metrics[metric] as MetricChange),
  )
  return { ...comparison, verdict: 'unchanged', metrics }
}
