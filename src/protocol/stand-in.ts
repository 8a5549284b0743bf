// What a recording keeps in place of text. It has no word of it, and all that a metric reads from it.

import { isObject, parseJson } from '../support/json.ts'
import { isKeepAlive } from './answer.ts'
import { THINK_TAG } from './think-tags.ts'

const sizeOf = (text: string) => Buffer.byteLength(text)

const blankOut = (text: string): string =>
  text
    .split(THINK_TAG)
    .map((part, i) =>
      i % 2 ? part.replace(/[^ -~\n]/g, (space) => ' '.repeat(sizeOf(space))) : 'x'.repeat(sizeOf(part)),
    )
    .join('')

/** Clients parse tool arguments, so these stay JSON. */
const blankArguments = (text: string): string => (isObject(parseJson(text)) ? '{}' : '').padEnd(sizeOf(text))

/** Stand-ins for the pieces of one text, each of its piece's size. */
export function standInPieces(pieces: readonly string[], areArguments: boolean): string[] {
  const joined = pieces.filter((piece) => !isKeepAlive(piece)).join('')
  const whole = areArguments ? blankArguments(joined) : blankOut(joined)
  let at = 0
  return pieces.map((piece) => {
    if (isKeepAlive(piece)) return piece
    at += sizeOf(piece)
    return whole.slice(at - sizeOf(piece), at)
  })
}
