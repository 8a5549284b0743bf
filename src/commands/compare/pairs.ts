import { functionSeries } from '../../app/function-series.ts'
import type { Recorder } from '../../engine/recorder.ts'
import { runMeasurement, type Stage, type StopRule } from '../../engine/run-measurement.ts'
import type { Series, SeriesPlan } from '../../engine/series.ts'
import type { Session } from '../../engine/session.ts'
import { changedFields } from '../../protocol/prompt/fingerprint.ts'
import { comparisonSeries } from '../../request/request-series.ts'
import { buildResult } from '../../result/build/build.ts'
import type { Comparison, MetricChange } from '../../result/comparison.ts'
import { byMetric } from '../../result/metrics/metrics.ts'
import type { Run } from '../../result/run.ts'
import { unknownSetup } from '../../result/setup.ts'
import type { SidePlan } from '../../revision/serve.ts'
import type { StepBook } from '../../steps/step-book.ts'
import type { Recording, RecordingNotes } from '../../store/recording.ts'
import { now } from '../../support/clock.ts'
import { analyseResults, buildComparison, type Contrast, type Results } from '../../verdict/comparisons/comparison.ts'
import { DEFAULT_METRICS, RULE_VERSION } from '../../verdict/comparisons/rule.ts'
import { isInterimAnalysis } from '../../verdict/comparisons/schedule.ts'
import type { CompareSettings } from './options.ts'

/**
 * Changing one of these makes Ollama reload the model while still listing it as loaded. A quick reload could then be
 * mistaken for a slow warm call.
 */
const RELOADING_OPTION = /^(contextLength|body\.options\.(num_(ctx|gpu|thread|batch)|use_mmap|main_gpu))$/

export const reloadsModel = (changed: string[]): boolean => changed.some((option) => RELOADING_OPTION.test(option))

export const sideLane = async (
  session: Session,
  { plan, fn }: SidePlan,
  book: StepBook,
  pairs: number,
): Promise<SeriesPlan> =>
  fn ? functionSeries(session, fn, plan, book, pairs) : comparisonSeries(session, plan, pairs, 'compare()')

const hasFailed = ({ calls, app }: Run) => app?.error || calls.some(({ failure, ignored }) => failure && !ignored)

/** Stops a comparison when it reaches a limit, or when an interim analysis gives a verdict. */
class ComparisonStopRule implements StopRule {
  /**
   * False only if an interim analysis stopped the comparison. A final analysis is allowed the part of the false-alarm
   * rate that the interim ones did not use.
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

  isMet(series: readonly Series[]): boolean {
    const { maxPairs, maxErrorRate = 0, inputs = [] } = this.#settings
    const pairs = series[0]?.runs.length ?? 0
    const failed = Math.max(...series.map(({ runs }) => runs.filter(hasFailed).length))
    if (pairs >= maxPairs || this.timeLeftMs() <= 0 || failed > maxErrorRate * maxPairs) return true
    // Do not stop early while the error rate so far is too high: more pairs may bring it within `maxErrorRate`.
    if (!this.#stopEarly || !isInterimAnalysis(pairs) || pairs < inputs.length || failed > maxErrorRate * pairs)
      return false
    const { settled } = analyseResults(this.#settings, series.map((lane) => lane.result()) as Results, false)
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
  base: SeriesPlan
  head: SeriesPlan
  /** Stop as soon as an interim analysis gives a verdict. */
  stopEarly: boolean
}

export function takePairs(session: Session, settings: CompareSettings, pairing: Pairing): Promise<Comparison> {
  const { base, head, changed, stopEarly, switchEvicts } = pairing
  const series = Object.entries({ base, head }).map(([side, plan]) => ({
    ...plan,
    label: (plan.options.name !== settings.name && plan.options.name) || side,
  }))
  const stop = new ComparisonStopRule(settings, stopEarly, session.recorder)
  return runMeasurement(session, {
    stages: [{ series, switchEvicts, switchReloads: reloadsModel(changed) }],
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
