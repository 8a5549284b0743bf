import type { LanePlan } from '../engine/lane.ts'
import type { Session } from '../engine/session.ts'
import type { StepBook } from '../steps/step-book.ts'
import { rotation } from '../workload/rotation.ts'
import type { Workload } from '../workload/workload.ts'
import { FunctionDriver } from './driver.ts'
import type { AppFunction } from './invoke.ts'
import type { ObservePlan } from './plan.ts'

/** Cycles through the indexes of the `inputs` option. */
export function inputWorkload({ inputs }: ObservePlan, length: number): Workload<number | undefined> {
  const [first, ...others] = inputs?.keys() ?? []
  // Warming up on the last input leaves the first measured one out of the server's cache.
  return rotation({
    inputs: [first, ...others],
    warmUpWith: others.at(-1),
    length,
    fingerprint: { inputs: inputs?.length },
  })
}

/** `length` overrides the plan's number of runs. */
export function functionLane(
  session: Session,
  fn: AppFunction,
  plan: ObservePlan,
  book: StepBook,
  length = plan.runs,
): LanePlan<number | undefined> {
  const company = { nameSteps: book.newSide(), beginAttempt: () => session.turns.beginAttempt() }
  return {
    driver: new FunctionDriver(session, fn, plan, company),
    workload: inputWorkload(plan, length),
    options: plan,
  }
}
