// What the two processes of a race ask of each other.

import type { FunctionTurn } from '../app/driver.ts'
import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { StepSigns } from '../steps/step-book.ts'
import { type JsonObject, shortHash } from '../support/json.ts'

/** What the base's test has passed to `compare`. */
export interface BaseSide {
  /** Its options, where it is a request. */
  request?: JsonObject
  inputs?: { count: number; hash: string | null }
}

export type BaseMethods = {
  describe(_: null): BaseSide
  /** Every file of code that the process has loaded. */
  listLoaded(_: null): string[]
  prepare(_: null): Promise<Setup>
  run(turn: FunctionTurn): Promise<{ run: Run; setup: Setup }>
  close(_: null): Promise<Setup>
}

export type ParentMethods = {
  nameSteps(calls: StepSigns[]): string[] | Promise<string[]>
  /** These two are those of the run's `Attempt`. A server that was claimed once is claimed for every later run. */
  claim(lockName: string): void
  isAlone(_: null): Promise<boolean>
  /** A model call is still in flight. */
  beat(_: null): void
}

/** The hash is `null` for inputs that JSON cannot hold. */
export function describeInputs(inputs: readonly unknown[] | undefined): BaseSide['inputs'] {
  if (!inputs) return undefined
  try {
    return { count: inputs.length, hash: shortHash(inputs) }
  } catch {
    return { count: inputs.length, hash: null }
  }
}
