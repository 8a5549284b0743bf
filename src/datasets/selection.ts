import * as v from 'valibot'
import { shortHash } from '../support/json.ts'
import { seeded } from '../support/random.ts'
import { numberWhere, wholeNumber } from '../support/validate.ts'
import type { Row } from '../workload/row.ts'
import { refuseTooMuch, sizeOf } from './item.ts'

const MAX_ROWS = 2_000_000

/** The options that choose a part of a file. */
export const SELECTION = {
  limit: v.optional(wholeNumber(1)),
  seed: v.optional(numberWhere('a whole number', Number.isSafeInteger)),
}

const totalSize = (rows: Row[]) => rows.reduce((sum, row) => sum + sizeOf(row), 0)

/** The first rows of these items, reading no further. */
export async function firstRows(items: AsyncIterable<Row[]>, name: string, limit: number): Promise<Row[]> {
  const rows: Row[] = []
  let characters = 0
  for await (const item of items) {
    for (const row of item.slice(0, limit - rows.length)) rows.push(row)
    characters += totalSize(item)
    refuseTooMuch(name, { rows: rows.length, characters }, MAX_ROWS)
    if (rows.length === limit) break
  }
  return rows
}

/** A conversation or a single request, with its random position in the shuffle. */
interface ShuffleEntry {
  rank: number
  rows: Row[]
}

/** Copies a row, because a substring keeps the whole chunk of the file that it came from in memory. */
const detached = (row: Row): Row => JSON.parse(JSON.stringify(row))

/**
 * Returns the first `limit` rows of a seeded shuffle of the file, keeping only the candidates in memory. A session's
 * position is a hash of its name, so its turns stay together wherever they are in the file.
 */
export async function sampledRows(items: AsyncIterable<Row[]>, name: string, limit: number, seed: number) {
  const random = seeded(seed)
  const entries = new Map<string | number, ShuffleEntry>()
  let held = { rows: 0, characters: 0 }
  let worstRank = 1
  let lone = 0

  function trim(): Row[] {
    const kept: Row[] = []
    for (const [key, { rank, rows }] of [...entries].sort(([, a], [, b]) => a.rank - b.rank)) {
      rows.splice(limit - kept.length)
      if (rows.length === 0) entries.delete(key)
      for (const row of rows) kept.push(row)
      if (rows.length > 0 && kept.length === limit) worstRank = rank
    }
    held = { rows: kept.length, characters: totalSize(kept) }
    return kept
  }

  for await (const item of items) {
    const session = item[0]?.session
    const rank = session === undefined ? random() : Number.parseInt(shortHash([seed, session]), 16) / 2 ** 48
    if (rank > worstRank) continue
    const key = session ?? lone++
    const entry = entries.get(key) ?? { rank, rows: [] }
    entries.set(key, entry)
    for (const row of item) entry.rows.push(detached(row))
    held.rows += item.length
    held.characters += totalSize(item)
    if (held.rows > limit * 1.25) trim()
    refuseTooMuch(name, { rows: Math.min(held.rows, limit), characters: held.characters }, MAX_ROWS)
  }
  return trim()
}
