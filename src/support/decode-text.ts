// The only place that turns a file's bytes into text.

import { isAscii } from 'node:buffer'
import { TextDecoder } from 'node:util'
import { codeOf, fail, messageOf } from './errors.ts'
import { plain } from './text.ts'

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path',
  EISDIR: 'it is a folder. Name a file in it',
  EACCES: 'permission is denied',
  ENAMETOOLONG: 'that is not a path. Pass the name of a file, not its content',
  Z_BUF_ERROR: 'its gzip data is cut short. Download it again',
  Z_DATA_ERROR: 'its gzip data is damaged. Download it again',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is cut short, or mixes encodings. Save it as UTF-8',
}

export const refuseUnreadable = (path: string, error: unknown): never =>
  fail(plain(`Cannot read ${path.slice(0, 300)}: ${READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}.`), error)

/** PowerShell's `>` and Notepad write UTF-16, with or without a BOM. */
function utf16Of([first, second]: Buffer): string | undefined {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le'
  return (first === 0xfe && second === 0xff) || (first === 0 && second !== 0) ? 'utf-16be' : undefined
}

/** The encoding of bytes that are neither ASCII nor UTF-16. Excel's plain "CSV" is Windows-1252. */
function encodingOf(bytes: Buffer, name: string): string {
  if (/[^\0-\x7f\ufffd]|^\ufeff/.test(bytes.toString()) || bytes.includes('\ufffd')) return 'utf-8'
  // Western text has only occasional accents, so whole words of high bytes indicate another alphabet.
  if (/[\xc0-\xff]{4}/.test(bytes.toString('latin1')))
    fail(`${name} is not in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.`)
  return 'windows-1252'
}

export const decodeText = (bytes: Buffer): string => new TextDecoder(utf16Of(bytes)).decode(bytes)

/** Decodes a file as it is read. `start` is its first bytes, which `chunks` also includes. */
export async function* decodeChunks(chunks: AsyncGenerator<Buffer>, start: Buffer, name: string) {
  let encoding = utf16Of(start)
  let decoder: TextDecoder | undefined
  for await (let chunk of chunks) {
    if (!encoding && isAscii(chunk)) {
      yield chunk.toString()
      continue
    }
    if (!encoding) {
      // The first non-ASCII character may be split between two chunks.
      const next = await chunks.next()
      if (!next.done) chunk = Buffer.concat([chunk, next.value])
      encoding = encodingOf(chunk, name)
    }
    decoder ??= new TextDecoder(encoding, { fatal: true })
    yield decoder.decode(chunk, { stream: true })
  }
  yield decoder?.decode() ?? ''
}
