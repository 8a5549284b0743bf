// Whether a server kept up with open-loop load, and whether the load lasted long enough to tell.

import { median } from '../../stats/summary.ts'
import { count } from '../../support/text.ts'
import { formatMs, formatShort } from '../format.ts'
import type { BenchmarkResult, Sample } from '../types.ts'

export type CallTiming = Pick<Sample, 'wallMs' | 'clientTtftMs'> & { atMs: number }

export const MIN_TEST_PERIOD_CALLS = 30
const FEWEST_TO_SHOW_GROWTH = 20
/** A test period must last at least `leastMs`, and at least `calls` times as long as one call. */
const MIN_TEST_PERIOD = { leastMs: 2000, calls: 10 }
/** A wait is steady if it grows by less than this fraction of the elapsed time, or by less than `ms` in total. */
const STEADY_WAIT = { growth: 0.03, ms: 100 }

const WAITS = { clientTtftMs: 'TTFT', wallMs: "A call's time" } as const

interface Backlog {
  label: string
  fromMs: number
  toMs: number
  /** The growth of the wait divided by the elapsed time. It equals arrival rate ÷ completion rate − 1. */
  growth: number
}

const inOrder = (calls: readonly CallTiming[]) => calls.toSorted((a, b) => a.atMs - b.atMs)
const countEdge = (calls: number) => Math.max(3, Math.round(calls / 20))

function findGrowth(ordered: CallTiming[], wait: keyof typeof WAITS): Backlog | undefined {
  const calls = ordered.filter((call) => call[wait] !== null)
  if (calls.length < FEWEST_TO_SHOW_GROWTH) return undefined
  const edge = countEdge(calls.length)
  const atEdges = (field: keyof CallTiming) =>
    [calls.slice(0, edge), calls.slice(-edge)].map((some) => median(some.map((call) => call[field])) ?? 0)
  const [[fromMs = 0, toMs = 0], [firstMs = 0, lastMs = 0]] = [atEdges(wait), atEdges('atMs')]
  // Calls of varied sizes also differ from their neighbours, so use that difference as the noise level.
  const noiseMs = median(calls.slice(1).map((call, i) => Math.abs((call[wait] ?? 0) - (calls[i]?.[wait] ?? 0)))) ?? 0
  const growth = (toMs - fromMs) / (lastMs - firstMs)
  const isGrowing = growth > STEADY_WAIT.growth && toMs - fromMs > Math.max(STEADY_WAIT.ms, 3 * noiseMs)
  return isGrowing ? { label: WAITS[wait], fromMs, toMs, growth } : undefined
}

/** Detects a growing queue: the last calls waited longer than the first, by more than noise explains. */
export function findBacklog(calls: readonly CallTiming[]): Backlog | undefined {
  const ordered = inOrder(calls)
  return findGrowth(ordered, 'clientTtftMs') ?? findGrowth(ordered, 'wallMs')
}

/** How long a test period must be. It uses the first calls, which met no queue. */
export function minTestPeriodMs(calls: readonly CallTiming[]): number {
  const first = inOrder(calls).slice(0, countEdge(calls.length))
  return Math.max(MIN_TEST_PERIOD.leastMs, MIN_TEST_PERIOD.calls * (median(first.map(({ wallMs }) => wallMs)) ?? 0))
}

/** Skips later turns of a conversation, whose prompts are longer and whose start depends on the server. */
const listTimings = (samples: readonly Sample[]): CallTiming[] =>
  samples.filter((sample): sample is Sample & CallTiming => sample.atMs !== null && (sample.turn ?? 1) === 1)

export function describeBacklog(samples: readonly Sample[]): string | undefined {
  const backlog = findBacklog(listTimings(samples))
  if (!backlog) return undefined
  const { label, fromMs, toMs, growth } = backlog
  const ended = Number.isFinite(growth) ? `, about ${formatShort(100 / (1 + growth), -1)} for every 100` : ''
  return `Calls ended more slowly than they came${ended}. ${label} rose from ${formatMs(fromMs)} to ${formatMs(toMs)}, so the times depend on how long the load lasted. Lower the rate.`
}

/** Explains why a load that showed no queue was too short to rule one out. */
export function describeShortTestPeriod({
  samples,
  errors,
}: Pick<BenchmarkResult, 'samples' | 'errors'>): string | undefined {
  const calls = inOrder(listTimings(samples))
  if (samples.length === 0 || findBacklog(calls)) return undefined
  const [sent, neededMs] = [samples.length + errors.length, minTestPeriodMs(calls)]
  const heldMs = samples.reduce((last, { atMs }) => Math.max(last, atMs ?? 0), 0)
  if (sent >= MIN_TEST_PERIOD_CALLS && heldMs >= neededMs) return undefined
  return `${count(sent, 'call')} in ${formatMs(heldMs)} cannot show whether a queue would grow at this rate. That takes ${MIN_TEST_PERIOD_CALLS} calls and ${formatMs(neededMs)} or more: raise "runs" or "durationMs".`
}
