import { messageOf } from '../../support/errors.ts'
import { quote } from '../../support/text.ts'

/** Whether more text could still make this valid JSON. */
function mayContinue(prefix: string): boolean {
  try {
    JSON.parse(prefix)
    return true
  } catch (error) {
    const message = messageOf(error)
    const position = /JSON at position (\d+)[^"]*$/.exec(message)?.[1]
    return position ? Number(position) >= prefix.length : message.startsWith('Unexpected end')
  }
}

/** Where the damaged object at `start` goes wrong. Found by halving, since `JSON.parse` names no position for some faults. */
function faultIn(text: string, start: number): number {
  let [good, bad] = [start, text.trimEnd().length]
  while (bad - good > 1) {
    const middle = Math.floor((good + bad) / 2)
    if (mayContinue(text.slice(start, middle))) good = middle
    else bad = middle
  }
  return good
}

const restOfLine = (text: string, offset: number) => quote(text.slice(offset, offset + 60).split(/[\r\n]/)[0] ?? '')

/** What is wrong with the text at `start`, where an object was expected and could not be read. */
export function damageAt(text: string, start: number): string {
  if (text[start] !== '{') return `is not a JSON object: ${restOfLine(text, start)}`
  const fault = faultIn(text, start)
  const lines = text.slice(0, fault).split('\n')
  const before = lines.at(-1)?.length ?? 0
  const excerpt = restOfLine(text, fault - Math.min(before, 20))
  return `begins an object that is cut short or is not valid JSON. It breaks at line ${lines.length}, column ${before + 1}: ${excerpt}`
}
