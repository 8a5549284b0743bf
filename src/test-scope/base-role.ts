// In a race against a revision, the runner is started a second time, in the base's checkout.

import { parseJson } from '../support/json.ts'

export const BASE_VARIABLE = 'INFERENCE_BUDGET_BASE'

/** What the base's process is told. */
export interface BaseRole {
  /** Where its parent listens. */
  socket: string
  file: string
  /** The race that it is to serve: by the name that its test gives it, and by its number within that test. */
  race: string
  nth: number
  /** The options that the test takes from its imports. One that has no value on the base is new. */
  imported: string[]
}

export const readBaseRole = (): BaseRole | undefined =>
  parseJson(process.env[BASE_VARIABLE] ?? '') as BaseRole | undefined

/** That process only serves runs. It takes no lock, judges nothing and writes no file of ours. */
export const isBaseProcess = (): boolean => Boolean(process.env[BASE_VARIABLE])
