import type { JsonObject } from '../support/json.ts'
import type { Workload } from './workload.ts'

interface Rotation<Input> {
  inputs: readonly [Input, ...Input[]]
  length: number
  fingerprint: JsonObject
  /** @default the first input */
  warmUpWith?: Input
}

/** The inputs in turn, over and over. */
export function rotation<Input>({
  inputs,
  length,
  fingerprint,
  warmUpWith = inputs[0],
}: Rotation<Input>): Workload<Input> {
  let given = 0
  return {
    length,
    fingerprint,
    warmUp: (before) => ({
      run: 0,
      input: before ? (inputs.at(((before.run - 1) % inputs.length) - 1) as Input) : warmUpWith,
    }),
    next() {
      if (given === length) return undefined
      const input = inputs[given % inputs.length] as Input
      return { run: ++given, input }
    },
  }
}
