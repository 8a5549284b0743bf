import type { Conditions, TimedBy } from '../types.ts'
import type { CallMetric, MetricName, Metrics } from './metrics.ts'

/** The metrics that either clock can time, each with its two sources. The first is the one to prefer. */
const SOURCES = {
  tokPerSec: { server: 'serverTokPerSec', client: 'clientTokPerSec' },
  ttftMs: { client: 'clientTtftMs', server: 'serverTtftMs' },
} as const

type TwoClockMetric = keyof typeof SOURCES

export const hasTwoClocks = (metric: MetricName): metric is TwoClockMetric => Object.hasOwn(SOURCES, metric)

const clocksFor = (metric: TwoClockMetric) => Object.keys(SOURCES[metric]) as [TimedBy, TimedBy]

/** With no clock, the call has the metric by neither, so either will do. */
export const onClock = (metric: TwoClockMetric, clock: TimedBy | null): CallMetric => SOURCES[metric][clock ?? 'client']

/** The clock that two sets of calls share when each prefers another. */
export const fallbackClock = (metric: TwoClockMetric): TimedBy => clocksFor(metric)[1]

/** One source for all the calls, so that no statistic mixes the two. */
export function chooseClocks(calls: readonly Metrics[]): Conditions['timedBy'] {
  const choose = (metric: TwoClockMetric) =>
    clocksFor(metric).find((clock) => calls.some((call) => call[onClock(metric, clock)] !== null)) ?? null
  return { tokPerSec: choose('tokPerSec'), ttftMs: choose('ttftMs') }
}
