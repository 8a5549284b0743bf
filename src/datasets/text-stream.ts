import { isAscii } from 'node:buffer'
import { createReadStream } from 'node:fs'
import { TextDecoder } from 'node:util'
import { codeOf, fail, InferenceBudgetError, messageOf } from '../support/errors.ts'
import { onDemand } from '../support/on-demand.ts'
import { plain } from '../support/text.ts'

const SAVE_AS_UTF8 = 'Save it as UTF-8'
const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path',
  EISDIR: 'it is a folder. Name a file in it',
  EACCES: 'permission is denied',
  ENAMETOOLONG: 'that is not a path. Pass the name of a file',
  Z_BUF_ERROR: 'its gzip data is cut short. Download it again',
  Z_DATA_ERROR: 'its gzip data is damaged. Download it again',
  ERR_ENCODING_INVALID_ENCODED_DATA: `it is cut short, or mixes encodings. ${SAVE_AS_UTF8}`,
}

/** Files that are often mistaken for a dataset, by how they begin. */
const OTHER_FILES: [start: string, advice: string][] = [
  ['PAR1', 'is a Parquet file. Export it as JSON Lines or CSV'],
  ['PK\x03\x04', 'is a zip archive or a spreadsheet. Unpack it, or save it as CSV'],
  ['\x28\xb5\x2f\xfd', 'is compressed with zstd. Unpack it'],
  ['\xfd7zXZ', 'is compressed with xz. Unpack it'],
  ['BZh9', 'is compressed with bzip2. Unpack it'],
  ['version https://git-lfs', 'is a Git LFS pointer, and not the data. Run `git lfs pull`'],
  ['<!DOCTYPE html', 'is a web page. Download the raw file'],
  ['<!doctype html', 'is a web page. Download the raw file'],
]

/** The first chunks, up to a length of `enough`, and the stream as if none had been taken. */
export async function peek<Chunk extends { length: number }>(source: AsyncGenerator<Chunk>, enough: number) {
  const head: Chunk[] = []
  for (let length = 0; length < enough; ) {
    const next = await source.next()
    if (next.done) break
    head.push(next.value)
    length += next.value.length
  }
  async function* whole(): AsyncGenerator<Chunk> {
    yield* head
    yield* source
  }
  return { head, whole: whole() }
}

async function* chunksOf(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  yield* stream
}

async function unzipped(bytes: AsyncGenerator<Buffer>): Promise<AsyncGenerator<Buffer>> {
  const { head, whole } = await peek(bytes, 2)
  const start = Buffer.concat(head)
  if (start[0] !== 0x1f || start[1] !== 0x8b) return whole
  const gunzip = onDemand('node:zlib').createGunzip({ chunkSize: 2 ** 16 })
  // A fault reaches whoever reads `gunzip`, so the callback has nothing to do.
  return chunksOf(onDemand('node:stream').pipeline(whole, gunzip, () => {}))
}

function utf16Of([first, second]: Buffer): string | undefined {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le'
  return (first === 0xfe && second === 0xff) || (first === 0 && second !== 0) ? 'utf-16be' : undefined
}

/** For bytes that are not all ASCII. Excel's plain "CSV" is Windows-1252. */
function encodingOf(bytes: Buffer, name: string): string {
  if (/[^\0-\x7f\ufffd]|^\ufeff/.test(bytes.toString()) || bytes.includes('\ufffd')) return 'utf-8'
  // Western text has an accent here and there. Whole words of such bytes are another alphabet.
  if (/[\xc0-\xff]{4}/.test(bytes.toString('latin1')))
    fail(`${name} is not in UTF-8, UTF-16 or Windows-1252. ${SAVE_AS_UTF8}.`)
  return 'windows-1252'
}

async function* decoded(bytes: AsyncGenerator<Buffer>, name: string): AsyncGenerator<string> {
  const { head, whole } = await peek(bytes, 32)
  const start = Buffer.concat(head)
  const other = OTHER_FILES.find(([magic]) => start.toString('latin1', 0, magic.length) === magic)
  if (other) fail(`${name} ${other[1]}.`)

  let encoding = utf16Of(start)
  let decoder: TextDecoder | undefined
  for await (let chunk of whole) {
    if (!encoding && isAscii(chunk)) {
      yield chunk.toString()
      continue
    }
    if (!encoding) {
      // The first such character may be split between two chunks.
      const next = await whole.next()
      if (!next.done) chunk = Buffer.concat([chunk, next.value])
      encoding = encodingOf(chunk, name)
    }
    decoder ??= new TextDecoder(encoding, { fatal: true })
    yield decoder.decode(chunk, { stream: true })
  }
  yield decoder?.decode() ?? ''
}

/** A file's text in pieces, unzipped and decoded, with every line ending as `\n`. */
export async function* textOf(path: string): AsyncGenerator<string> {
  const name = plain(path.slice(0, 300))
  let file: ReturnType<typeof createReadStream> | undefined
  try {
    file = createReadStream(path)
    let afterReturn = false
    for await (const piece of decoded(await unzipped(chunksOf(file)), name)) {
      if (piece.includes('\0')) fail(`${name} is not a text file. Export it as JSON Lines or CSV, in UTF-8.`)
      const text: string = afterReturn && piece.startsWith('\n') ? piece.slice(1) : piece
      afterReturn = piece.endsWith('\r')
      // Files joined with `cat` keep their BOMs, and old editors end a file with Ctrl-Z.
      yield text.replace(/\r\n?/g, '\n').replaceAll('\n\ufeff', '\n').replaceAll('\x1a', '')
    }
  } catch (error) {
    if (error instanceof InferenceBudgetError) throw error
    fail(`Cannot read ${name}: ${READ_FAULTS[codeOf(error) ?? ''] ?? plain(messageOf(error))}.`, error)
  } finally {
    file?.destroy()
  }
}
