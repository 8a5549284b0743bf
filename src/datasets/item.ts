import { fail } from '../support/errors.ts'
import { count } from '../support/text.ts'
import type { Row } from '../workload/row.ts'

/** A JSON value, a table's row or a line of text. */
export interface Item {
  value: unknown
  /** The file name and line number, for error messages. */
  where: string
}

/** Why a well-formed item cannot be sent. */
export interface Skip {
  skip: string
}

/** A prompt of a million tokens has about 4 million characters. */
const MAX_ITEM_CHARACTERS = 64_000_000
const MAX_HELD_CHARACTERS = 500_000_000

export function refuseLongItem(characters: number, where: string): void {
  if (characters > MAX_ITEM_CHARACTERS)
    fail(
      `${where} begins an item that is longer than the limit of ${count(MAX_ITEM_CHARACTERS, 'character')}. Look for an unclosed quote or bracket, or save the file with one request on each line.`,
    )
}

export class Skips {
  skipped = 0
  firstSkipped: string | null = null

  add(where: string, reason: string): void {
    this.skipped++
    this.firstSkipped ??= `${where}: ${reason}`
  }
}

export function refuseEmpty(name: string, { skipped, firstSkipped }: Skips): never {
  if (skipped === 0) fail(`${name} has no rows. Check that it is the right file, and that it was saved whole.`)
  return fail(`${name} has no usable row: ${count(skipped, 'item')} had to be skipped. The first is ${firstSkipped}.`)
}

export function sizeOf({ prompt, system, messages, blocks }: Row): number {
  const chat = messages ? JSON.stringify(messages).length : 0
  return (prompt?.length ?? 0) + (system?.length ?? 0) + chat + (blocks?.ids.length ?? 0) * 4
}

/** Throws an error with advice before the rows would exhaust Node's memory. */
export function refuseTooMuch(name: string, held: { rows: number; characters: number }, mostRows: number): void {
  if (held.rows <= mostRows && held.characters <= MAX_HELD_CHARACTERS) return
  const most = held.rows > mostRows ? count(mostRows, 'row') : count(MAX_HELD_CHARACTERS, 'character')
  fail(`${name} gives more than the ${most} that can be held at once. Take a part of it with a lower "limit".`)
}
