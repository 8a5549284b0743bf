import { isObject } from './json.ts'

/** An error that you can fix, such as a bad option. Its message gives the cause and the remedy. */
export class InferenceBudgetError extends Error {
  override name = 'InferenceBudgetError'

  /** Compares by name, because ESM, CommonJS and each Jest test file have their own copy of this class. */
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
