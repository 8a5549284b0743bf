import type { Listed, Material } from './material.ts'

export interface Share {
  /** From 1. */
  index: number
  count: number
}

/** A row, and when it is due after the first of all. */
export type Due = Listed & { dueMs: number | undefined }

interface Limits {
  /** Whether there is another row after this many. */
  hasMore(taken: number): boolean
  /** When a row is due; `undefined` for as soon as it can go. */
  timeOf(row: Listed): number | undefined
  /** No row is due this late. */
  untilMs: number
  shard: Share | undefined
}

/** The conversations of one machine. Every shard goes through all of them, so that together they keep the one schedule. */
export function* lineUp(material: Material, { hasMore, timeOf, untilMs, shard }: Limits): Generator<Due[], undefined> {
  const conversations = material.conversations()
  let taken = 0
  for (let nth = 0; hasMore(taken); nth++) {
    const turns: Due[] = []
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
