import { Buffer } from 'node:buffer'
import { fail } from '../../support/errors.ts'
import { isObject } from '../../support/json.ts'
import { plain } from '../../support/text.ts'
import { MAX_FILE_BYTES } from './text-file.ts'
import { writeText } from './write-file.ts'

/** A file can exceed the maximum length of a string, so its text is built in pieces of about this length. */
const PIECE_LENGTH = 2 ** 20

/** The members that get their own lines, each with its `"key": ` label. Empty if the value fits on one line. */
function listMembers(value: unknown): [label: string, member: unknown][] {
  if (Array.isArray(value))
    return value.some((item) => typeof item === 'object' && item !== null) ? value.map((item) => ['', item]) : []
  if (!isObject(value) || typeof value.toJSON === 'function') return []
  return Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .map(([key, item]) => [`${JSON.stringify(key)}: `, item])
}

/** Writes indented JSON, but keeps each list of primitives on one line, so that diffs stay short. */
function layOut(value: unknown, indent: string, add: (text: string) => void): void {
  const members = listMembers(value)
  if (members.length === 0) return void add(JSON.stringify(value) ?? 'null')
  const [open, close] = Array.isArray(value) ? '[]' : '{}'
  for (const [i, [label, member]] of members.entries()) {
    add(`${i === 0 ? open : ','}\n${indent}  ${label}`)
    layOut(member, `${indent}  `, add)
  }
  add(`\n${indent}${close}`)
}

export function writeJson(path: string, value: unknown): void {
  const pieces: Buffer[] = []
  let text = ''
  layOut(value, '', (more) => {
    text += more
    if (text.length < PIECE_LENGTH) return
    pieces.push(Buffer.from(text))
    text = ''
  })
  const bytes = Buffer.concat([...pieces, Buffer.from(`${text}\n`)])
  if (bytes.length > MAX_FILE_BYTES) fail(`${plain(path)} would be larger than the limit of 2,000 MiB. Use fewer runs.`)
  writeText(path, bytes)
}
