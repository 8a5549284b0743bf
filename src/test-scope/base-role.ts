// A revision comparison starts the test runner a second time, in the base's checkout.

import { fail } from '../support/errors.ts'
import { type JsonObject, parseJson } from '../support/json.ts'
import { quote } from '../support/text.ts'

export const BASE_VARIABLE = 'INFERENCE_BUDGET_BASE'

/** The instructions that the parent passes to the base's process. */
export interface BaseRole {
  /** The socket that the parent listens on. */
  socket: string
  file: string
  /** The comparison to serve, by its name. `nth` is its number within the test. */
  race: string
  nth: number
  /** Options whose values are imported. If one is `undefined` on the base, the change added that export. */
  imported: string[]
}

export const readBaseRole = (): BaseRole | undefined =>
  parseJson(process.env[BASE_VARIABLE] ?? '') as BaseRole | undefined

/** The base's process only serves runs. It takes no locks, checks no matchers and writes none of our files. */
export const isBaseProcess = (): boolean => Boolean(process.env[BASE_VARIABLE])

export const NO_VALUE = 'has no value on the base'

/**
 * Runners import a missing export as `undefined`, which would silently select the option's default. This throws
 * instead.
 */
export function refuseMissingImports(options: JsonObject, { imported }: BaseRole): void {
  const missing = imported.find((option) => option in options && options[option] === undefined)
  if (missing) fail(`compare(): ${quote(missing)} ${NO_VALUE}.`)
}
