// Decides what a call is to its run: awaited, in the background, or perhaps made for another run.

import type { Exchange } from '../../protocol/exchange.ts'
import type { Run } from '../../result/run.ts'
import type { Span } from '../../stats/spans.ts'
import type { Returned } from '../returned.ts'

/** A model call that started too long after its run to be counted. */
export interface LateCall {
  route: string
  startMs: number
}

/** A call from its start until it was answered. */
interface TimedCall {
  span: Span
  streamed: boolean
  wasClosed: boolean
}

/** Whether the app closed a call, or gave up on it, before it had ended. */
export const wasClosed = ({ abandoned, failure }: Exchange): boolean => abandoned || failure?.kind === 'timeout'

/**
 * A run cannot end before the answer that it returned. If the return value could hide a stream, and every streamed
 * call outlasts the function, the run ends with the first of those calls.
 */
export function findHiddenEnd(calls: readonly TimedCall[], { endMs, mayHold }: Returned): number | undefined {
  const streams = calls.filter(({ streamed }) => streamed)
  const [first] = streams
  if (!first || !mayHold || endMs === null || (mayHold === 'closure' && first.span[0] > endMs)) return undefined
  return streams.every(({ span, wasClosed }) => span[1] > endMs && !wasClosed) ? first.span[1] : undefined
}

export const holdsMiddleOf = ([startMs, endMs]: Span, [fromMs, toMs]: Span): boolean =>
  startMs <= (fromMs + toMs) / 2 && (fromMs + toMs) / 2 <= endMs

/**
 * A background call starts after its run has ended, or is left running once everything that the run waited for has
 * been answered. A call that starts earlier never counts, because speed alone decides whether it outlasts the run.
 */
export function findBackground(calls: readonly Omit<TimedCall, 'streamed'>[], endMs: number | null) {
  const runEndMs = endMs ?? Infinity
  const awaited = calls.filter(({ span }) => span[1] <= runEndMs)
  const lastAwaitedMs = awaited.reduce((latest, { span }) => Math.max(latest, span[1]), -Infinity)
  return calls.map(({ span: [startMs, answeredMs], wasClosed }) => {
    if (startMs > runEndMs) return { background: true, startedLate: true }
    const isLeftRunning = awaited.length > 0 && startMs >= lastAwaitedMs && answeredMs > runEndMs && !wasClosed
    return isLeftRunning ? { background: true } : {}
  })
}

const SHARED_QUEUE = 'calls that could not be told apart by run, as when runs share a queue'

/**
 * A shared queue starts one run's job in the async context of another, so the call is counted for the wrong run. The
 * sign of that is a call which outlasts the run that it was counted for, while another run waits with no call open.
 * Returns the reason to give in `unseen`, if the runs show that sign.
 */
export function findSharedQueue(runs: readonly Run[], late: readonly LateCall[], concurrency = 1): string | undefined {
  const periods = runs.flatMap(({ app, calls }) => {
    if (!app || app.endMs === null) return []
    const span: Span = [app.startMs, app.startMs + app.endMs]
    const own = calls.flatMap(({ place }) => (place ? [place.span] : []))
    return { span, own, outlasting: own.filter((call) => !holdsMiddleOf(span, call)) }
  })
  if (new Set(periods.map(({ own, outlasting }) => own.length - outlasting.length)).size <= 1) return undefined
  const suspects = [
    ...periods.flatMap(({ outlasting }) => outlasting),
    ...late.map(({ startMs }): Span => [startMs, startMs]),
  ]
  const waiting = periods.filter(({ own }) => concurrency > 1 || own.length === 0)
  const isAwaitedElsewhere = (call: Span) =>
    waiting.some(
      ({ span, own }) =>
        span[0] <= call[0] && holdsMiddleOf(span, call) && !own.some((other) => holdsMiddleOf(other, call)),
    )
  if (!suspects.some(isAwaitedElsewhere)) return undefined
  return concurrency > 1
    ? `${SHARED_QUEUE} (leave out "concurrency", or wrap each job in AsyncResource.bind)`
    : `${SHARED_QUEUE} (pass scope: 'process')`
}
