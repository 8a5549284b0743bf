import type { Call } from './call.ts'

/** One execution of a request or of an app's function, as plain data. `C` is how its calls are held. */
export interface Run<C = Call> {
  /** From 1; 0 for a run that is in no result, such as a warm-up. */
  number: number
  /** In the order in which they were made. A request's run has one. */
  calls: C[]
}
