import { buildResult } from '../../result/build.ts'
import type { Comparison, MetricChange } from '../../result/comparison.ts'
import { byMetric } from '../../result/metrics.ts'
import { unknownSetup } from '../../result/setup.ts'
import type { StepBook } from '../../result/step-book.ts'
import { buildComparison, type Contrast, type Results } from '../../verdict/comparison.ts'
import { DEFAULT_METRICS } from '../../verdict/rule.ts'
import { conduct, type Stage } from '../conduct.ts'
import { functionLane } from '../drivers/function-lane.ts'
import { pairedLane } from '../drivers/request-lane.ts'
import type { LanePlan } from '../lane.ts'
import type { Session } from '../session.ts'
import { Looks } from './looks.ts'
import type { CompareSettings } from './options.ts'
import type { SidePlan } from './sides.ts'

/** These reload an Ollama model while it stays listed, and a quick reload could pass for a slow warm call. */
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
  /** Without it, every pair that the limits allow is taken. */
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

/** Nothing was measured, so every number is `null`. */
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
