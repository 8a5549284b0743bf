import { mkdirSync, readFileSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { TextDecoder } from 'node:util'
import { codeOf, fail, messageOf } from '../support/errors.ts'
import { onDemand } from '../support/on-demand.ts'
import { plain } from '../support/text.ts'

/** Just under the longest string that Node can hold. */
const MAX_FILE_BYTES = 500 * 2 ** 20

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path',
  EISDIR: 'it is a folder. Name a file in it',
  EACCES: 'permission is denied',
  ENAMETOOLONG: 'that is not a path. Pass parsed objects, or the name of a file',
}

/** UTF-8 or UTF-16, with or without a BOM: PowerShell's `>` and Notepad write all of these. */
function decodeText(bytes: Buffer): string {
  const littleEndian = (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0)
  const bigEndian = (bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1] !== 0)
  return new TextDecoder(littleEndian ? 'utf-16le' : bigEndian ? 'utf-16be' : 'utf-8').decode(bytes)
}

export function readText(path: string): string {
  let bytes: Buffer | undefined
  try {
    if (statSync(path).size <= MAX_FILE_BYTES) bytes = readFileSync(path)
  } catch (error) {
    const cause = READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)
    fail(plain(`Cannot read ${path.slice(0, 300)}: ${cause}.`), error)
  }
  return decodeText(bytes ?? fail(`${plain(path)} is larger than the limit of 500 MiB. Split it.`))
}

/** Writes beside the file and renames, so that a kill leaves the old file whole. */
export function writeText(path: string, text: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true })
    onDemand('write-file-atomic').sync(path, text)
  } catch (error) {
    fail(plain(`Cannot write ${path}: ${messageOf(error)}. Check the folder and its permissions.`), error)
  }
}
