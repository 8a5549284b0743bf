import * as v from 'valibot'
import type { CallMetric } from '../../result/metrics.ts'
import { fail } from '../../support/errors.ts'
import { isObject, withoutUndefined } from '../../support/json.ts'
import { type Share, type Time, time } from '../../support/quantities.ts'
import { flag, matching, strict, text, validate, wholeNumber } from '../../support/validate.ts'
import { DEFAULT_METRICS, DEFAULT_TOLERANCE, metricList, tolerance } from '../../verdict/rule.ts'
import { type BenchmarkOptions, benchmarkEntries, type CommonOptions } from '../options.ts'

/** These belong to the comparison as a whole, or make no sense in pairs. */
const NOT_IN_PAIRS = ['runs', 'concurrency', 'rate', 'maxInFlight'] as const
const NOT_FOR_A_SIDE = ['source', 'recording', 'keepText', 'lock', 'signal', 'onProgress', 'maxErrorRate'] as const

type SharedOptions = Omit<Partial<BenchmarkOptions>, (typeof NOT_IN_PAIRS)[number]>

/** Overrides the shared options. `body` is merged into the shared one. */
export type SideOptions = Omit<SharedOptions, (typeof NOT_FOR_A_SIDE)[number]>

/** App code whose model calls go through `fetch`, as for `observe`. */
export type SideFunction = () => unknown

export interface CompareOptions extends SharedOptions, CommonOptions {
  /** With `{ snapshot }`, the request committed in that file. */
  base: SideOptions | SideFunction | { snapshot: string }
  /** @default the shared options */
  head?: SideOptions | SideFunction
  /** @default ['tokPerSec', 'ttftMs', 'latencyMs'] */
  metrics?: readonly CallMetric[]
  /** The change that does not matter; for a time, at least 5 ms. @default '5%' */
  tolerance?: Share
  /** @default 100 */
  maxPairs?: number
  /** No pair starts after this long. @default 300_000 */
  maxTimeMs?: Time
  /** Allow sides that differ in more than one option. @default false */
  severalChanges?: boolean
}

const shared = v.omit(v.object({ ...benchmarkEntries, model: v.optional(text) }), NOT_IN_PAIRS)
const sideOptions = strict(v.omit(shared, NOT_FOR_A_SIDE).entries)
const fn = matching<SideFunction>('a function', (value) => typeof value === 'function')
const snapshot = strict({ snapshot: text })

const schema = strict({
  ...shared.entries,
  base: v.lazy((side) =>
    typeof side === 'function' ? fn : isObject(side) && 'snapshot' in side ? snapshot : sideOptions,
  ),
  head: v.optional(v.lazy((side) => (typeof side === 'function' ? fn : sideOptions))),
  metrics: v.optional(metricList, DEFAULT_METRICS),
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
  maxPairs: v.optional(wholeNumber(10, 10_000), 100),
  maxTimeMs: v.optional(time, 300_000),
  severalChanges: v.optional(flag),
})

export type CompareSettings = v.InferOutput<typeof schema>

export function checkCompareOptions(options: CompareOptions): CompareSettings {
  const all = [options, options?.base, options?.head].filter(isObject) as Record<string, unknown>[]
  const misplaced = NOT_IN_PAIRS.find((option) => all.some((some) => some[option] !== undefined))
  if (misplaced === 'runs')
    fail('compare(): it takes as many pairs as it needs, so there is no "runs". Limit it with "maxPairs".')
  if (misplaced)
    fail(`compare(): it makes one call at a time, so there is no "${misplaced}". Use sweep() to vary the load.`)
  if (all.some(({ mode }) => mode === 'cold-then-warm'))
    fail(`compare(): the pairs must be alike, so mode is 'warm' or 'cold'.`)
  return withoutUndefined(validate(schema, options, 'compare()'))
}
