// Merges shards by pooling their samples. Statistics are recomputed, never averaged.

import { sum } from '../../stats/summary.ts'
import { roundMs } from '../../support/round-ms.ts'
import { formatMs } from '../format.ts'
import { chooseClocks, onClock } from '../metrics/clocks.ts'
import type { BenchmarkResult, Sample, ShardShare } from '../types.ts'
import { describeBacklog } from '../warnings/backlog.ts'
import type { Notice, Warning } from '../warnings/codes.ts'
import { noticeLoad } from '../warnings/load-notices.ts'
import { listRoutes } from '../warnings/notices.ts'
import { isOpenLoop, recount, sentRate, sumSamples } from './totals.ts'

export type ShardResult = BenchmarkResult & { share: ShardShare }

/** Shards whose start times differ by more than this fraction of their duration did not load the server together. */
const MAX_START_SKEW = 0.2

const latest = (times: number[]) => Math.max(...times)

/** Keeps the first warning or notice with each code, except those matching `recomputed`. */
function poolMessages<R extends Warning | Notice>(
  shards: ShardResult[],
  read: (shard: ShardResult) => R[],
  recomputed: RegExp,
): R[] {
  const all = shards.flatMap((shard) => read(shard).map((remark) => ({ shard, remark })))
  return all
    .filter(
      ({ remark: { code } }, i) => !recomputed.test(code) && all.findIndex(({ remark }) => remark.code === code) === i,
    )
    .map(({ shard, remark }) => ({ ...remark, message: `shard ${shard.conditions.shard}: ${remark.message}` }))
}

function warnOfLoad(shards: ShardResult[], samples: Sample[]): Warning[] {
  const [{ conditions }] = shards as [ShardResult]
  const starts = shards.map(({ share }) => share.beganAt)
  const apartMs = latest(starts) - Math.min(...starts)
  const ends = shards.map(({ share, totals }) => share.beganAt + (totals.durationMs ?? 0))
  const isOpen = isOpenLoop(conditions)
  // With open-loop load, the shards' first calls are staggered by design.
  const gapsMs = isOpen ? (3 * shards.length * (latest(ends) - Math.min(...starts))) / Math.max(1, samples.length) : 0
  const shortestMs = Math.min(...shards.map(({ totals }) => totals.durationMs ?? 0))
  const areApart = apartMs > Math.min(shortestMs, MAX_START_SKEW * shortestMs + gapsMs)
  const backlog = isOpen && describeBacklog(samples)
  const message = `The shards began ${formatMs(apartMs)} apart, so the server did not have their whole load at once. Give them all one "startAt".`
  return [
    ...(backlog ? [{ code: 'saturated', message: backlog } as const] : []),
    ...(areApart ? [{ code: 'shards-apart', message } as const] : []),
  ]
}

/** Machines may reach one server by different addresses, so this is not an error. */
function noticeAddresses(urls: string[]): Notice[] {
  const message = `The shards called different addresses: ${listRoutes(urls)}. Unless those are one server, it did not have the whole load, and the statistics pool several.`
  return urls.length > 1 ? [{ code: 'mixed-addresses', message }] : []
}

/** `shards` must be all the shards of one measurement, in order. */
export function poolShards(shards: [ShardResult, ...ShardResult[]]): BenchmarkResult {
  const { share, ...first } = shards[0]
  const beganAt = Math.min(...shards.map(({ share }) => share.beganAt))
  const sinceMs = (shard: ShardResult) => shard.share.beganAt - beganAt
  const runsBefore = shards.map((_, i) => sum(shards.slice(0, i).map(({ conditions }) => conditions.runs)))
  const renumber = <T extends { run: number }>(read: (shard: ShardResult) => T[]) =>
    shards.flatMap((shard, i) => read(shard).map((call) => ({ ...call, run: call.run + (runsBefore[i] ?? 0) })))

  const timedBy = chooseClocks(shards.flatMap(({ samples }) => samples))
  const samples = renumber((shard) =>
    shard.samples.map((sample) => ({
      ...sample,
      tokPerSec: sample[onClock('tokPerSec', timedBy.tokPerSec)],
      ttftMs: sample[onClock('ttftMs', timedBy.ttftMs)],
      atMs: sample.atMs === null ? null : roundMs(sample.atMs + sinceMs(shard)),
    })),
  )
  const errors = renumber((shard) => shard.errors)
  const isTimed = shards.every(({ totals }) => totals.durationMs !== null)
  const durationMs = latest(shards.map((shard) => sinceMs(shard) + (shard.totals.durationMs ?? 0)))
  const sendingMs = latest(shards.map((shard) => sinceMs(shard) + shard.share.lastSentMs))
  const sentPerSec =
    isTimed && isOpenLoop(first.conditions) ? sentRate(samples.length + errors.length, sendingMs) : null
  const priceList = shards.find(({ conditions }) => conditions.priceList)?.conditions.priceList
  const urls = [...new Set(shards.flatMap(({ conditions }) => conditions.url ?? []))]
  const conditions = {
    ...first.conditions,
    url: urls.length > 1 ? null : first.conditions.url,
    ...(priceList && { priceList }),
    shard: `all/${shards.length}`,
    concurrency: sum(shards.map(({ conditions }) => conditions.concurrency ?? 1)),
    maxErrorRate: Math.min(...shards.map(({ conditions }) => conditions.maxErrorRate)),
    timedBy,
    partial: shards.some(({ conditions }) => conditions.partial),
  }
  const fewSamples = samples.length < 5 ? /^saturated/ : /^(saturated|few-samples)/
  return recount({
    ...first,
    conditions,
    samples,
    errors,
    unfinished: renumber((shard) => shard.unfinished),
    totals: sumSamples(samples, isTimed ? durationMs : null, sentPerSec),
    warnings: [
      ...(isTimed ? warnOfLoad(shards, samples) : []),
      ...poolMessages(shards, (one) => one.warnings, fewSamples),
    ],
    notices: [
      ...noticeAddresses(urls),
      ...noticeLoad({ conditions, samples, errors }),
      ...poolMessages(shards, (one) => one.notices, /^short-load/),
    ],
  })
}
