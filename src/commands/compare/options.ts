import * as v from 'valibot'
import { withFakeSource } from '../../app/fake-server.ts'
import type { AppFunction } from '../../app/invoke.ts'
import { type FunctionOptions, functionEntries } from '../../app/plan.ts'
import { type CommonOptions, commonEntries } from '../../engine/options.ts'
import { type BenchmarkOptions, benchmarkEntries } from '../../request/options.ts'
import { type ComparedMetric, isRunMetric, METRICS } from '../../result/metrics/metrics.ts'
import { isRevision, type RevisionOptions, revisionSchema } from '../../revision/options.ts'
import { fail } from '../../support/errors.ts'
import { deepMerge, isObject, type JsonObject, withoutUndefined } from '../../support/json.ts'
import { type Fraction, type Time, time } from '../../support/quantities.ts'
import { flag, matching, strict, text, validate, wholeNumber } from '../../support/validate.ts'
import { DEFAULT_PAIRS, DEFAULT_TOLERANCE, metricList, tolerance } from '../../verdict/comparisons/rule.ts'

/** Benchmark options that make no sense when two sides alternate. */
export const NOT_IN_PAIRS = ['runs', 'durationMs', 'rate', 'maxInFlight', 'arrivals', 'shard', 'startAt'] as const
/** Options that apply to the whole comparison, and that a side cannot override. */
const NOT_FOR_A_SIDE = [
  'concurrency',
  'source',
  'recording',
  'keepText',
  'lock',
  'signal',
  'onProgress',
  'maxErrorRate',
] as const

export type SharedOptions = Omit<Partial<BenchmarkOptions>, (typeof NOT_IN_PAIRS)[number]>

/** Options for one side of a comparison. They override the shared options, except that `body` is merged. */
export type SideOptions = Omit<SharedOptions, (typeof NOT_FOR_A_SIDE)[number]>

export interface CompareOptions<Input = unknown, Chunk = Buffer>
  extends SharedOptions,
    CommonOptions,
    FunctionOptions<Input, Chunk> {
  /**
   * The variant to compare against. It is one of: option overrides; a function, measured as `observe` would; `{ ref }`,
   * for the head as it was at that git revision; or `{ snapshot }`, for the request saved in that file.
   */
  base: SideOptions | ((input: Input) => unknown) | RevisionOptions | { snapshot: string }
  /** The variant under test: option overrides, or a function. @default the shared options */
  head?: SideOptions | ((input: Input) => unknown)
  /**
   * The metrics to compare. In the default, `concurrency` replaces `tokPerSec` with `totalTokPerSec`, `serverCpu` adds
   * `serverCpuMs`, and two functions add `runMs`, `firstByteMs` and `runCostUsd`.
   * @default `tokPerSec`, `ttftMs` and `latencyMs`; only `latencyMs` for embeddings
   */
  metrics?: readonly ComparedMetric[]
  /** The largest change that still counts as unchanged. For a time, the tolerance is at least 5 ms. @default '5%' */
  tolerance?: Fraction
  /** The most pairs of runs to make. @default 300, or the number of inputs if that is higher */
  maxPairs?: number
  /** Time limit for the comparison. No new pair starts after it. @default 300_000 */
  maxTimeMs?: Time
  /** Allow sides that differ in more than one option. @default false */
  severalChanges?: boolean
}

/** The shared options with one side's overrides. */
export function merged(shared: JsonObject, side: SideOptions): JsonObject {
  const replacesInput = (side.prompt ?? side.messages ?? side.workload) !== undefined
  return withoutUndefined({
    ...shared,
    ...(replacesInput && { prompt: undefined, messages: undefined, workload: undefined }),
    ...side,
    ...(side.body && { body: deepMerge((shared.body ?? {}) as JsonObject, side.body) }),
  })
}

export const MOST_PAIRS = 10_000

export const shared = v.omit(v.object({ ...benchmarkEntries, model: v.optional(text) }), NOT_IN_PAIRS)
export const sideOptions = strict(v.omit(shared, NOT_FOR_A_SIDE).entries)
const fn = matching<AppFunction>('a function', (value) => typeof value === 'function')
const snapshot = strict({ snapshot: text })

