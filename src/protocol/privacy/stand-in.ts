// What a recording keeps in place of text. It has no word of it, and all that a metric or a parser reads from it.

import { parseJson } from '../../support/json.ts'
import { isKeepAlive } from '../answer.ts'
import { fitSchema } from '../fake-answers/fit-schema.ts'
import { THINK_TAG } from '../think-tags.ts'

const FENCED = /^(\s*```(?:json)?\s)(.*?)(\n?```\s*)$/s

const sizeOf = (text: string) => Buffer.byteLength(text)

const asSpaces = (text: string) => text.replace(/[^ -~\n]/g, (space) => ' '.repeat(sizeOf(space)))

/** Of the same size, unless the schema needs more. */
function standInText(text: string, schema: unknown): string {
  const [, opening = '', inner = text, closing = ''] = FENCED.exec(text) ?? []
  const value = parseJson(inner)
  if (value === undefined) return 'x'.repeat(sizeOf(text))
  const json = JSON.stringify(fitSchema(schema, value))
  return asSpaces(opening) + json + ' '.repeat(Math.max(0, sizeOf(inner) - sizeOf(json))) + asSpaces(closing)
}

/** Stand-ins for the pieces of one text, each of its piece's size. Where the text is JSON, they make JSON that fits `schema`. */
export function standInPieces(pieces: readonly string[], schema?: unknown): string[] {
  const said = pieces.filter((piece) => piece && !isKeepAlive(piece))
  const parts = said.join('').split(THINK_TAG)
  const letters = [...parts.map((part, i) => (i % 2 ? asSpaces(part) : standInText(part, schema))).join('')]
  let [at, owed, left] = [0, 0, said.length]
  return pieces.map((piece) => {
    if (!piece || isKeepAlive(piece)) return piece
    const from = at
    owed += --left === 0 ? Infinity : sizeOf(piece)
    // Even a piece that is owed nothing takes a letter, since a space could fall inside a key.
    while ((owed > 0 || at === from) && at < letters.length) owed -= sizeOf(letters[at++] ?? '')
    return letters.slice(from, at).join('') || ' '
  })
}
