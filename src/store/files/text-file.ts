import { readFileSync, statSync } from 'node:fs'
import { TextDecoder } from 'node:util'
import { codeOf, fail, messageOf } from '../../support/errors.ts'
import { plain } from '../../support/text.ts'

/** Just under the longest string that Node can hold, and the most that it reads or writes at once. */
export const MAX_TEXT_BYTES = 500 * 2 ** 20
export const MAX_FILE_BYTES = 2000 * 2 ** 20

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path',
  EISDIR: 'it is a folder. Name a file in it',
  EACCES: 'permission is denied',
  ENAMETOOLONG: 'that is not a path. Pass parsed objects, or the name of a file',
}

/** UTF-8 or UTF-16, with or without a BOM: PowerShell's `>` and Notepad write all of these. */
export function decodeText(bytes: Buffer): string {
  const littleEndian = (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0)
  const bigEndian = (bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1] !== 0)
  return new TextDecoder(littleEndian ? 'utf-16le' : bigEndian ? 'utf-16be' : 'utf-8').decode(bytes)
}

export function readBytes(path: string, most: number): Buffer {
  let bytes: Buffer | undefined
  try {
    if (statSync(path).size <= most) bytes = readFileSync(path)
  } catch (error) {
    const cause = READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)
    fail(plain(`Cannot read ${path.slice(0, 300)}: ${cause}.`), error)
  }
  return bytes ?? fail(`${plain(path)} is larger than the limit of ${most / 2 ** 20} MiB. Split it.`)
}

export const readText = (path: string): string => decodeText(readBytes(path, MAX_TEXT_BYTES))
