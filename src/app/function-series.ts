import type { LanePlan } from '../engine/lane.ts'
import type { Session } from '../engine/session.ts'
import type { StepBook } from '../steps/step-book.ts'
import { rotation } from '../workload/rotation.ts'
import type { Workload } from '../workload/workload.ts'
import { tappedCalls } from './call-source.ts'
import { FunctionDriver } from './driver.ts'
import type { AppFunction } from './invoke.ts'
import type { ObservePlan } from './plan.ts'

/** Cycles through the indexes of the `inputs` option. */
export function inputWorkload({ inputs }: ObservePlan, length: number): Workload<number | undefined> {
  const [first, ...others] = inputs?.keys() ?? []
  // Warming up on the last input leaves the first measured one out of the server's cache.
  const warmUpWith = others.at(-1)
  return rotation({ inputs: [first, ...others], warmUpWith, length, fingerprint: { inputs: inputs?.length } })
}

/** `length` overrides the plan's number of runs. */
export function functionLane(
  session: Session,
  fn: AppFunction,
  plan: ObservePlan,
  book: StepBook,
  length = plan.runs,
): LanePlan<number | undefined> {
  const app = { fn, plan, callSource: tappedCalls(session, plan.scope) }
  const coordinator = { nameSteps: book.newSide(), beginAttempt: () => session.turns.beginAttempt() }
  return { driver: new FunctionDriver(session, app, coordinator), workload: inputWorkload(plan, length), options: plan }
}
