import { isDate } from 'node:util/types'
import * as v from 'valibot'
import { fail } from '../support/errors.ts'
import { matching } from '../support/validate.ts'
import type { ShardPosition } from '../workload/select-conversations.ts'

function readShard(value: unknown): ShardPosition {
  const [, index, count] = (typeof value === 'string' && /^\s*(\d{1,4})\s*\/\s*(\d{1,4})\s*$/.exec(value)) || []
  return { index: Number(index), count: Number(count) }
}

export const shardOption = v.pipe(
  matching<string>("a share such as '2/4', counted from 1", (value) => {
    const { index, count } = readShard(value)
    return index >= 1 && index <= count
  }),
  v.transform((value) => readShard(value)),
)

/** Refuses a time without a zone, which could mean a different moment on each machine. */
function readMoment(value: unknown): number {
  if (typeof value === 'string') return /^\d{4}-.*(Z|[+-]\d\d:?\d\d)$/i.test(value) ? Date.parse(value) : Number.NaN
  return isDate(value) || typeof value === 'number' ? Number(value) : Number.NaN
}

/** A smaller number is probably seconds since 1970, or a delay. */
const EARLIEST_MS = 1e12

export const startAtOption = v.pipe(
  matching<Date | string | number>(
    "a Date, milliseconds since 1970, or a time with its zone such as '2030-01-31T12:00:00Z'",
    (value) => readMoment(value) >= EARLIEST_MS && readMoment(value) < 10 * EARLIEST_MS,
  ),
  v.transform((value) => readMoment(value)),
)

export function refuseShards({ shard, startAt }: { shard?: unknown; startAt?: unknown }, caller: string): void {
  if (shard || startAt)
    fail(
      `${caller}: the steps of several machines would drift apart, so there is no "${shard ? 'shard' : 'startAt'}". Run a benchmark() for each.`,
    )
}
