import type { SeriesPlan } from '../engine/series.ts'
import type { Session } from '../engine/session.ts'
import type { StepBook } from '../steps/step-book.ts'
import type { Workload } from '../workload/workload.ts'
import { chooseCallSource } from './call-source.ts'
import { FunctionDriver } from './driver.ts'
import type { AppFunction } from './invoke.ts'
import type { ObservePlan } from './plan.ts'

/** Cycles through the indexes of the `inputs` option. */
export function inputWorkload({ inputs }: ObservePlan, length: number): Workload<number | undefined> {
  // An index of -1 wraps around to the last input.
  const inputAt = (index: number) => inputs && (index + inputs.length) % inputs.length
  let given = 0
  return {
    length,
    fingerprint: { inputs: inputs?.length },
    // Warming up on the previous input keeps the next measured one out of the server's cache.
    warmUp: (before) => ({ run: 0, input: inputAt((before?.run ?? 1) - 2) }),
    next: () => (given < length ? { input: inputAt(given), run: ++given } : undefined),
  }
}

/** `length` overrides the plan's number of runs. */
export function functionSeries(
  session: Session,
  fn: AppFunction,
  plan: ObservePlan,
  book: StepBook,
  length = plan.runs,
): SeriesPlan<number | undefined> {
  const app = { fn, plan, callSource: chooseCallSource(session, plan) }
  const coordinator = { nameSteps: book.newSide(), beginAttempt: () => session.locks.beginAttempt() }
  return { driver: new FunctionDriver(session, app, coordinator), workload: inputWorkload(plan, length), options: plan }
}