function chooseBaseSchema(side: unknown) {
  if (typeof side === 'function') return fn
  if (isRevision(side)) return revisionSchema
  return isObject(side) && 'snapshot' in side ? snapshot : sideOptions
}

const schema = strict({
  ...shared.entries,
  ...functionEntries,
  base: v.lazy(chooseBaseSchema),
  head: v.optional(v.lazy((side) => (typeof side === 'function' ? fn : sideOptions))),
  metrics: v.optional(metricList),
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
  maxPairs: v.optional(wholeNumber(10, MOST_PAIRS)),
  maxTimeMs: v.optional(time, 300_000),
  severalChanges: v.optional(flag),
})

export type CompareSettings = v.InferOutput<typeof schema> & { maxPairs: number }

const REQUEST_OPTIONS = Object.keys(shared.entries).filter(
  (option) => !(option in commonEntries) && option !== 'model' && option !== 'mode',
)

/** Rejects options that would have no effect, since the user expects them to have one. */
function refuseUnusedOptions(settings: Omit<CompareSettings, 'maxPairs'>): void {
  const { base, head } = settings
  if (isRevision(base) && settings.recording)
    fail('compare(): a race against a revision is not recorded, since its base moves. Leave out "recording".')
  const functions = [isRevision(base) ? head : base, head].filter((side) => typeof side === 'function').length
  const findGiven = (options: string[]) => options.find((option) => option in settings)
  const forRequests = functions === 2 && findGiven(REQUEST_OPTIONS)
  if (forRequests)
    fail(
      `compare(): both sides are functions, which make their own requests, so "${forRequests}" would change nothing. Set it in the app.`,
    )
  const forFunctions = functions === 0 && findGiven(Object.keys(functionEntries))
  if (forFunctions)
    fail(`compare(): "${forFunctions}" is for a side that is a function, and both sides are requests. Leave it out.`)
  if (functions === 1 && settings.fake)
    fail(
      'compare(): "fake" answers only a function\'s calls, and one side is a request. Give both a fakeDaemon() instead.',
    )
  const isLoaded = (settings.concurrency ?? 1) > 1
  if (functions === 1 && isLoaded) fail('compare(): "concurrency" is for two requests, and one side is a function.')
  if (!isLoaded && settings.metrics?.includes('totalTokPerSec'))
    fail('compare(): totalTokPerSec is the rate of a batch, so it needs "concurrency".')
  const ofRuns = functions < 2 && settings.metrics?.find(isRunMetric)
  if (ofRuns)
    fail(`compare(): only a function has ${ofRuns}, so both sides must be functions. Leave it out of "metrics".`)
}

export function checkCompareOptions(options: CompareOptions): CompareSettings {
  const all = [options, options?.base, options?.head].filter(isObject) as Record<string, unknown>[]
  const misplaced = NOT_IN_PAIRS.find((option) => all.some((some) => some[option] !== undefined))
  if (misplaced === 'runs' || misplaced === 'durationMs')
    fail(
      `compare(): it takes as many pairs as it needs, so there is no "${misplaced}". Limit it with "${misplaced === 'runs' ? 'maxPairs' : 'maxTimeMs'}".`,
    )
  if (misplaced)
    fail(
      `compare(): its sides take turns, so there is no "${misplaced}". For load, pass "concurrency", or use sweep().`,
    )
  if ([options?.base, options?.head].some((side) => isObject(side) && 'concurrency' in side))
    fail('compare(): both sides must be under the same load, so "concurrency" is no side\'s. Use sweep() to vary it.')
  if (all.some(({ mode }) => mode === 'cold-then-warm'))
    fail(`compare(): the pairs must be alike, so mode is 'warm' or 'cold'.`)
  const settings = withFakeSource(withoutUndefined(validate(schema, options, 'compare()')))
  refuseUnusedOptions(settings)
  const needsCpu = settings.metrics?.some((metric) => METRICS[metric].isWork)
  return {
    ...(needsCpu && { serverCpu: true }),
    maxPairs: Math.min(MOST_PAIRS, Math.max(DEFAULT_PAIRS, settings.inputs?.length ?? 0)),
    ...settings,
  }
}
