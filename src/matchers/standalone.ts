import type {} from 'expect'
import type { InferenceBudgetMatchers } from './index.ts'

declare module 'expect' {
  interface Matchers<R> extends InferenceBudgetMatchers<R> {}
}

export { type InferenceBudgetMatchers, matchers } from './index.ts'
