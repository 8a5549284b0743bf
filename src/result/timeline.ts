import type { Decoded } from '../protocol/decode.ts'
import type { CallKind } from '../protocol/dialect.ts'
import type { Exchange, Failure } from '../protocol/exchange.ts'
import type { Span } from '../stats/spans.ts'

/** One model call of an app's run. Its times are in milliseconds from the start of the run. */
export interface TimelineCall {
  /** The name of the step that the call belongs to. */
  step: string
  /** Whether it generates, embeds or reranks. */
  kind: CallKind
  /** The model that the request named. */
  model: string | null
  /** When the request was sent. */
  startMs: number
  /** When the response ended or failed. */
  endMs: number
  /** Whether the response was a stream. */
  streamed: boolean
  /** When the first output arrived; `null` unless it was streamed. */
  firstOutputMs: number | null
  /** When the last output arrived. */
  lastOutputMs: number | null
  /** Prompt tokens, cached ones included; 0 if the server refused the call. */
  promptTokens: number | null
  /** Prompt tokens that came from the server's cache; 0 if it refused the call. */
  cachedTokens: number | null
  /** Generated tokens; 0 if the server refused the call. */
  outputTokens: number | null
  /** The cost in US dollars; 0 if the server refused the call. */
  costUsd: number | null
  /** Why the call failed, or `null`. */
  error: Failure | null
  /** True for the loser of a hedged request, which the app closed because another attempt had answered. */
  superseded?: boolean
  /** True if the run did not wait for the call. It counts in calls, tokens and cost, but not in the run's times. */
  background?: boolean
  /** True for a Gemini interaction or an AI Gateway rerank call, which a baseline of an earlier release leaves out. */
  newerRoute?: boolean
  /** True if `match: 'step'` answered a call that was not recorded. Its times only place it, and were not measured. */
  edited?: boolean
  /** Whether the call is also in the result's `samples` or `errors`. */
  sampled: boolean
  /** How many chunks held output. */
  chunks: number
  /** The longest that the app's event loop was blocked during the call. */
  lagMs: number
  /** Set if a mock or the fake daemon answered: `'paced'` in real time, `'scaled'` at another speed. */
  fake: 'paced' | 'scaled' | null
}

/** When the app had the whole answer, which can be a moment before the server closes the body. */
export const answeredMs = ({ lastOutputMs, endMs }: Pick<TimelineCall, 'lastOutputMs' | 'endMs'>): number =>
  lastOutputMs ?? endMs

/** The longest chain of calls in which each began after the one before had ended. */
export function longestChain(timeline: readonly TimelineCall[]): TimelineCall[] {
  const chain: TimelineCall[] = []
  for (const call of timeline.filter(({ background }) => !background).sort((a, b) => answeredMs(a) - answeredMs(b))) {
    const last = chain.at(-1)
    if (!last || call.startMs >= answeredMs(last)) chain.push(call)
  }
  return chain
}

type AnswerCandidate = Pick<
  TimelineCall,
  'kind' | 'error' | 'superseded' | 'background' | 'firstOutputMs' | 'lastOutputMs' | 'endMs'
>

/**
 * The call whose answer the user reads: of the generation calls that succeeded, the one that answered last. A call that
 * streamed output is preferred to one that did not.
 */
export function findAnswer<C extends AnswerCandidate>(calls: readonly C[]): C | undefined {
  const succeeded = calls.filter(({ kind, error, superseded }) => kind === 'generation' && !error && !superseded)
  const awaited = succeeded.filter(({ background }) => !background)
  const generating = awaited.length > 0 ? awaited : succeeded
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
 * When the app sent the first chunk that can contain the answer: the first while a call was streaming output, or else
 * the first after the last call. Calls that outlast `endMs`, the end of the run, are ignored.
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

/** A period of a run, spent either waiting for a step or in the app's own code. */
export interface Stretch {
  /** `null` for the app's own time. */
  step: string | null
  /** The step that starts when this period ends, if any. */
  next: string | null
  startMs: number
  endMs: number
}

/** Splits the run, up to `untilMs`, by what it was waiting for. Among overlapping calls, that is the last to end. */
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

export const describeGap = (next: string | null): string =>
  next === null ? "the app's own time after its calls" : `the app's own time before ${next}`
