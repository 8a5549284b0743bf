import type { NumberedRow, RowSource } from './row-source.ts'

export interface ShardPosition {
  /** Counted from 1. */
  index: number
  count: number
}

/** A row, with its due time relative to the first row. */
export type ScheduledRow = NumberedRow & { dueMs: number | undefined }

interface RowLimits {
  /** Whether to send another row after `taken` rows. */
  hasMore(taken: number): boolean
  /** When a row is due, or `undefined` to send it as soon as possible. */
  timeOf(row: NumberedRow): number | undefined
  /** Rows that are due at or after this time are not sent. */
  untilMs: number
  shard: ShardPosition | undefined
}

/** Yields this machine's conversations. Every shard computes the same whole schedule, and keeps its own part. */
export function* selectConversations(rowSource: RowSource, limits: RowLimits): Generator<ScheduledRow[], undefined> {
  const { hasMore, timeOf, untilMs, shard } = limits
  const conversations = rowSource.conversations()
  let taken = 0
  for (let nth = 0; hasMore(taken); nth++) {
    const turns: ScheduledRow[] = []
    for (const row of conversations.next().value) {
      if (!hasMore(taken)) break
      const dueMs = timeOf(row)
      if ((dueMs ?? 0) >= untilMs) break
      turns.push({ ...row, dueMs })
      taken++
    }
    if (turns.length === 0) return
    if (!shard || nth % shard.count === shard.index - 1) yield turns
  }
}
