import type { Stage } from '../engine/conduct.ts'
import type { LanePlan } from '../engine/lane.ts'
import type { Session } from '../engine/session.ts'
import { withFirstTurns } from '../workload/material.ts'
import { type Request, Writer } from '../workload/request.ts'
import { inBatches } from './batches.ts'
import { RequestDriver, type Step } from './driver.ts'
import { type Load, makeSchedule, planLoad } from './load.ts'
import { openWorkload } from './open-workload.ts'
import type { Plan } from './plan.ts'

function requestLane(session: Session, load: Load, step?: Step, runs = load.runs): LanePlan<Request> {
  const writer = new Writer(load.material, load.promptCache === 'allow')
  return {
    driver: new RequestDriver(session, load, writer, step),
    workload: makeSchedule({ ...load, runs }, writer, session.signal),
    options: load,
  }
}

/** Open-loop load warms up on one stream, since its `concurrency` is only a cap. */
export const requestStage = (session: Session, load: Load, label?: string, step?: Step): Stage => ({
  lanes: [{ ...requestLane(session, load, step), label }],
  streams: load.concurrency,
  warmUpStreams: load.rate || load.isTimed ? 1 : load.concurrency,
})

/** One side of a comparison. A pair shares its rows, so none has a time of its own or waits for an answer. */
export async function pairedLane(session: Session, plan: Plan, pairs: number): Promise<LanePlan> {
  const { concurrency, runs, given } = plan
  const material = withFirstTurns(await openWorkload(plan))
  const planned = planLoad({ ...plan, given: { ...given, runs, concurrency } }, material, 'compare()')
  const load: Load = { ...planned, isPaired: true }
  if (concurrency === 1) return requestLane(session, load, undefined, pairs)
  const warmup = Math.ceil(plan.warmup / concurrency)
  return inBatches(
    requestLane(session, { ...load, warmup, batches: true }, undefined, pairs * concurrency),
    concurrency,
  )
}
