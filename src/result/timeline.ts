import type { CallKind } from '../protocol/dialect.ts'
import type { Failure } from '../protocol/exchange.ts'

/** One model call of a run. Its times count from the run's start. */
export interface TimelineCall {
  step: string
  kind: CallKind
  model: string | null
  startMs: number
  endMs: number
  streamed: boolean
  /** When its first output came, if it was streamed; and its last. */
  firstOutputMs: number | null
  lastOutputMs: number | null
  /** These four are 0 for a call that was refused. */
  promptTokens: number | null
  cachedTokens: number | null
  outputTokens: number | null
  costUsd: number | null
  error: Failure | null
  /** It is one of the result's samples or errors. */
  sampled: boolean
  /** How many chunks held output. */
  chunks: number
  /** The longest that the app's thread was held up meanwhile. */
  lagMs: number
  /** A mock or the fake daemon answered: at its true pace, or at another. */
  fake: 'paced' | 'scaled' | null
}

/** An app may go on as soon as it has the whole answer, a moment before the server closes the body. */
export const answeredMs = ({ lastOutputMs, endMs }: TimelineCall): number => lastOutputMs ?? endMs

/** The longest chain of calls in which each began after the one before had ended. */
export function longestChain(timeline: readonly TimelineCall[]): TimelineCall[] {
  const chain: TimelineCall[] = []
  for (const call of timeline.toSorted((a, b) => answeredMs(a) - answeredMs(b))) {
    const last = chain.at(-1)
    if (!last || call.startMs >= answeredMs(last)) chain.push(call)
  }
  return chain
}

/** The call whose answer the user reads: the streamed one that ends last, else any that does. */
export function findAnswer<C extends TimelineCall>(calls: readonly C[]): C | undefined {
  const generating = calls.filter(({ kind, error }) => kind === 'generation' && !error)
  const streamed = generating.filter((call) => call.streamed)
  return (streamed.length > 0 ? streamed : generating).toSorted((a, b) => a.endMs - b.endMs).at(-1)
}

/** The failed calls that no retry made good. */
export const listUnrecovered = (timeline: readonly TimelineCall[]): TimelineCall[] =>
  timeline.filter(
    (call, i) =>
      call.error && !timeline.slice(i + 1).some(({ step, startMs }) => step === call.step && startMs >= call.endMs),
  )

/**
 * The first of a run's chunks that can hold the answer: the first while a streamed call is giving output, else the
 * first after the last call has ended. `endMs` is the run's end, which a call in the background may outlast.
 */
export function findFirstByte(
  chunksMs: readonly number[],
  timeline: readonly TimelineCall[],
  endMs: number,
): number | null {
  const giving = (atMs: number) =>
    timeline.some((call) => call.firstOutputMs !== null && call.firstOutputMs <= atMs && atMs <= call.endMs)
  const lastMs = timeline.map(answeredMs).reduce((latest, atMs) => (atMs <= endMs ? Math.max(latest, atMs) : latest), 0)
  return chunksMs.find(giving) ?? chunksMs.find((atMs) => atMs >= lastMs) ?? null
}

/** A part of a run's time: in a step, or with no call in flight. */
export interface Stretch {
  /** `null` for the app's own time. */
  step: string | null
  /** The step that begins as it ends, if any does. */
  next: string | null
  startMs: number
  endMs: number
}

/** The run's time up to `untilMs`, cut into what it was waiting for. Of calls that overlap, that is the last to end. */
export function criticalPath(timeline: readonly TimelineCall[], untilMs: number): Stretch[] {
  const path: Stretch[] = []
  let next: string | null = null
  let atMs = untilMs
  while (atMs > 0) {
    let awaited: TimelineCall | undefined
    for (const call of timeline)
      if (call.startMs < atMs && (!awaited || Math.min(call.endMs, atMs) > awaited.endMs)) awaited = call
    const freeMs = Math.min(awaited?.endMs ?? 0, atMs)
    if (freeMs < atMs) path.push({ step: null, next, startMs: freeMs, endMs: atMs })
    if (!awaited) break
    path.push({ step: awaited.step, next, startMs: awaited.startMs, endMs: freeMs })
    next = awaited.step
    atMs = awaited.startMs
  }
  return path.reverse()
}

export const lengthMs = ({ startMs, endMs }: { startMs: number; endMs: number }): number => endMs - startMs

/** The app's own time, by what follows it. */
export const describeGap = (next: string | null): string =>
  next === null ? "the app's own time after its calls" : `the app's own time before ${next}`
