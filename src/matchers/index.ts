import { baselineMatchers } from './baseline.ts'
import { budgetMatchers } from './budgets.ts'
import { callSnapshotMatchers } from './call-snapshot.ts'
import { conditionMatchers } from './conditions.ts'
import { regressionMatchers } from './regression.ts'

/** For `expect.extend`. */
export const matchers = {
  ...budgetMatchers,
  ...conditionMatchers,
  ...regressionMatchers,
  ...baselineMatchers,
  ...callSnapshotMatchers,
}

type All = typeof matchers

/** The matchers as `expect(result)` offers them, for a runner's interface to extend. */
export type InferenceBudgetMatchers<R = void> = {
  [Name in keyof All]: All[Name] extends (received: never, ...args: infer Args) => infer Outcome
    ? (...args: Args) => Outcome extends Promise<unknown> ? Promise<void> : R
    : never
}
