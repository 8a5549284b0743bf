import type { Call } from '../call.ts'
import type { Setup } from '../setup.ts'
import type { Conditions, RunResult, Sample } from '../types.ts'

/** The input to the warning rules. */
export interface Evidence {
  setup: Setup
  conditions: Conditions
  calls: readonly Call[]
  taken: { call: Call; sample: Sample }[]
  /** The samples that the statistics cover. */
  counted: Sample[]
  runs: RunResult[]
}

export const samplesWhere = ({ taken }: Evidence, test: (sample: Sample, call: Call) => unknown) =>
  taken.filter(({ sample, call }) => test(sample, call)).map(({ sample }) => sample)
