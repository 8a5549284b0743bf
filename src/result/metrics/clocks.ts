import type { Conditions, TimedBy } from '../types.ts'
import type { CallMetric, MetricName, Metrics } from './metrics.ts'

/** The metrics that either the server or the client can time. The first source listed is preferred. */
const SOURCES = {
  tokPerSec: { server: 'serverTokPerSec', client: 'clientTokPerSec' },
  ttftMs: { client: 'clientTtftMs', server: 'serverTtftMs' },
} as const

type TwoClockMetric = keyof typeof SOURCES

export const hasTwoClocks = (metric: MetricName): metric is TwoClockMetric => Object.hasOwn(SOURCES, metric)

const clocksFor = (metric: TwoClockMetric) => Object.keys(SOURCES[metric]) as [TimedBy, TimedBy]

/** The metric that holds one clock's value. If `clock` is `null`, both are `null`, so either will do. */
export const onClock = (metric: TwoClockMetric, clock: TimedBy | null): CallMetric => SOURCES[metric][clock ?? 'client']

/** The clock to use when two results prefer different ones. */
export const fallbackClock = (metric: TwoClockMetric): TimedBy => clocksFor(metric)[1]

/** Chooses one clock for all the calls, so that no statistic mixes the two. */
export function chooseClocks(calls: readonly Metrics[]): Conditions['timedBy'] {
  const choose = (metric: TwoClockMetric) =>
    clocksFor(metric).find((clock) => calls.some((call) => call[onClock(metric, clock)] !== null)) ?? null
  return { tokPerSec: choose('tokPerSec'), ttftMs: choose('ttftMs') }
}
