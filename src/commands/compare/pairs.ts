import { functionLane } from '../../app/function-series.ts'
import { conduct, type Stage, type StopRule } from '../../engine/conduct.ts'
import type { Lane, LanePlan } from '../../engine/lane.ts'
import type { Recorder } from '../../engine/recorder.ts'
import type { Session } from '../../engine/session.ts'
import { changedFields } from '../../protocol/prompt/fingerprint.ts'
import { pairedLane } from '../../request/request-lane.ts'
import { buildResult } from '../../result/build/build.ts'
import type { Comparison, MetricChange } from '../../result/comparison.ts'
import { byMetric } from '../../result/metrics/metrics.ts'
import type { Run } from '../../result/run.ts'
import { unknownSetup } from '../../result/setup.ts'
import type { SidePlan } from '../../revision/serve.ts'
import type { StepBook } from '../../steps/step-book.ts'
import type { Recording, RecordingNotes } from '../../store/recording.ts'
import { now } from '../../support/clock.ts'
import { buildComparison, type Contrast, look, type Results } from '../../verdict/comparisons/comparison.ts'
import { DEFAULT_METRICS, RULE_VERSION } from '../../verdict/comparisons/rule.ts'
import { isLook } from '../../verdict/comparisons/schedule.ts'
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

const hasFailed = ({ calls, app }: Run) => app?.error || calls.some(({ failure, ignored }) => failure && !ignored)

/** Stops a comparison when it reaches a limit, or when an interim analysis gives a verdict. */
class ComparisonStopRule implements StopRule {
  /**
   * False only if an interim analysis stopped the comparison. A final analysis may use all the remaining error rate.
   */
  isFinalAnalysis = true
  ruleVersion = RULE_VERSION
  #settings: CompareSettings
  #stopEarly: boolean
  #recorder: Recorder
  #deadlineMs = Infinity

  constructor(settings: CompareSettings, stopEarly: boolean, recorder: Recorder) {
    this.#settings = settings
    this.#stopEarly = stopEarly
    this.#recorder = recorder
  }

  begin(): void {
    this.#deadlineMs = now() + this.#settings.maxTimeMs
  }

  timeLeftMs(): number {
    return this.#deadlineMs - now()
  }

  isMet(lanes: readonly Lane[]): boolean {
    const { maxPairs, maxErrorRate = 0, inputs = [] } = this.#settings
    const pairs = lanes[0]?.runs.length ?? 0
    const failed = Math.max(...lanes.map(({ runs }) => runs.filter(hasFailed).length))
    if (pairs >= maxPairs || this.timeLeftMs() <= 0 || failed > maxErrorRate * maxPairs) return true
    // Do not stop early while the error rate so far is too high: more pairs may bring it within `maxErrorRate`.
    if (!this.#stopEarly || !isLook(pairs) || pairs < inputs.length || failed > maxErrorRate * pairs) return false
    const { settled } = look(this.#settings, lanes.map((lane) => lane.result()) as Results, false)
    this.isFinalAnalysis = !settled
    return settled
  }

  notes(): RecordingNotes {
    return { lastLook: this.isFinalAnalysis, ruleVersion: this.ruleVersion }
  }

  resume({ tracks, lastLook = true, ruleVersion = 1 }: Recording): void {
    const { maxPairs } = this.#settings
    const pairs = tracks[0]?.runs.filter(({ number }) => number > 0).length ?? 0
    if (pairs > maxPairs) this.#recorder.mismatch(changedFields({ maxPairs: pairs }, { maxPairs }))
    this.isFinalAnalysis = lastLook
    this.ruleVersion = ruleVersion
  }
}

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
  const stop = new ComparisonStopRule(settings, stopEarly, session.recorder)
  return conduct(session, {
    stages: [{ lanes, switchEvicts, switchReloads: changed.some((option) => RELOADING_OPTION.test(option)) }],
    stop,
    summarise: (results) =>
      buildComparison(
        { ...settings, ruleVersion: stop.ruleVersion },
        pairing,
        results as Results,
        stop.isFinalAnalysis,
      ),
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
