import { fileURLToPath } from 'node:url'
import { fail } from '../../support/errors.ts'
import { isObject, parseJson } from '../../support/json.ts'
import { plain } from '../../support/text.ts'
import { describeValue } from '../../support/validate.ts'
import { damageAt } from './json-damage.ts'
import { parseLarge } from './large-json.ts'
import { decodeText, MAX_FILE_BYTES, MAX_TEXT_BYTES, readBytes } from './text-file.ts'

/** A value, and how to point the user to it. */
export interface Located {
  value: unknown
  where: string
}

/** Where the object that opens at `start` closes, or -1. A string that runs past its line is damage. */
function endOfObject(text: string, start: number): number {
  let depth = 0
  let inString = false
  for (let i = start; i < text.length; i++) {
    const char = text[i]
    if (inString) {
      if (char === '\\') i++
      else if (char === '"') inString = false
      else if (char === '\n') return -1
    } else if (char === '"') inString = true
    else if (char === '{') depth++
    else if (char === '}' && --depth === 0) return i + 1
  }
  return -1
}

/** The objects in a text, however it is laid out: an array, one object, one on each line, or several pretty-printed. */
function objectsIn(text: string, name: string): Located[] {
  const conflict = /^(<{7}|>{7})( |$)/m.exec(text)
  const found: Located[] = []
  let line = 1
  let counted = 0
  const place = (offset: number) => {
    for (; counted < offset; counted++) if (text[counted] === '\n') line++
    return `${name}, line ${line}`
  }
  if (conflict) fail(`${place(conflict.index)} has an unresolved merge conflict. Resolve it, or take one side whole.`)

  let openArrays = 0
  for (let i = 0; i < text.length; ) {
    const char = text[i] ?? ''
    if (char === '[') openArrays++
    else if (char === ']' && openArrays > 0) openArrays--
    // Files joined with `cat` keep their BOMs (which \s covers), and old editors end a file with Ctrl-Z.
    else if (!/[\s,]/.test(char) && char !== '\x1a') {
      const end = char === '{' ? endOfObject(text, i) : -1
      const value = end < 0 ? undefined : parseJson(text.slice(i, end))
      if (value === undefined) fail(`${place(i)} ${damageAt(text, i)}. Mend or remove it.`)
      found.push({ value, where: place(i) })
      i = end
      continue
    }
    i++
  }
  if (openArrays > 0)
    fail(`${place(text.trimEnd().length)}: the file ends inside an array, so it was cut short. Save it again.`)
  return found
}

/** Those in a file, given as its bytes. One that is too long for a string must be a single object, as ours are. */
export function objectsInFile(bytes: Buffer, name: string): Located[] {
  if (bytes.length <= MAX_TEXT_BYTES) return objectsIn(decodeText(bytes), name)
  try {
    return [{ value: parseLarge(bytes, MAX_TEXT_BYTES), where: name }]
  } catch (error) {
    return fail(`${name} is larger than 500 MiB, and is not one whole JSON object in UTF-8. Split it.`, error)
  }
}

const readObjects = (path: string): Located[] => objectsInFile(readBytes(path, MAX_FILE_BYTES), plain(path))

/** The path that a string or a file URL names. */
export function asPath(source: unknown): string | undefined {
  const text = isObject(source) && source.protocol === 'file:' ? source.href : source
  if (typeof text !== 'string') return undefined
  return text.startsWith('file://') ? fileURLToPath(text) : text
}

/** The values in a source that is a path, a file URL, an array or one object. */
export function locate(source: unknown, caller: string): { values: Located[]; name: string } {
  const path = asPath(source)
  if (path !== undefined) return { values: readObjects(path), name: plain(path) }
  const name = `${caller}: the argument`
  if (Array.isArray(source))
    return { values: source.map((value, i) => ({ value, where: `${caller}: item ${i + 1}` })), name }
  if (!isObject(source)) return fail(`${name} must be a path, an array or an object, not ${describeValue(source)}.`)
  if (typeof source.then === 'function') fail(`${name} is a promise. Add \`await\`.`)
  return { values: [{ value: source, where: name }], name }
}
