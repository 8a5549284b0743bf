import type { Driver } from '../engine/driver.ts'
import type { Stage } from '../engine/run-measurement.ts'
import type { SeriesPlan } from '../engine/series.ts'
import type { Session } from '../engine/session.ts'
import { type ModelRequest, RequestWriter } from '../workload/request-writer.ts'
import { withFirstTurns } from '../workload/row-source.ts'
import type { DriverRun, ScheduledRun, Workload } from '../workload/workload.ts'
import { RequestDriver, type SweepStep } from './driver.ts'
import { type LoadPlan, makeSchedule, planLoad } from './load.ts'
import { openWorkload } from './open-workload.ts'
import type { Plan } from './plan.ts'

function requestSeries(session: Session, load: LoadPlan, step?: SweepStep, runs = load.runs): SeriesPlan<ModelRequest> {
  const writer = new RequestWriter(load.rowSource, load.promptCache === 'allow')
  return {
    driver: new RequestDriver(session, load, writer, step),
    workload: makeSchedule({ ...load, runs }, writer, session.signal),
    options: load,
  }
}

/** Open-loop load warms up on one stream, because its `concurrency` is only an upper limit. */
export const requestStage = (session: Session, load: LoadPlan, label?: string, step?: SweepStep): Stage => ({
  series: [{ ...requestSeries(session, load, step), label }],
  streams: load.concurrency,
  warmUpStreams: load.rate || load.isTimed ? 1 : load.concurrency,
})

/** Wraps a series so that each of its runs is a batch of `size` parallel runs. */
function inBatches<Input>(
  { driver, workload, options }: SeriesPlan<Input>,
  size: number,
): SeriesPlan<ScheduledRun<Input>[]> {
  type Batch = ScheduledRun<ScheduledRun<Input>[]>
  const together = async ({ run, input }: Batch, make: (one: ScheduledRun<Input>) => Promise<DriverRun>) => {
    const made = await Promise.all(input.map(make))
    return { number: run, calls: made.flatMap(({ calls }) => calls) }
  }
  const batchDriver: Driver<ScheduledRun<Input>[]> = {
    fingerprint: (track) => driver.fingerprint(track),
    prepare: () => driver.prepare(),
    calibrate: async () => driver.calibrate?.(),
    warmUp: (batch) => together(batch, (scheduled) => driver.warmUp(scheduled)),
    settle: () => driver.settle(workload.warmUp()),
    run: (batch) => together(batch, (scheduled) => driver.run(scheduled)),
    close: () => driver.close(workload.warmUp()),
    setup: () => driver.setup(),
    replay: (track) => driver.replay(track),
  }
  let given = 0
  const batchWorkload: Workload<ScheduledRun<Input>[]> = {
    length: workload.length / size,
    fingerprint: workload.fingerprint,
    warmUp: () => ({ run: 0, input: Array.from({ length: size }, () => workload.warmUp()) }),
    async next() {
      const batch = await Promise.all(Array.from({ length: size }, () => workload.next()))
      return batch.every((scheduled) => scheduled !== undefined) ? { run: ++given, input: batch } : undefined
    },
    notices: () => workload.notices?.() ?? [],
  }
  return { driver: batchDriver, workload: batchWorkload, options }
}

/** One side of a comparison or a ranking. All must get the same requests, so row times and follow-up turns are dropped. */
export async function comparisonSeries(
  session: Session,
  plan: Plan,
  pairs: number,
  caller: string,
  step?: SweepStep,
): Promise<SeriesPlan> {
  const { concurrency, runs, given } = plan
  const rowSource = withFirstTurns(await openWorkload(plan))
  const planned = planLoad({ ...plan, given: { ...given, runs, concurrency } }, rowSource, caller)
  const load: LoadPlan = { ...planned, isPaired: true }
  if (concurrency === 1) return requestSeries(session, load, step, pairs)
  const batched: LoadPlan = { ...load, warmup: Math.ceil(plan.warmup / concurrency), batches: true }
  return inBatches(requestSeries(session, batched, step, pairs * concurrency), concurrency)
}
