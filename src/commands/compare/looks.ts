import type { StopRule } from '../../engine/conduct.ts'
import type { Lane } from '../../engine/lane.ts'
import type { Recorder } from '../../engine/recorder.ts'
import { changedFields } from '../../protocol/prompt/fingerprint.ts'
import type { Run } from '../../result/run.ts'
import type { Recording, RecordingNotes } from '../../store/recording.ts'
import { now } from '../../support/clock.ts'
import { look, type Results } from '../../verdict/comparisons/comparison.ts'
import { RULE_VERSION } from '../../verdict/comparisons/rule.ts'
import { isLook } from '../../verdict/comparisons/schedule.ts'
import type { CompareSettings } from './options.ts'

const hasFailed = ({ calls, app }: Run) => app?.error || calls.some(({ failure, ignored }) => failure && !ignored)

/** Stops a comparison when it reaches a limit, or when an interim analysis gives a verdict. */
export class Looks implements StopRule {
  /**
   * False only if an interim analysis stopped the comparison. A final analysis may use all the remaining error rate.
   */
  wasLast = true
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
    this.wasLast = !settled
    return settled
  }

  notes(): RecordingNotes {
    return { lastLook: this.wasLast, ruleVersion: this.ruleVersion }
  }

  resume({ tracks, lastLook = true, ruleVersion = 1 }: Recording): void {
    const { maxPairs } = this.#settings
    const pairs = tracks[0]?.runs.filter(({ number }) => number > 0).length ?? 0
    if (pairs > maxPairs) this.#recorder.mismatch(changedFields({ maxPairs: pairs }, { maxPairs }))
    this.wasLast = lastLook
    this.ruleVersion = ruleVersion
  }
}
