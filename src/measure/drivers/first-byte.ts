import { findFirstByte, type TimelineCall } from '../../result/timeline.ts'
import { toMicros } from '../../support/micros.ts'
import type { ObservePlan } from '../observe-plan.ts'
import type { Returned } from './returned.ts'

/** When the first byte of the answer left the function, from the start of the run. */
export function chooseFirstByte(
  { endMs, chunksMs, acceptedMs }: Returned,
  { firstByte }: ObservePlan,
  timeline: TimelineCall[] | null,
  startMs: number,
) {
  if (endMs === null) return null
  const since = (atMs: number) => toMicros(atMs - startMs)
  if (!chunksMs) return since(endMs)
  if (firstByte) return acceptedMs === undefined ? null : since(acceptedMs)
  // Beside a call that was unseen, an opening frame cannot be told from the answer.
  return timeline && findFirstByte(chunksMs.map(since), timeline, since(endMs))
}
