import { baselineMatchers } from './baseline.ts'
import { budgetMatchers } from './budgets.ts'
import { callSnapshotMatchers } from './call-snapshot.ts'
import { conditionMatchers } from './conditions.ts'
import { regressionMatchers } from './regression.ts'

/**
 * All the matchers, for a runner that is set up by hand.
 *
 * @example
 * expect.extend(matchers)
 */
export const matchers = {
  ...budgetMatchers,
  ...conditionMatchers,
  ...regressionMatchers,
  ...baselineMatchers,
  ...callSnapshotMatchers,
}

/** The matchers as methods of `expect(result)`, for extending a runner's types. */
export type InferenceBudgetMatchers<R = void> = {
  [Name in keyof typeof matchers]: (typeof matchers)[Name] extends (
    received: never,
    ...args: infer Args
  ) => infer Outcome
    ? (...args: Args) => Outcome extends Promise<unknown> ? Promise<void> : R
    : never
}
