import { fileURLToPath } from 'node:url'
import { decodeText } from '../../support/decode-text.ts'
import { fail } from '../../support/errors.ts'
import { isObject, parseJson } from '../../support/json.ts'
import { type JsonFault, JsonScanner } from '../../support/json-scanner.ts'
import { plain, quote } from '../../support/text.ts'
import { describeValue } from '../../support/validate.ts'
import { parseLarge } from './large-json.ts'
import { MAX_FILE_BYTES, MAX_TEXT_BYTES, readBytes } from './text-file.ts'

/** A value, with its location for error messages. */
export interface Located {
  value: unknown
  where: string
}

/** The objects in a text: an array of them, a single one, one on each line, or several pretty-printed ones. */
function objectsIn(given: string, name: string): Located[] {
  // Old editors end a file with Ctrl-Z, and files joined with `cat` keep their BOMs.
  const text = given.replaceAll('\x1a', '').replace(/(?<=^|[\n}\]])\ufeff(?=\s*[{[]|\s*$)/g, '')
  const place = (line: number) => `${name}, line ${line}`
  // Every file that this package writes is a single object, which `JSON.parse` reads much faster than the scanner.
  const whole = parseJson(text)
  if (isObject(whole)) return [{ value: whole, where: place(text.slice(0, text.indexOf('{')).split('\n').length) }]

  const refuse = ({ line, column, excerpt }: JsonFault): never => {
    const cause =
      scanner.depth === 0
        ? 'is not a JSON object'
        : `begins an object that is cut short or is not valid JSON. It breaks at line ${line}, column ${column}`
    return fail(`${place(scanner.valueLine)} ${cause}: ${quote(excerpt)}. Mend or remove it.`)
  }
  const found: Located[] = []
  const scanner: JsonScanner = new JsonScanner({
    name,
    isList: true,
    onValue(values) {
      for (const value of [values].flat(2)) found.push({ value, where: place(scanner.valueLine) })
    },
    onFault: refuse,
  })
  scanner.write(text)
  const isWhole = scanner.end()
  const stray = found.find(({ value }) => !isObject(value))
  if (stray) fail(`${stray.where} is not a JSON object: ${quote(String(stray.value))}. Mend or remove it.`)
  if (isWhole) return found

  const lines = text.trimEnd().split('\n')
  const last = lines.at(-1) ?? ''
  if (scanner.depth === 0 && scanner.inList)
    fail(`${place(lines.length)}: the file ends inside an array, so it was cut short. Save it again.`)
  return refuse({ line: lines.length, column: last.length + 1, excerpt: last.slice(-20) })
}

/** The objects in a file. A file that is too long for one string must hold a single object. */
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
