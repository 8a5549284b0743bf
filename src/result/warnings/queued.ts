import { median } from '../../stats/summary.ts'
import { isOpenLoop } from '../build/totals.ts'
import { type Call, listSpans } from '../call.ts'
import { formatMs, listRuns } from '../format.ts'
import { longestChain } from '../timeline.ts'
import type { RunResult, Sample } from '../types.ts'
import { type Evidence, samplesWhere } from './evidence.ts'

const QUEUED_MS = 100

/** The time before the first token that none of the server's phases explains. */
function unexplainedWait(sample: Sample): number | null {
  const { serverTtftMs, evalMs, overheadMs, wallMs, serverTotalMs } = sample
  if (serverTtftMs === null || wallMs === null || (sample.cold && sample.loadMs === null)) return null
  // Sampling and detokenizing are in no phase either. Without a stream they look like waiting, so allow `evalMs` for
  // them.
  const unexplained = (serverTotalMs ?? wallMs) - serverTtftMs - (evalMs ?? 0)
  return Math.min(unexplained, overheadMs ?? unexplained - (evalMs ?? 0))
}

function overlapsItself(calls: readonly Call[]): boolean {
  const spans = listSpans(calls)
  return spans.some(([start], i) => start < (spans[i - 1]?.[1] ?? start) - 5)
}

/** Includes calls that have no sample, such as embeddings. */
const hasParallelCalls = ({ timeline }: RunResult) => longestChain(timeline).length < timeline.length

/** The `queued` warning: a single stream waited behind a call that was not its own. */
export function describeQueue(evidence: Evidence): string | false | null {
  const { setup, calls, taken, runs } = evidence
  if (
    setup.concurrency !== 1 ||
    isOpenLoop(setup) ||
    (setup.observed && (overlapsItself(calls) || runs.some(hasParallelCalls)))
  )
    return null
  // For a remote server, treat the shortest wait as the network round trip.
  const exact = setup.loopback || taken.every(({ sample }) => sample.serverTotalMs !== null)
  const floorMs = exact
    ? 0
    : taken.reduce((least, { sample }) => Math.min(least, unexplainedWait(sample) ?? least), Infinity)
  const waited = samplesWhere(
    evidence,
    (sample) => (unexplainedWait(sample) ?? 0) - floorMs > Math.max(QUEUED_MS, (sample.serverTtftMs ?? 0) / 2),
  )
  return (
    waited.length > 0 &&
    `The server kept ${listRuns(waited)} waiting for about ${formatMs(median(waited.map(unexplainedWait)))}, probably behind another client's call. That wait is part of TTFT and latency.`
  )
}
