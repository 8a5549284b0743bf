// The life cycle of every measurement. The commands only choose its lanes and its stop rule.

import type { Subject } from '../result/subject.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { sum } from '../stats/summary.ts'
import type { Recording, RecordingNotes } from '../store/recording.ts'
import { inStreams } from '../support/streams.ts'
import { Alternation } from './alternation.ts'
import { Lane, type LanePlan } from './lane.ts'
import type { Session } from './session.ts'

/** Decides after each round whether a stage has had enough before its workload runs out. */
export interface StopRule {
  /** Called once, as the first measured round begins. */
  begin(): void
  isMet(lanes: readonly Lane[]): boolean
  timeLeftMs(): number
  /** For the recording, once it has been met. */
  notes(): RecordingNotes
  /** Takes those notes back from a recording, or fails if the rule would not have allowed it. */
  resume(recording: Recording): void
}

/** Lanes that are measured together: in each round, every one of them makes a run. */
export interface Stage {
  lanes: LanePlan[]
  /** Rounds at once. @default 1 */
  streams?: number
  /** Warm-ups at once. @default streams */
  warmUpStreams?: number
  /** Going from one lane to another is known to reload the model. */
  switchReloads?: boolean
  /** Whether it now leaves the other lane's prompt in the server's cache, in place of this one's. */
  switchEvicts?(): boolean
}

interface Measurement<T extends Subject> {
  /** They run one after another. */
  stages: Stage[]
  /** For a search: the next stage, on the same server, or none. */
  more?(results: BenchmarkResult[]): Stage | undefined
  stop?: StopRule
  /** Is given a result for each lane that has begun. */
  summarise(results: BenchmarkResult[]): T
}

async function warmUp({ progress }: Session, stage: Stage, lanes: Lane[], order: Alternation): Promise<void> {
  const total = sum(lanes.map(({ plan }) => plan.options.warmup))
  let done = 0
  if (total > 0) progress.report('warm-up', done, total)
  for (const lane of lanes) {
    let left = lane.plan.options.warmup
    let loaded = false
    await inStreams(stage.warmUpStreams ?? stage.streams ?? 1, async () => {
      if (left-- <= 0) return false
      loaded = lane.addUnmeasured(await lane.make('warmUp'))
      if (++done < total) progress.report('warm-up', done, total)
      return true
    })
    await order.warmedUp(lane, loaded)
  }
}

/** The stages that are known, and then those that the results so far call for. */
function* listStages({ stages, more }: Measurement<Subject>, results: () => BenchmarkResult[]) {
  yield* stages
  for (let stage = more?.(results()); stage; stage = more?.(results())) yield stage
}

async function runStages(session: Session, measurement: Measurement<Subject>, begun: Lane[]): Promise<void> {
  const { stages, stop } = measurement
  const counted = [...stages]
  const countTotal = () => sum(counted.map(({ lanes }) => lanes[0]?.workload.length ?? 0))
  let done = 0
  for (const stage of listStages(measurement, () => begun.map((lane) => lane.result()))) {
    if (!counted.includes(stage)) {
      counted.push(stage)
      for (const { driver } of stage.lanes) await driver.prepare()
    }
    const lanes = stage.lanes.map((plan) => new Lane(plan))
    const order = new Alternation(lanes, stage.switchReloads ?? false, stage.switchEvicts)
    begun.push(...lanes)
    for (const { driver } of stage.lanes) await driver.calibrate?.()
    await warmUp(session, stage, lanes, order)

    stop?.begin()
    session.progress.report('measuring', done, countTotal())
    await inStreams(stage.streams ?? 1, async () => {
      if (!(await order.takeRound())) return false
      session.progress.report('measuring', ++done, countTotal(), stop?.timeLeftMs())
      return !stop?.isMet(lanes)
    })
    for (const lane of lanes) await lane.close()
  }
}

async function replay({ recorder }: Session, measurement: Measurement<Subject>): Promise<BenchmarkResult[]> {
  const plans = measurement.stages.flatMap(({ lanes }) => lanes)
  const recording = recorder.read(measurement.more ? undefined : plans.length)
  measurement.stop?.resume(recording)
  const replayLane = (plan: LanePlan, i: number) => {
    const track = recording.tracks[i] ?? recorder.mismatch([`the search now goes on to ${plan.label}`])
    return new Lane(plan).replay(track, recorder)
  }
  // Sides that are timed anew take turns, so that a machine which drifts favours neither.
  if (plans.some(({ options }) => 'pace' in options)) return Promise.all(plans.map(replayLane))
  const results: BenchmarkResult[] = []
  for (const { lanes } of listStages(measurement, () => results))
    for (const plan of lanes) results.push(await replayLane(plan, results.length))
  return results
}

export async function conduct<T extends Subject>(session: Session, measurement: Measurement<T>): Promise<T> {
  const { stages, stop, summarise } = measurement
  if (session.recorder.source === 'replay') return summarise(await replay(session, measurement))

  // Every server is reached first, so that a set-up fault neither waits for its turn nor comes at the end of a sweep.
  const locks: string[] = []
  for (const { driver } of stages.flatMap(({ lanes }) => lanes)) locks.push(...(await driver.prepare()))
  await session.turns.takeServers(...locks)

  const begun: Lane[] = []
  session.soFar = () => summarise(begun.map((lane) => lane.result(!lane.closed)))
  await runStages(session, measurement, begun)
  session.checkAborted()
  if (session.recorder.source === 'record')
    session.recorder.save(
      begun.map((lane) => lane.track()),
      stop?.notes(),
    )
  return summarise(begun.map((lane) => lane.result()))
}

export const conductOne = (session: Session, stage: Stage): Promise<BenchmarkResult> =>
  conduct(session, { stages: [stage], summarise: ([result]) => result as BenchmarkResult })
