import type { Decoded } from '../protocol/decode.ts'
import type { Exchange } from '../protocol/exchange.ts'
import { buildTimeline } from '../result/build/run-result.ts'
import type { Call } from '../result/call.ts'
import type { AppRun } from '../result/run.ts'
import { findFirstByte, type TimelineCall } from '../result/timeline.ts'
import { toMicros } from '../support/micros.ts'
import type { ObservePlan } from './plan.ts'
import type { Returned } from './returned.ts'

/** When the first byte of the answer left the function, from the start of the run. */
function chooseFirstByte(
  { endMs, chunksMs, acceptedMs }: Returned,
  { firstByte }: ObservePlan,
  timeline: TimelineCall[] | null,
  startMs: number,
) {
  if (endMs === null) return null
  const since = (atMs: number) => toMicros(atMs - startMs)
  if (!chunksMs) return since(endMs)
  if (firstByte) return acceptedMs === undefined ? null : since(acceptedMs)
  // If a call went unmeasured, a stream's opening frame cannot be told from the first chunk of the answer.
  return timeline && findFirstByte(chunksMs.map(since), timeline, since(endMs))
}

/** A shorter or quicker answer can end before even a streaming route has forwarded any of it. */
const isSlowEnough = (reads: number, spanMs: number) => (reads >= 5 && spanMs >= 10) || spanMs >= 100

/** Whether the first byte left the function before the model's answer ended. `undefined` if that cannot be told. */
function didStreamThrough(
  { endMs, chunksMs, acceptedMs = Infinity }: Returned,
  { firstByte }: ObservePlan,
  outputsMs: readonly number[],
): boolean | undefined {
  if (endMs === null) return undefined
  const [firstMs, lastMs] = [outputsMs[0], outputsMs.at(-1)]
  if (!chunksMs || firstMs === undefined || lastMs === undefined) return false
  if (firstByte ? acceptedMs < lastMs : chunksMs.some((atMs) => firstMs <= atMs && atMs < lastMs)) return true
  return isSlowEnough(new Set(outputsMs).size, lastMs - firstMs) ? false : undefined
}

/** When the streamed call that ended last gave its output. */
export function listAnswerOutputs(landed: readonly { exchange: Exchange; decoded: Decoded }[]): number[] {
  const streams = landed.map(({ exchange, decoded }) =>
    exchange.streamed ? (decoded.answer?.outputs.map(({ atMs }) => exchange.startMs + atMs) ?? []) : [],
  )
  return streams.sort((a, b) => (b.at(-1) ?? 0) - (a.at(-1) ?? 0))[0] ?? []
}

interface Watched {
  startMs: number
  /** `null` if some of the run's calls could not be measured. */
  calls: readonly Call[] | null
  outputsMs: readonly number[]
}

export const timeRun = (returned: Returned, plan: ObservePlan, { startMs, calls, outputsMs }: Watched): AppRun => ({
  startMs,
  endMs: returned.endMs && toMicros(returned.endMs - startMs),
  firstByteMs: chooseFirstByte(returned, plan, calls && buildTimeline(calls, startMs), startMs),
  streamsThrough: didStreamThrough(returned, plan, outputsMs),
  error: returned.error,
  brokeMs: returned.brokeMs && toMicros(returned.brokeMs - startMs),
  unread: returned.unread,
})
