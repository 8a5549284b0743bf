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

/** A conversation or a lone request, and its place in the shuffle. */
interface Ticket {
  rank: number
  rows: Row[]
}

/** A string that was cut from a chunk of the file keeps the whole chunk in memory, and its copy does not. */
const detached = (row: Row): Row => JSON.parse(JSON.stringify(row))

/**
 * The first rows of a shuffle of the whole file, holding only those that can still be among them.
 * A session's rank comes from its name, so its turns meet however far apart they lie.
 */
export async function sampledRows(items: AsyncIterable<Row[]>, name: string, limit: number, seed: number) {
  const random = seeded(seed)
  const tickets = new Map<string | number, Ticket>()
  let held = { rows: 0, characters: 0 }
  let worstRank = 1
  let lone = 0

  function trim(): Row[] {
    const kept: Row[] = []
    for (const [key, { rank, rows }] of [...tickets].sort(([, a], [, b]) => a.rank - b.rank)) {
      rows.splice(limit - kept.length)
      if (rows.length === 0) tickets.delete(key)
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
    const ticket = tickets.get(key) ?? { rank, rows: [] }
    tickets.set(key, ticket)
    for (const row of item) ticket.rows.push(detached(row))
    held.rows += item.length
    held.characters += totalSize(item)
    if (held.rows > limit * 1.25) trim()
    refuseTooMuch(name, { rows: Math.min(held.rows, limit), characters: held.characters }, MAX_ROWS)
  }
  return trim()
}
