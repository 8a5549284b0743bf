import * as v from 'valibot'
import { CALL_METRICS, type CallMetric } from '../metrics/table.ts'
import { type BenchmarkOptions, benchmarkEntries, type CommonOptions } from '../run/options.ts'
import { fail } from '../support/errors.ts'
import { isObject, withoutUndefined } from '../support/json.ts'
import { type Share, share, type Time, time } from '../support/quantities.ts'
import { choice, flag, matching, strict, text, validate, wholeNumber } from '../support/validate.ts'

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

export const DEFAULT_METRICS: CallMetric[] = ['tokPerSec', 'ttftMs', 'latencyMs']
export const DEFAULT_TOLERANCE = 0.05

/** Overhead can be negative, so it has no ratio. */
export const metricList = v.pipe(
  v.array(
    choice<readonly CallMetric[]>(CALL_METRICS.filter((metric) => metric !== 'overheadMs')),
    'must be a list of metrics',
  ),
  v.minLength(1, 'must name at least one metric.'),
  v.transform((metrics) => [...new Set(metrics)]),
)

export const tolerance = v.pipe(share, v.ltValue(1, 'must be under 100%.'))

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

export type Settings = v.InferOutput<typeof schema>

export function settingsOf(options: CompareOptions): Settings {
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
