import { asObject, isObject, type JsonObject } from '../support/json.ts'

/**
 * jest-circus keeps its state on the global object, under a private symbol. It is the only place that holds the timeout
 * in force and the number of a retry. Where it is not found, both fall back on their defaults.
 */
export function circusState(): JsonObject {
  const symbol = Object.getOwnPropertySymbols(globalThis).findLast(
    ({ description }) => description === 'JEST_STATE_SYMBOL',
  )
  return asObject(symbol && (globalThis as Record<symbol, unknown>)[symbol])
}

/** The runner's own object for the test that is running, which tells a retry from another test of the same name. */
export function circusTest(expectState: JsonObject, name: string): JsonObject | undefined {
  const { currentTestIdentity } = expectState
  const test: unknown =
    typeof currentTestIdentity === 'function' ? currentTestIdentity() : circusState().currentlyRunningTest
  return isObject(test) && test.concurrent !== true && name.endsWith(String(test.name)) ? test : undefined
}
