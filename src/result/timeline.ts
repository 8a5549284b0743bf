import type { Decoded } from '../protocol/decode.ts'
import type { CallKind } from '../protocol/dialect.ts'
import type { Exchange, Failure } from '../protocol/exchange.ts'
import type { Span } from '../stats/spans.ts'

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
export const answeredMs = ({ lastOutputMs, endMs }: Pick<TimelineCall, 'lastOutputMs' | 'endMs'>): number =>
  lastOutputMs ?? endMs

/** The longest chain of calls in which each began after the one before had ended. */
export function longestChain(timeline: readonly TimelineCall[]): TimelineCall[] {
  const chain: TimelineCall[] = []
  for (const call of timeline.toSorted((a, b) => answeredMs(a) - answeredMs(b))) {
    const last = chain.at(-1)
    if (!last || call.startMs >= answeredMs(last)) chain.push(call)
  }
  return chain
}

type AnswerCandidate = Pick<TimelineCall, 'kind' | 'error' | 'firstOutputMs' | 'lastOutputMs' | 'endMs'>

/**
 * The call whose answer the user reads: of the generation calls that succeeded, the one that answered last. A call that
 * streamed output is preferred to one that did not.
 */
export function findAnswer<C extends AnswerCandidate>(calls: readonly C[]): C | undefined {
  const generating = calls.filter(({ kind, error }) => kind === 'generation' && !error)
  const streamed = generating.filter(({ firstOutputMs }) => firstOutputMs !== null)
  return (streamed.length > 0 ? streamed : generating).toSorted((a, b) => answeredMs(a) - answeredMs(b)).at(-1)
}

/** `findAnswer` for calls that have no timeline yet. It returns the answer only if that was streamed. */
export function findStreamedAnswer<C extends { exchange: Exchange; decoded: Decoded }>(calls: readonly C[]) {
  const candidates = calls.flatMap((call) => {
    const { streamed, startMs, endMs } = call.exchange
    const outputsMs = (streamed && call.decoded.answer?.outputs.map(({ atMs }) => startMs + atMs)) || []
    const [firstOutputMs, lastOutputMs = null] = [outputsMs[0], outputsMs.at(-1)]
    if (firstOutputMs === undefined) return []
    return {
      call,
      outputsMs,
      kind: 'generation' as const,
      error: null,
      firstOutputMs,
      lastOutputMs,
      endMs: startMs + endMs,
    }
  })
  return findAnswer(candidates)
}

/**
 * Maps each retry to the call that it retries. A retry is a call that starts after a failed call has ended, and repeats
 * its request. `calls` are in the order in which they started.
 */
export function findRetries<C extends { span: Span; failed?: boolean }>(
  calls: readonly C[],
  isSameRequest: (failed: C, later: C) => boolean,
): Map<C, C> {
  const retries = new Map<C, C>()
  const awaitingRetry: C[] = []
  for (const call of calls) {
    const index = awaitingRetry.findIndex((failed) => failed.span[1] <= call.span[0] && isSameRequest(failed, call))
    if (index >= 0) retries.set(call, awaitingRetry.splice(index, 1)[0] as C)
    if (call.failed) awaitingRetry.push(call)
  }
  return retries
}

/** The failed calls that were not retried. A retry always has the step of the call that it repeats. */
export function listUnrecovered(timeline: readonly TimelineCall[]): TimelineCall[] {
  const attempts = timeline.map((call) => ({ call, span: [call.startMs, call.endMs] as Span, failed: !!call.error }))
  const retried = new Set(findRetries(attempts, (a, b) => a.call.step === b.call.step).values())
  return attempts.filter((attempt) => attempt.failed && !retried.has(attempt)).map(({ call }) => call)
}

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
