// In a race against a revision, the runner is started a second time, in the base's checkout.

import { fail } from '../support/errors.ts'
import { type JsonObject, parseJson } from '../support/json.ts'
import { quote } from '../support/text.ts'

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

export const NO_VALUE = 'has no value on the base'

/** In the base's process. A runner gives `undefined` for an export that is not there, which would pass for a default. */
export function refuseMissingImports(options: JsonObject, { imported }: BaseRole): void {
  const missing = imported.find((option) => option in options && options[option] === undefined)
  if (missing) fail(`compare(): ${quote(missing)} ${NO_VALUE}.`)
}
