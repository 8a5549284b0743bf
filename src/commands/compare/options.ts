import * as v from 'valibot'
import type { AppFunction } from '../../app/invoke.ts'
import { type FunctionOptions, functionEntries } from '../../app/plan.ts'
import { type CommonOptions, commonEntries } from '../../engine/options.ts'
import { type BenchmarkOptions, benchmarkEntries } from '../../request/options.ts'
import { type ComparedMetric, isRunMetric, METRICS } from '../../result/metrics/metrics.ts'
import { isRevision, type RevisionOptions, revisionSchema } from '../../revision/options.ts'
import { fail } from '../../support/errors.ts'
import { isObject, withoutUndefined } from '../../support/json.ts'
import { type Share, type Time, time } from '../../support/quantities.ts'
import { flag, matching, strict, text, validate, wholeNumber } from '../../support/validate.ts'
import { DEFAULT_PAIRS, DEFAULT_TOLERANCE, metricList, tolerance } from '../../verdict/comparisons/rule.ts'

/** These belong to the comparison as a whole, or make no sense in pairs. */
const NOT_IN_PAIRS = ['runs', 'durationMs', 'rate', 'maxInFlight', 'arrivals', 'shard', 'startAt'] as const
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

type SharedOptions = Omit<Partial<BenchmarkOptions>, (typeof NOT_IN_PAIRS)[number]>

/** Overrides the shared options. `body` is merged into the shared one. */
export type SideOptions = Omit<SharedOptions, (typeof NOT_FOR_A_SIDE)[number]>

export interface CompareOptions<Input = unknown, Chunk = Buffer>
  extends SharedOptions,
    CommonOptions,
    FunctionOptions<Input, Chunk> {
  /** With `{ ref }`, the head as it was at that revision; with `{ snapshot }`, the request in that file. A function is measured as by `observe`. */
  base: SideOptions | ((input: Input) => unknown) | RevisionOptions | { snapshot: string }
  /** @default the shared options */
  head?: SideOptions | ((input: Input) => unknown)
  /** @default tokPerSec, ttftMs and latencyMs; under `concurrency` also totalTokPerSec, and under `serverCpu` serverCpuMs; latencyMs alone for embeddings; between two functions also runMs, firstByteMs and runCostUsd */
  metrics?: readonly ComparedMetric[]
  /** The change that does not matter; for a time, at least 5 ms. @default '5%' */
  tolerance?: Share
  /** @default 300, or one for each input where that is more */
  maxPairs?: number
  /** No pair starts after this long. @default 300_000 */
  maxTimeMs?: Time
  /** Allow sides that differ in more than one option. @default false */
  severalChanges?: boolean
}

const MOST_PAIRS = 10_000

const shared = v.omit(v.object({ ...benchmarkEntries, model: v.optional(text) }), NOT_IN_PAIRS)
const sideOptions = strict(v.omit(shared, NOT_FOR_A_SIDE).entries)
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

/** An option that would change nothing is refused, since the user believes that it does. */
function refuseIdleOptions(settings: Omit<CompareSettings, 'maxPairs'>): void {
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
  const settings = withoutUndefined(validate(schema, options, 'compare()'))
  refuseIdleOptions(settings)
  const needsCpu = settings.metrics?.some((metric) => METRICS[metric].isWork)
  return {
    ...(needsCpu && { serverCpu: true }),
    maxPairs: Math.min(MOST_PAIRS, Math.max(DEFAULT_PAIRS, settings.inputs?.length ?? 0)),
    ...settings,
  }
}
