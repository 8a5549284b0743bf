// The life cycle of every measurement. A command only chooses which series to measure, and when to stop.

import { watchMachine } from '../meters/machine-load.ts'
import type { Setup } from '../result/setup.ts'
import type { Subject } from '../result/subject.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { sum } from '../stats/summary.ts'
import type { Recording, RecordingNotes } from '../store/recording.ts'
import { repeatConcurrently } from '../support/repeat-concurrently.ts'
import { Interleaver } from './interleaver.ts'
import { Series, type SeriesPlan } from './series.ts'
import type { Session } from './session.ts'

/** Decides after each round whether a stage can end before its workload runs out. */
export interface StopRule {
  /** Called just before the first measured round. */
  begin(): void
  isMet(allSeries: readonly Series[]): boolean
  timeLeftMs(): number
  /** The rule's final state, to store in a recording. */
  notes(): RecordingNotes
  /** Restores that state from a recording. Throws if the current options could not have produced it. */
  resume(recording: Recording): void
}

/** Series that are measured together: each makes one run per round. */
export interface Stage {
  series: SeriesPlan[]
  /** The number of rounds that run in parallel. @default 1 */
  streams?: number
  /** The number of warm-ups that run in parallel. @default streams */
  warmUpStreams?: number
  /** True if switching between the series is known to reload the model. */
  switchReloads?: boolean
  /** Whether a run of one series currently evicts the other's prompt from the server's cache. */
  switchEvicts?(): boolean
}

interface Measurement<T extends Subject> {
  stages: Stage[]
  /** For a search: picks the next stage from the results so far, or returns `undefined` to finish. */
  more?(results: BenchmarkResult[]): Stage | undefined
  stop?: StopRule
  /** Builds the return value from one result for each series that has started. */
  summarise(results: BenchmarkResult[]): T
}

/** Yields the fixed stages, then those that a search adds. */
function* listStages({ stages, more }: Measurement<Subject>, results: () => BenchmarkResult[]) {
  yield* stages
  for (let stage = more?.(results()); stage; stage = more?.(results())) yield stage
}

const listLocalUrls = (setup: Setup): string[] =>
  setup.loopback
    ? [setup, ...(setup.steps ?? []).map(({ conditions }) => conditions)].flatMap(({ url }) => url ?? [])
    : []

async function runStages(session: Session, measurement: Measurement<Subject>, started: Series[]): Promise<void> {
  const { stages, stop } = measurement
  const counted = [...stages]
  const countTotal = () => sum(counted.map(({ series }) => series[0]?.workload.length ?? 0))
  let done = 0
  for (const stage of listStages(measurement, () => started.map((series) => series.result()))) {
    if (!counted.includes(stage)) {
      counted.push(stage)
      for (const { driver } of stage.series) await driver.prepare()
    }
    const allSeries = stage.series.map((plan) => new Series(plan))
    const interleaver = new Interleaver(allSeries, stage.switchReloads ?? false, stage.switchEvicts)
    started.push(...allSeries)
    for (const { driver } of stage.series) await driver.calibrate?.()
    await interleaver.warmUp(stage.warmUpStreams ?? stage.streams ?? 1, session.progress)

    const readLoad = watchMachine()
    stop?.begin()
    session.progress.report('measuring', done, countTotal())
    await repeatConcurrently(stage.streams ?? 1, async () => {
      if (!(await interleaver.takeRound())) return false
      session.progress.report('measuring', ++done, countTotal(), stop?.timeLeftMs())
      return !stop?.isMet(allSeries)
    })
    for (const series of allSeries) await series.close()
    // The series share one reading, so that none counts another's server as other load.
    const machineLoad = readLoad(stage.series.flatMap(({ driver }) => listLocalUrls(driver.setup())))
    for (const series of allSeries) series.machineLoad = machineLoad
  }
}

async function replay({ recorder }: Session, measurement: Measurement<Subject>): Promise<BenchmarkResult[]> {
  const plans = measurement.stages.flatMap(({ series }) => series)
  const recording = recorder.read(measurement.more ? undefined : plans.length)
  measurement.stop?.resume(recording)
  const replaySeries = (plan: SeriesPlan, i: number) => {
    const track = recording.tracks[i] ?? recorder.mismatch([`the search now goes on to ${plan.label}`])
    return new Series(plan).replay(track, recorder)
  }
  if (plans.some(({ driver }) => driver.timesReplays)) return Promise.all(plans.map(replaySeries))
  const results: BenchmarkResult[] = []
  for (const { series } of listStages(measurement, () => results))
    for (const plan of series) results.push(await replaySeries(plan, results.length))
  return results
}

export async function runMeasurement<T extends Subject>(session: Session, measurement: Measurement<T>): Promise<T> {
  const { stages, stop, summarise } = measurement
  if (session.recorder.source === 'replay') return summarise(await replay(session, measurement))

  // Connect to every server first, so that a set-up error is thrown before waiting for a lock or running a long sweep.
  const locks: string[] = []
  for (const { driver } of stages.flatMap(({ series }) => series)) locks.push(...(await driver.prepare()))
  await session.locks.takeServers(...locks)

  const started: Series[] = []
  session.soFar = () => summarise(started.map((series) => series.result(!series.closed)))
  await runStages(session, measurement, started)
  session.checkAborted()
  const tracks = session.recorder.source === 'record' && started.map((series) => series.track())
  if (tracks) session.recorder.save(tracks, stop?.notes())
  return summarise(started.map((series) => series.result()))
}

export const runSingleStage = (session: Session, stage: Stage): Promise<BenchmarkResult> =>
  runMeasurement(session, { stages: [stage], summarise: ([result]) => result as BenchmarkResult })
