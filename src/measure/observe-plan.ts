import * as v from 'valibot'
import { withoutUndefined } from '../support/json.ts'
import { strict, text } from '../support/validate.ts'
import { type CheckedCommon, type CommonOptions, commonEntries, DEFAULTS, runs } from './options.ts'

export interface ObserveOptions extends CommonOptions {
  /** How many times the function is called and measured. @default 5 */
  runs?: number
  /** Measure only the calls to this model, where the app uses several. */
  model?: string
}

export const observeSchema = strict({ ...commonEntries, runs: v.optional(runs), model: v.optional(text) })

export type ObservePlan = CheckedCommon & { runs: number; warmup: number; timeoutMs: number; model?: string }

export const makeObservePlan = (given: v.InferOutput<typeof observeSchema>): ObservePlan => ({
  runs: DEFAULTS.runs,
  warmup: 1,
  timeoutMs: DEFAULTS.timeoutMs,
  promptCache: 'allow',
  ...withoutUndefined(given),
})
