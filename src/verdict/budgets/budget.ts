import * as v from 'valibot'
import { byMetric, isRunMetric, METRIC_NAMES, METRICS, type MetricName } from '../../result/metrics/metrics.ts'
import type { Totals } from '../../result/types.ts'
import { STAT_NAMES, type StatName } from '../../stats/summary.ts'
import { fail } from '../../support/errors.ts'
import { type Fraction, fraction, time } from '../../support/quantities.ts'
import { amount, refuseUndefined, strict, validate } from '../../support/validate.ts'

/** A limit, inclusive at both ends. A time may be a string such as `'1.5s'`, and a spread one such as `'10%'`. */
export interface Range {
  /** The lowest value that passes. */
  min?: number | string
  /** The highest value that passes. */
  max?: number | string
}

/** Limits that each single call, or each run of an app, must meet. For `itlMs`, every gap of the call must. */
export type CallLimits = { [M in MetricName]?: Range }

/** Limits by metric and statistic, such as `{ ttftMs: { p95: { max: 400 } } }`. */
export type Budget = { [M in MetricName]?: { [S in StatName]?: Range } } & {
  /** The largest fraction of calls that may fail. */
  errorRate?: { max: Fraction }
  /** Limits on the result's `totals`, which cover all streams together. */
  totals?: { [T in keyof Totals]?: Range }
  /** The smallest fraction of all calls, failed ones included, that must meet all of `limits`. */
  goodput?: { min: Fraction; limits: CallLimits }
}

export interface Bound {
  side: 'min' | 'max'
  value: number
  /** The limit itself does not pass. */
  strict?: boolean
}

export type MetricBound = Bound & { metric: MetricName }

export type Limit = Bound &
  (
    | { metric: MetricName; stat: StatName }
    | { metric: 'errorRate' }
    | { metric: 'totals'; total: keyof Totals }
    | { metric: 'goodput'; limits: MetricBound[] }
  )

const TOTALS = ['tokPerSec', 'callsPerSec', 'sentPerSec', 'durationMs', 'costUsd', 'energyJ', 'joulesPerToken'] as const

export const quantitySchema = (metric: MetricName, stat?: StatName) =>
  stat === 'spread' ? fraction : METRICS[metric].unit === 'ms' ? time : amount

const rangeSchema = (quantity: v.GenericSchema<unknown, number>) => {
  const end = v.optional(quantity)
  return v.optional(
    v.pipe(
      strict({ min: end, max: end }),
      v.check(({ min, max }) => min !== undefined || max !== undefined, 'needs a min or a max.'),
      v.check(({ min = 0, max = Infinity }) => min <= max, 'has a min above its max.'),
    ),
  )
}

const listBounds = (range: { min?: number; max?: number } | undefined): Bound[] =>
  (['min', 'max'] as const).flatMap((side) => (range?.[side] === undefined ? [] : { side, value: range[side] }))

const budgetSchema = () =>
  strict({
    ...byMetric(METRIC_NAMES, (metric) =>
      v.optional(
        strict(Object.fromEntries(STAT_NAMES.map((stat) => [stat, rangeSchema(quantitySchema(metric, stat))]))),
      ),
    ),
    errorRate: v.optional(strict({ max: fraction })),
    totals: v.optional(
      strict(Object.fromEntries(TOTALS.map((total) => [total, rangeSchema(total === 'durationMs' ? time : amount)]))),
    ),
    goodput: v.optional(strict({ min: fraction, limits: v.unknown() })),
  })

export function readCallLimits(given: unknown, where: string): MetricBound[] {
  const schema = strict(byMetric(METRIC_NAMES, (metric) => rangeSchema(quantitySchema(metric))))
  const ranges = validate(schema, given, `${where}: the limits`)
  refuseUndefined(given, `${where}: the limits`)
  const limits = METRIC_NAMES.flatMap((metric) => listBounds(ranges[metric]).map((bound) => ({ metric, ...bound })))
  if (limits.length === 0) fail(`${where}: give at least one limit, as in { ttftMs: { max: 400 } }.`)
  if (new Set(limits.map(({ metric }) => isRunMetric(metric))).size > 1)
    fail(`${where}: it counts either calls or runs, so give limits on the metrics of one of the two.`)
  return limits
}

export function readBudget(budget: unknown, where: string): Limit[] {
  const { errorRate, totals, goodput, ...metrics } = validate(budgetSchema(), budget, where)
  refuseUndefined(budget, where)
  const empty = METRIC_NAMES.find((metric) => metrics[metric] && Object.keys(metrics[metric]).length === 0)
  if (empty)
    fail(`${where}: "${empty}" sets no limit. Write it like { ${empty}: { median: { max: 400 } } }, or leave it out.`)
  if (totals && Object.keys(totals).length === 0)
    fail(`${where}: "totals" sets no limit. Write it like { totals: { tokPerSec: { min: 400 } } }, or leave it out.`)
  const ofStats = METRIC_NAMES.flatMap((metric) =>
    STAT_NAMES.flatMap((stat) => listBounds(metrics[metric]?.[stat]).map((bound) => ({ metric, stat, ...bound }))),
  )
  for (const { metric, stat, side } of ofStats) {
    if (METRICS[metric].unit === 'tok/s' && side === 'min' && stat.startsWith('p9')) {
      fail(
        `${where}: a minimum on the ${stat} of ${metric} checks only the fastest calls. The slow tail of a rate is p5: use that.`,
      )
    }
  }
  const limits: Limit[] = ofStats
  for (const total of TOTALS)
    for (const bound of listBounds(totals?.[total])) limits.push({ metric: 'totals', total, ...bound })
  if (goodput) {
    const each = readCallLimits(goodput.limits, `${where}: goodput`)
    limits.push({ metric: 'goodput', side: 'min', value: goodput.min, limits: each })
  }
  if (errorRate) limits.push({ metric: 'errorRate', side: 'max', value: errorRate.max })
  return limits.length > 0
    ? limits
    : fail(`${where}: the budget sets no limit. Write it like { ttftMs: { p95: { max: 400 } } }.`)
}

export const isWithin = (value: number, { side, value: limit, strict }: Bound): boolean =>
  value === limit ? !strict : side === 'min' ? value > limit : value < limit
