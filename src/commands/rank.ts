import * as v from 'valibot'
import { runMeasurement, type Stage, type StopRule } from '../engine/run-measurement.ts'
import { Session } from '../engine/session.ts'
import { PROVIDERS } from '../providers/index.ts'
import { makePlan, type Plan, planEndpoint } from '../request/plan.ts'
import { comparisonSeries } from '../request/request-series.ts'
import { type CallMetric, isRunMetric, METRICS } from '../result/metrics/metrics.ts'
import type { Ranked, Ranking, RankingSweep } from '../result/ranking.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { now } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { canonical, isObject, type JsonObject, withoutUndefined } from '../support/json.ts'
import { type Fraction, type Time, time } from '../support/quantities.ts'
import { plain, quote } from '../support/text.ts'
import { matching, onlyOptions, strict, validate, wholeNumber } from '../support/validate.ts'
import type { Budget } from '../verdict/budgets/budget.ts'
import { readBudgets } from '../verdict/budgets/sweep.ts'
import { buildRanking, rankEarly } from '../verdict/comparisons/ranking.ts'
import { DEFAULT_PAIRS, DEFAULT_TOLERANCE, metricName, RULE_VERSION, tolerance } from '../verdict/comparisons/rule.ts'
import { isInterimAnalysis } from '../verdict/comparisons/schedule.ts'
import {
  MOST_PAIRS,
  merged,
  NOT_IN_PAIRS,
  type SharedOptions,
  type SideOptions,
  shared,
  sideOptions,
} from './compare/options.ts'
import { reloadsModel } from './compare/pairs.ts'
import { changedOptions } from './compare/sides.ts'
import { readVary, showValue, type Vary, varySchema, withValue } from './vary.ts'

export interface RankOptions extends SharedOptions {
  /** Two or more variants by name, each with the options in which it differs from the shared ones. */
  variants: Record<string, Omit<SideOptions, 'name'>>
  /** The metric to rank by. @default 'tokPerSec'; 'totalTokPerSec' under `concurrency`; 'latencyMs' for embeddings */
  by?: CallMetric
  /** A budget, or a list of budgets. A variant that breaks one cannot be best. */
  budget?: Budget | readonly Budget[]
  /** One option with its values, such as `{ contextLength: [2048, 8192] }`. Each value gets a ranking. */
  vary?: Omit<Vary, 'rate'>
  /** The largest difference that counts as a tie. For a time, it is at least 5 ms. @default '5%' */
  tolerance?: Fraction
  /** The number of rounds, at least 10. Each measures every variant once. @default until it is decided, at most 300 */
  runs?: number
  /** Time limit for each ranking. No new round starts after it. @default 300_000, or none with `runs` */
  maxTimeMs?: Time
}

const CALLER = 'rank()'

const schema = strict({
  ...shared.entries,
  variants: v.pipe(
    matching<JsonObject>("an object such as { small: { model: 'a' }, large: { model: 'b' } }", isObject),
    v.check((variants) => Object.keys(variants).length > 1, 'must have at least two variants.'),
    v.check((variants) => Object.keys(variants).every((name) => name.trim()), 'has a variant with an empty name.'),
  ),
  by: v.optional(metricName),
  budget: v.optional(v.unknown()),
  vary: v.optional(varySchema),
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
  runs: v.optional(wholeNumber(10, MOST_PAIRS)),
  maxTimeMs: v.optional(time),
})

const variantSchema = strict(v.omit(v.object(sideOptions.entries), ['name']).entries)

/** Each of these replaces the others. */
const PROMPT_OPTIONS = ['prompt', 'messages', 'workload', 'inputTokens']

function planVariant(common: JsonObject, name: string, overrides: unknown, varied?: string): Plan {
  const caller = `rank(), variant ${quote(name)}`
  const own = withoutUndefined(validate(variantSchema, overrides, caller))
  const setByVary = varied && PROMPT_OPTIONS.includes(varied) ? PROMPT_OPTIONS : [varied]
  const clash = setByVary.find((option) => option && option in own)
  if (clash) fail(`${caller}: "${clash}" is set by "vary". Leave it out of the variant.`)
  const options = merged(common, overrides as SideOptions)
  // A server that fixes its context when it starts can still be ranked against one that takes it in the request.
  const { lacks } = PROVIDERS[(options.provider as Plan['provider']) ?? 'ollama'] ?? {}
  if (varied === 'contextLength' && lacks?.includes(varied)) options.contextLength = undefined
  const plan = makePlan(options, caller)
  return plan.mode === 'cold-then-warm'
    ? fail(`${caller}: the rounds must be alike, so mode is 'warm' or 'cold'.`)
    : plan
}

