import { createReadStream } from 'node:fs'
import { decodeChunks, refuseUnreadable } from '../support/decode-text.ts'
import { fail, InferenceBudgetError } from '../support/errors.ts'
import { onDemand } from '../support/on-demand.ts'
import { plain } from '../support/text.ts'

/** Files that are often mistaken for a dataset, identified by their first bytes. */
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

/** Reads chunks up to a total length of `enough`. Returns them, and a stream that still includes them. */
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
  // Errors reach the reader of `gunzip`, so the callback can be empty.
  return chunksOf(onDemand('node:stream').pipeline(whole, gunzip, () => {}))
}

async function* decoded(bytes: AsyncGenerator<Buffer>, name: string): AsyncGenerator<string> {
  const { head, whole } = await peek(bytes, 32)
  const start = Buffer.concat(head)
  const other = OTHER_FILES.find(([magic]) => start.toString('latin1', 0, magic.length) === magic)
  if (other) fail(`${name} ${other[1]}.`)
  yield* decodeChunks(whole, start, name)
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
    refuseUnreadable(path, error)
  } finally {
    file?.destroy()
  }
}
