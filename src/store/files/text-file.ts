import { readFileSync, statSync } from 'node:fs'
import { decodeText, refuseUnreadable } from '../../support/decode-text.ts'
import { fail } from '../../support/errors.ts'
import { plain } from '../../support/text.ts'

/** Just under the longest string that Node can hold. */
export const MAX_TEXT_BYTES = 500 * 2 ** 20
/** Just under the most that Node can read or write in one call. */
export const MAX_FILE_BYTES = 2000 * 2 ** 20

export function readBytes(path: string, most: number): Buffer {
  let bytes: Buffer | undefined
  try {
    if (statSync(path).size <= most) bytes = readFileSync(path)
  } catch (error) {
    refuseUnreadable(path, error)
  }
  return bytes ?? fail(`${plain(path)} is larger than the limit of ${most / 2 ** 20} MiB. Split it.`)
}

export const readText = (path: string): string => decodeText(readBytes(path, MAX_TEXT_BYTES))
