import { fail } from '../support/errors.ts'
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

const JSON_LINE = /^(\[?\{|\[|\[?\{\s*"[^"]*"\s*:.*)$/

/** For text that was only guessed to be text: a comment or a code fence at the top must not turn JSON into prompts. */
export async function* withoutJson(lines: AsyncIterable<Item>): AsyncGenerator<Item> {
  for await (const item of lines) {
    if (JSON_LINE.test(String(item.value)))
      fail(
        `${item.where} is JSON, but the file does not begin as JSON. Remove what is above it, or set "format" to "text" if each line is a prompt.`,
      )
    yield item
  }
}
