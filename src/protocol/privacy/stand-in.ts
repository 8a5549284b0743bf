// The placeholder that a recording stores instead of a text. It keeps the size and JSON structure, but no words.

import { parseJson } from '../../support/json.ts'
import { isKeepAlive } from '../answer.ts'
import { fitSchema } from '../fake-answers/fit-schema.ts'
import { THINK_TAG } from '../think-tags.ts'

const FENCED = /^(\s*```(?:json)?\s)(.*?)(\n?```\s*)$/s

const sizeOf = (text: string) => Buffer.byteLength(text)

const asSpaces = (text: string) => text.replace(/[^ -~\n]/g, (space) => ' '.repeat(sizeOf(space)))

/** The stand-in has the size of the text, unless the schema requires more. */
function standInText(text: string, schema: unknown): string {
  const [, opening = '', inner = text, closing = ''] = FENCED.exec(text) ?? []
  const value = parseJson(inner)
  if (value === undefined) return 'x'.repeat(sizeOf(text))
  const json = JSON.stringify(fitSchema(schema, value))
  return asSpaces(opening) + json + ' '.repeat(Math.max(0, sizeOf(inner) - sizeOf(json))) + asSpaces(closing)
}

/**
 * Returns a stand-in of the same size for each piece of a streamed text. If the text is JSON, the stand-ins join into
 * JSON that fits `schema`.
 */
export function standInPieces(pieces: readonly string[], schema?: unknown): string[] {
  const said = pieces.filter((piece) => piece && !isKeepAlive(piece))
  const parts = said.join('').split(THINK_TAG)
  const letters = [...parts.map((part, i) => (i % 2 ? asSpaces(part) : standInText(part, schema))).join('')]
  let [at, owed, left] = [0, 0, said.length]
  return pieces.map((piece) => {
    if (!piece || isKeepAlive(piece)) return piece
    const from = at
    owed += --left === 0 ? Infinity : sizeOf(piece)
    // Every piece takes at least one character, because padding it with a space could split a JSON key.
    while ((owed > 0 || at === from) && at < letters.length) owed -= sizeOf(letters[at++] ?? '')
    return letters.slice(from, at).join('') || ' '
  })
}