function check(options: RankOptions) {
  const given: JsonObject = withoutUndefined({ ...options })
  const unfit = NOT_IN_PAIRS.find((option) => option !== 'runs' && option in { ...given, ...options?.vary })
  if (unfit)
    fail(`rank(): its variants take turns, so there is no "${unfit}". Use "concurrency", "runs" or "maxTimeMs".`)
  const settings = validate(schema, options, CALLER)
  const { variants, by, budget, vary, tolerance, runs, maxTimeMs, ...common } = given
  if (settings.by && isRunMetric(settings.by))
    fail(`rank(): only an app's function has ${by}. Use compare() for those.`)
  if (settings.by && METRICS[settings.by].isWork) common.serverCpu ??= true
  const { option, values = [null] } = settings.vary ? readVary(settings.vary, CALLER) : {}
  const stages = values.map((value) => {
    const atValue = option ? withValue(common, option, value, CALLER) : common
    return Object.entries(settings.variants).map(([name, overrides]) => planVariant(atValue, name, overrides, option))
  })
  if (by === 'totalTokPerSec' && stages.flat().some(({ concurrency }) => concurrency === 1))
    fail('rank(): totalTokPerSec is the rate of a batch, so it needs a "concurrency" above 1.')
  if (option === 'contextLength' && !stages.flat().some((plan) => plan.contextLength))
    fail('rank(): no variant can set "contextLength" in a request. Start a server for each length, as a variant.')
  const shown = option && values.map((value, i) => showValue(option, value, i, stages[i]?.[0] as Plan))
  const limits = budget === undefined ? [] : readBudgets(budget, CALLER)
  return { ...settings, stages, limits, names: Object.keys(settings.variants), option, values: shown }
}

type Settings = ReturnType<typeof check>

/** Only Ollama's own API reports a load, so on other servers any change of model is assumed to cause one. */
function switchReloads(plans: Plan[]): boolean {
  return plans.some((a, i) =>
    plans.slice(0, i).some((b) => {
      const { lockName, selfHosted } = planEndpoint(a)
      const hidesLoads = selfHosted && [a, b].some(({ provider }) => provider !== 'ollama')
      return (
        lockName === planEndpoint(b).lockName &&
        (reloadsModel(changedOptions(a, b)) || (hidesLoads && a.model !== b.model))
      )
    }),
  )
}

async function planStage(session: Session, settings: Settings, plans: Plan[], index: number): Promise<Stage> {
  const { names, runs = DEFAULT_PAIRS } = settings
  const series = []
  for (const [i, plan] of plans.entries())
    series.push({ ...(await comparisonSeries(session, plan, runs, CALLER, { mayFail: index > 0 })), label: names[i] })
  return { series, switchReloads: switchReloads(plans) }
}

/** Says which variants ignored `vary.contextLength`. */
function noticeFixedContext({ option, stages }: Settings, results: BenchmarkResult[]): BenchmarkResult[] {
  return results.map((result, i) => {
    if (option !== 'contextLength' || stages.flat()[i]?.contextLength) return result
    const message = `This server cannot set its context length in a request, so it ran with its own (${result.conditions.contextLength ?? 'unknown'}) at every value.`
    return { ...result, notices: [...result.notices, { code: 'unused-option', message }] }
  })
}

async function measure(session: Session, settings: Settings): Promise<Ranked> {
  const { names, by, tolerance, runs, option, values, maxTimeMs = runs ? Infinity : 300_000 } = settings
  const rule = { ...settings, ruleVersion: RULE_VERSION }
  let deadlineMs = Infinity
  const stop: StopRule = {
    begin() {
      deadlineMs = now() + maxTimeMs
    },
    timeLeftMs: () => deadlineMs - now(),
    isMet(series) {
      const results = isInterimAnalysis(series[0]?.runs.length ?? 0) && series.map((one) => one.result())
      return now() >= deadlineMs || (results && rankEarly(rule, results) !== undefined)
    },
    notes: () => ({ ruleVersion: RULE_VERSION, ranking: { names, by, tolerance, runs, option, values } }),
    resume({ ranking, ruleVersion = RULE_VERSION }) {
      // A recording does not match addresses, so variants that differ only in those are known by their names.
      if (canonical(ranking?.names) !== canonical(names))
        session.recorder.mismatch([plain(`the variants were ${ranking?.names.join(', ')}`)])
      if (ranking?.runs !== runs) session.recorder.mismatch([`"runs" was ${ranking?.runs ?? 'not given'}`])
      rule.ruleVersion = ruleVersion
    },
  }
  const stages: Stage[] = []
  for (const [i, plans] of settings.stages.entries()) stages.push(await planStage(session, settings, plans, i))
  const summarise = (results: BenchmarkResult[]) => buildRanking(rule, noticeFixedContext(settings, results))
  return runMeasurement(session, { stages, stop, summarise })
}

/**
 * Ranks models, quantizations or servers. Each round measures every variant once, in random order, until it is clear
 * which of them are behind the leader. With `vary`, it does so for each value.
 *
 * @example
 * const variants = { Q8_0: { model: 'qwen2.5:7b-instruct-q8_0' }, Q4_0: { model: 'qwen2.5:7b-instruct-q4_0' } }
 * const { best } = await rank({ prompt: 'Explain recursion.', variants })
 */
export function rank(options: RankOptions & { vary: object }): Promise<RankingSweep>
export function rank(options: RankOptions & { vary?: undefined }): Promise<Ranking>
export function rank(options: RankOptions): Promise<Ranking | RankingSweep>
export function rank(...args: [options: RankOptions]): Promise<Ranked> {
  return Session.start('rank', () => check(onlyOptions(CALLER, args)), measure)
}
