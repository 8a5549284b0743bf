import { fail } from '../support/errors.ts'
import { JsonScanner } from '../support/json-scanner.ts'
import { quote } from '../support/text.ts'
import { type Item, refuseLongItem } from './item.ts'

/** The items of a JSON list, or else a sequence of values, whether one on each line or pretty-printed. */
export async function* jsonItems(text: AsyncIterable<string>, name: string, isList: boolean): AsyncGenerator<Item> {
  const ready: Item[] = []
  let items = 0
  let characters = 0
  const where = (): string => `${name}, line ${scanner.valueLine}${isList ? `, item ${items + 1}` : ''}`
  const scanner = new JsonScanner({
    name,
    isList,
    onValue(value) {
      ready.push({ value, where: where() })
      items++
      characters = 0
    },
    onFault: ({ line, excerpt }) =>
      fail(
        `${where()} is cut short or is not valid JSON. It breaks in line ${line}, near ${quote(excerpt)}. Mend or remove it.`,
      ),
  })
  for await (const piece of text) {
    try {
      characters += piece.length
      scanner.write(piece)
      refuseLongItem(characters, where())
    } finally {
      // Yield the items before a syntax error first, since the caller may reach its limit without the rest.
      yield* ready.splice(0)
    }
  }
  if (!scanner.end())
    fail(`${where()}: the file ends inside a JSON value, so it was cut short. Save or download it again.`)
  yield* ready
}
