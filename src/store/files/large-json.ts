// JSON that is too long for one string.

import { createHash } from 'node:crypto'
import { canonical, isObject, sortKeys } from '../../support/json.ts'

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [...'"\\,:[]{}'].map(
  (char) => char.charCodeAt(0),
)

/** What stands between the brackets of one list or object, cut at its commas and colons. */
function splitMembers(bytes: Buffer): { isList: boolean; parts: Buffer[] } {
  const parts: Buffer[] = []
  let [depth, start] = [0, 0]
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i]
    if (byte === QUOTE) for (i++; i < bytes.length && bytes[i] !== QUOTE; i++) i += Number(bytes[i] === BACKSLASH)
    else if ((byte === OPEN_LIST || byte === OPEN_OBJECT) && depth++ === 0) start = i + 1
    else if ((byte === COMMA || byte === COLON) && depth === 1) {
      parts.push(bytes.subarray(start, i))
      start = i + 1
    } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth === 0) {
      if (bytes.subarray(i + 1).some((after) => after > 32)) break
      return { isList: byte === CLOSE_LIST, parts: [...parts, bytes.subarray(start, i)] }
    }
  }
  throw new SyntaxError('It is not one whole list or object.')
}

/** As `JSON.parse`, on UTF-8 of which no more than `mostBytes` become one string. */
export function parseLarge(bytes: Buffer, mostBytes: number): unknown {
  if (bytes.length <= mostBytes) return JSON.parse(bytes.toString())
  const { isList, parts } = splitMembers(bytes)
  const values = parts.map((part) => parseLarge(part, mostBytes))
  return isList ? values : Object.fromEntries(values.flatMap((key, i) => (i % 2 === 0 ? [[key, values[i + 1]]] : [])))
}

/** As `shortHash`, with no string for anything above `depth`. */
export function hashLarge(value: unknown, depth: number): string {
  const hash = createHash('sha256')
  function add(part: unknown, left: number): void {
    const isList = Array.isArray(part)
    if (left === 0 || !(isList || isObject(part))) return void hash.update(canonical(part))
    const members = isList
      ? [...part.entries()]
      : Object.entries(sortKeys(part)).filter(([, item]) => item !== undefined)
    hash.update(isList ? '[' : '{')
    for (const [i, [key, item]] of members.entries()) {
      hash.update((i > 0 ? ',' : '') + (isList ? '' : `${JSON.stringify(key)}:`))
      add(item, left - 1)
    }
    hash.update(isList ? ']' : '}')
  }
  add(value, depth)
  return hash.digest('hex').slice(0, 12)
}
