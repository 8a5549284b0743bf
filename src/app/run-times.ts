import { buildTimeline } from '../result/build/run-result.ts'
import type { Call } from '../result/call.ts'
import type { AppRun } from '../result/run.ts'
import { findFirstByte } from '../result/timeline.ts'
import { roundMs } from '../support/round-ms.ts'
import type { ObservePlan } from './plan.ts'
import type { Returned } from './returned.ts'

/** When the first byte of the answer left the function, from the start of the run. */
function chooseFirstByte(returned: Returned, { firstByte }: ObservePlan, { startMs, calls }: MeasuredCalls) {
  const { endMs, chunksMs, acceptedMs } = returned
  if (endMs === null) return null
  const since = (atMs: number) => roundMs(atMs - startMs)
  if (!chunksMs) return since(endMs)
  if (firstByte) return acceptedMs === undefined ? null : since(acceptedMs)
  // If a call went unmeasured, a stream's opening frame cannot be told from the first chunk of the answer.
  return calls && findFirstByte(chunksMs.map(since), buildTimeline(calls, startMs), since(endMs))
}

/** A shorter or quicker answer can end before even a streaming route has forwarded any of it. */
const isSlowEnough = (reads: number, spanMs: number) => (reads >= 5 && spanMs >= 10) || spanMs >= 100

/** Whether the first byte left the function before the model's answer ended. `undefined` if that cannot be told. */
function didStreamThrough(
  returned: Returned,
  { firstByte }: ObservePlan,
  { outputsMs }: MeasuredCalls,
): boolean | undefined {
  const { endMs, chunksMs, acceptedMs = Infinity } = returned
  if (endMs === null) return undefined
  const [firstMs, lastMs] = [outputsMs[0], outputsMs.at(-1)]
  if (!chunksMs || firstMs === undefined || lastMs === undefined) return false
  if (firstByte ? acceptedMs < lastMs : chunksMs.some((atMs) => firstMs <= atMs && atMs < lastMs)) return true
  return isSlowEnough(new Set(outputsMs).size, lastMs - firstMs) ? false : undefined
}

interface MeasuredCalls {
  startMs: number
  /** `null` if some of the run's calls could not be measured. */
  calls: readonly Call[] | null
  /** When each chunk of the streamed answer arrived. */
  outputsMs: readonly number[]
  /** The end of a streamed answer that the return value hid, and that was therefore not read. */
  hiddenEndMs?: number
}

export const timeRun = (returned: Returned, plan: ObservePlan, run: MeasuredCalls): AppRun => ({
  startMs: run.startMs,
  endMs: returned.endMs && roundMs((run.hiddenEndMs ?? returned.endMs) - run.startMs),
  firstByteMs: run.hiddenEndMs ? null : chooseFirstByte(returned, plan, run),
  streamsThrough: run.hiddenEndMs ? undefined : didStreamThrough(returned, plan, run),
  error: returned.error,
  brokeMs: returned.brokeMs && roundMs(returned.brokeMs - run.startMs),
  unread: returned.unread,
})
