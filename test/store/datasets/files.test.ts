import { gzipSync } from 'node:zlib'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { readDataset } from '../../../src/datasets/dataset.ts'
import { datasetOf, jsonLines, refusal } from '../../support/datasets.ts'
import { scratch, unusedPath } from '../../support/files.ts'

const ROWS = [{ prompt: 'Café, for 5 €' }, { prompt: 'Why?' }]
const utf16 = (text) => Buffer.from(text, 'utf16le')

describe.each([
  ['JSON', JSON.stringify(ROWS, null, 2)],
  ['JSON Lines', jsonLines(...ROWS)],
  ['CSV', 'prompt,id\n"Café, for 5 €",1\nWhy?,2\n'],
  ['text', 'Café, for 5 €\nWhy?\n'],
])('%s', (_, clean) => {
  test.each([
    ['a BOM', `\ufeff${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['CR', clean.replaceAll('\n', '\r')],
    ['blank lines', `\n${clean.replaceAll('\n', '\n\n')}`],
    ['UTF-16', utf16(`\ufeff${clean}`)],
    ['big-endian UTF-16 and no BOM', utf16(clean).swap16()],
    ['Windows-1252', Buffer.from(clean.replace('€', '\x80'), 'latin1')],
    ['gzip', gzipSync(clean)],
  ])('reads the same with %s', async (_, file) => {
    expect((await datasetOf(file)).rows).toEqual(ROWS)
  })
})

test.each([
  ['UTF-8', 'é😀', 'utf8'],
  ['Windows-1252', 'é', 'latin1'],
])('%s is read wherever a chunk ends', async (_, letters, encoding) => {
  for (let length = 2 ** 16 - 8; length <= 2 ** 16; length++) {
    const prompt = `${'a'.repeat(length)}${letters}`
    const { rows } = await datasetOf(Buffer.from(`${prompt}\r\nB\r\n`, encoding))
    expect(rows).toEqual([{ prompt }, { prompt: 'B' }])
  }
})

test('long files keep every character, and count their lines', async () => {
  const rows = Array.from({ length: 5000 }, (_, i) => ({ prompt: `"${i}", \\ 日本語\n😀 ${'x'.repeat(i % 50)}` }))
  const csv = `prompt,id\r\n${rows.map(({ prompt }) => `"${prompt.replaceAll('"', '""')}",1\r\n`).join('')}`
  const escaped = JSON.stringify(rows).replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16)}`)
  for (const file of [csv, escaped, JSON.stringify(rows)]) expect((await datasetOf(file)).rows).toEqual(rows)
  expect(await refusal(datasetOf(`${csv}one cell`))).toContain('line 10002 has 1 cell')
})

test("JSON is read without the global encoders, which Jest's jsdom lacks", async () => {
  onTestFinished(() => void vi.unstubAllGlobals())
  vi.stubGlobal('TextEncoder', undefined)
  vi.stubGlobal('TextDecoder', undefined)
  expect((await datasetOf(jsonLines(...ROWS))).rows).toEqual(ROWS)
  expect(globalThis.TextEncoder).toBeUndefined()
})

test.each([
  ['is a Parquet file', 'PAR1\0\0'],
  ['is a zip archive or a spreadsheet', 'PK\x03\x04\0'],
  ['is a Git LFS pointer', 'version https://git-lfs.github.com/spec/v1\n'],
  ['is not a text file', 'abc\0def'],
  ['its gzip data is cut short', gzipSync('Why?\nHow?\n').subarray(0, 15)],
  ['mixes encodings', Buffer.concat([Buffer.from('é\n'), Buffer.from('é\n', 'latin1')])],
  ['is not in UTF-8, UTF-16 or Windows-1252', Buffer.from([0xcf, 0xf0, 0xe8, 0xe2, 0xe5, 0xf2])],
])('a file is refused with "%s"', async (message, file) => {
  expect(await refusal(datasetOf(file))).toContain(message)
})

test('a path that is no file is refused', async () => {
  expect(await refusal(readDataset(unusedPath('data'), {}))).toBe(
    'Cannot read data: there is no such file. Check the path.',
  )
  expect(await refusal(readDataset(scratch(), {}))).toContain('it is a folder')
})
