import { type Item, refuseLongItem } from './item.ts'

/** The lines of a text file that are not blank. */
export async function* lineItems(text: AsyncIterable<string>, name: string): AsyncGenerator<Item> {
  let pending = ''
  let line = 1
  const where = () => `${name}, line ${line}`
  for await (const piece of text) {
    const parts = piece.split('\n')
    const unfinished = parts.pop() ?? ''
    for (const part of parts) {
      const value = (pending + part).trim()
      if (value) yield { value, where: where() }
      pending = ''
      line++
    }
    pending += unfinished
    refuseLongItem(pending.length, where())
  }
  if (pending.trim()) yield { value: pending.trim(), where: where() }
}
