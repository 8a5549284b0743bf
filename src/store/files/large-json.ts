// JSON that is too long for one string.

import { createHash } from 'node:crypto'
import { TextDecoder } from 'node:util'
import { fail } from '../../support/errors.ts'
import { canonical, isObject, sortKeys } from '../../support/json.ts'
import { JsonScanner } from '../../support/json-scanner.ts'

const PIECE_BYTES = 2 ** 20

/** Like `JSON.parse`, but UTF-8 that is longer than `mostBytes` is parsed in pieces. */
export function parseLarge(bytes: Buffer, mostBytes: number): unknown {
  if (bytes.length <= mostBytes) return JSON.parse(bytes.toString())
  const refuse = () => fail('It is not one whole list or object.')
  const values: unknown[] = []
  const scanner = new JsonScanner({
    name: 'It',
    isList: false,
    onValue: (value) => values.push(value),
    onFault: refuse,
  })
  const decoder = new TextDecoder()
  for (let start = 0; start < bytes.length; start += PIECE_BYTES)
    scanner.write(decoder.decode(bytes.subarray(start, start + PIECE_BYTES), { stream: true }))
  return scanner.end() && values.length === 1 ? values[0] : refuse()
}

/** Gives the same hash as `shortHash`, but only builds strings for the values that are nested `depth` levels deep. */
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
