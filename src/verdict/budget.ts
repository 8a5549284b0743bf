import * as v from 'valibot'
import { byMetric, METRIC_NAMES, METRICS, type MetricName } from '../result/metrics.ts'
import { STAT_NAMES, type StatName } from '../stats/summary.ts'
import { fail } from '../support/errors.ts'
import { type Share, share, time } from '../support/quantities.ts'
import { amount, refuseUndefined, strict, validate } from '../support/validate.ts'

/** Both ends are inclusive. A time may be a string such as `'1.5s'`, and a spread one such as `'10%'`. */
export interface Range {
  min?: number | string
  max?: number | string
}

export type Budget = { [M in MetricName]?: { [S in StatName]?: Range } } & { errorRate?: { max: Share } }

export interface Bound {
  side: 'min' | 'max'
  value: number
  /** The limit itself does not pass. */
  strict?: boolean
}

export type Limit = Bound & ({ metric: MetricName; stat: StatName } | { metric: 'errorRate'; stat?: undefined })

export const quantitySchema = (metric: MetricName, stat?: StatName) =>
  stat === 'spread' ? share : METRICS[metric].unit === 'ms' ? time : amount

export const rangeSchema = (metric: MetricName, stat?: StatName) => {
  const end = v.optional(quantitySchema(metric, stat))
  return v.optional(
    v.pipe(
      strict({ min: end, max: end }),
      v.check(({ min, max }) => min !== undefined || max !== undefined, 'needs a min or a max.'),
      v.check(({ min = 0, max = Infinity }) => min <= max, 'has a min above its max.'),
    ),
  )
}

export const listBounds = (range: { min?: number; max?: number } | undefined): Bound[] =>
  (['min', 'max'] as const).flatMap((side) => (range?.[side] === undefined ? [] : { side, value: range[side] }))

const budgetSchema = () =>
  strict({
    ...byMetric(METRIC_NAMES, (metric) =>
      v.optional(strict(Object.fromEntries(STAT_NAMES.map((stat) => [stat, rangeSchema(metric, stat)])))),
    ),
    errorRate: v.optional(strict({ max: share })),
  })

export function readBudget(budget: unknown, where: string): Limit[] {
  const { errorRate, ...metrics } = validate(budgetSchema(), budget, where)
  refuseUndefined(budget, where)
  const empty = METRIC_NAMES.find((metric) => metrics[metric] && Object.keys(metrics[metric]).length === 0)
  if (empty)
    fail(`${where}: "${empty}" sets no limit. Write it like { ${empty}: { median: { max: 400 } } }, or leave it out.`)
  const limits: Limit[] = METRIC_NAMES.flatMap((metric) =>
    STAT_NAMES.flatMap((stat) => listBounds(metrics[metric]?.[stat]).map((bound) => ({ metric, stat, ...bound }))),
  )
  for (const { metric, stat, side } of limits) {
    if (stat && METRICS[metric].unit === 'tok/s' && side === 'min' && stat.startsWith('p9')) {
      fail(
        `${where}: a minimum on the ${stat} of ${metric} checks only the fastest calls. The slow tail of a rate is p5: use that.`,
      )
    }
  }
  if (errorRate) limits.push({ metric: 'errorRate', side: 'max', value: errorRate.max })
  return limits.length > 0
    ? limits
    : fail(`${where}: the budget sets no limit. Write it like { ttftMs: { p95: { max: 400 } } }.`)
}

export const isWithin = (value: number, { side, value: limit, strict }: Bound): boolean =>
  value === limit ? !strict : side === 'min' ? value > limit : value < limit
