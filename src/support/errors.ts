import { isObject } from './json.ts'

/** A fault that the user can mend: its message names the cause and the remedy. */
export class InferenceBudgetError extends Error {
  override name = 'InferenceBudgetError'

  /** By name, since a test may meet several copies of this class: ESM and CommonJS, and one for each of Jest's realms. */
  static override [Symbol.hasInstance](error: unknown): boolean {
    return isObject(error) && error.name === 'InferenceBudgetError'
  }
}

export function fail(message: string, cause?: unknown): never {
  throw new InferenceBudgetError(message, cause === undefined ? undefined : { cause })
}

// `instanceof Error` is false across Jest's realms, so errors are read by shape.
export const messageOf = (error: unknown): string =>
  isObject(error) && typeof error.message === 'string' ? error.message : String(error)

export const codeOf = (error: unknown): string | null =>
  isObject(error) && typeof error.code === 'string' ? error.code : null
