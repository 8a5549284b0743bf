import { functionLane } from '../../app/function-series.ts'
import { conduct, type Stage } from '../../engine/conduct.ts'
import type { LanePlan } from '../../engine/lane.ts'
import type { Session } from '../../engine/session.ts'
import { pairedLane } from '../../request/request-lane.ts'
import { buildResult } from '../../result/build/build.ts'
import type { Comparison, MetricChange } from '../../result/comparison.ts'
import { byMetric } from '../../result/metrics/metrics.ts'
import { unknownSetup } from '../../result/setup.ts'
import type { SidePlan } from '../../revision/serve.ts'
import type { StepBook } from '../../steps/step-book.ts'
import { buildComparison, type Contrast, type Results } from '../../verdict/comparisons/comparison.ts'
import { DEFAULT_METRICS } from '../../verdict/comparisons/rule.ts'
import { Looks } from './looks.ts'
import type { CompareSettings } from './options.ts'

/**
 * Changing one of these makes Ollama reload the model while still listing it as loaded. A quick reload could then be
 * mistaken for a slow warm call.
 */
const RELOADING_OPTION = /^(contextLength|body\.options\.(num_(ctx|gpu|thread|batch)|use_mmap|main_gpu))$/

export const sideLane = async (
  session: Session,
  { plan, fn }: SidePlan,
  book: StepBook,
  pairs: number,
): Promise<LanePlan> => (fn ? functionLane(session, fn, plan, book, pairs) : pairedLane(session, plan, pairs))

interface Pairing extends Contrast, Pick<Stage, 'switchEvicts'> {
  base: LanePlan
  head: LanePlan
  /** Stop as soon as an interim analysis gives a verdict. */
  stopEarly: boolean
}

export function takePairs(session: Session, settings: CompareSettings, pairing: Pairing): Promise<Comparison> {
  const { base, head, changed, stopEarly, switchEvicts } = pairing
  const lanes = [
    { ...base, label: 'base' },
    { ...head, label: 'head' },
  ]
  const stop = new Looks(settings, stopEarly, session.recorder)
  return conduct(session, {
    stages: [{ lanes, switchEvicts, switchReloads: changed.some((option) => RELOADING_OPTION.test(option)) }],
    stop,
    summarise: (results) =>
      buildComparison({ ...settings, ruleVersion: stop.ruleVersion }, pairing, results as Results, stop.wasLast),
  })
}

/** A comparison in which nothing was measured, so every number is `null`. */
export function withoutPairs(
  settings: CompareSettings,
  { plan, fn }: SidePlan,
  contrast: Contrast,
  verdict: 'unchanged' | 'inconclusive',
): Comparison {
  const setup = { ...unknownSetup(fn ? 'ollama' : plan.provider), model: plan.model ?? null }
  const empty = () => buildResult(setup, [], { name: settings.name, task: settings.task })
  const comparison = buildComparison(settings, contrast, [empty(), empty()], true)
  const metrics = byMetric(
    settings.metrics ?? DEFAULT_METRICS,
    (metric) => ({ ...comparison.metrics[metric], verdict }) as MetricChange,
  )
  return { ...comparison, verdict, metrics }
}
