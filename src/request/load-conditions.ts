import type { Setup } from '../result/setup.ts'
import { epochToNow } from '../support/clock.ts'
import { shortHash } from '../support/json.ts'
import type { Load } from './load.ts'
import { pickRequest } from './plan.ts'

/** Adds the workload and its load to a request's conditions. `clockOffsetMs` is the calls' clock less this thread's. */
export function describeLoad(setup: Setup, load: Load, clockOffsetMs: number): Setup {
  const { material, given, rate, isTimed, arrivals = 'poisson', durationMs, shard, startAt, batches } = load
  const promptHash = material.hash ? shortHash([load.system, material.hash, load.body?.tools]) : setup.promptHash
  return {
    ...setup,
    promptHash,
    workload: material.label ?? null,
    sharedPrefix: material.sharesPrefix,
    maxTokens: material.has.caps ? (given.maxTokens ?? null) : setup.maxTokens,
    arrivals: isTimed ? 'recorded' : rate ? arrivals : null,
    durationMs: durationMs ?? null,
    shard: shard ? `${shard.index}/${shard.count}` : null,
    batches,
    share: shard && {
      of: shortHash([pickRequest(load), promptHash, rate, arrivals, durationMs, startAt]),
      clockZeroAt: -epochToNow(0) - clockOffsetMs,
    },
  }
}
