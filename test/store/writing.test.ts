import { execFileSync } from 'node:child_process'
import { lstatSync, symlinkSync } from 'node:fs'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { observe } from '../../src/index.ts'
import { markdownReport } from '../../src/report/markdown.ts'
import { makeEntry } from '../../src/result/entry.ts'
import { hashLarge, parseLarge } from '../../src/store/files/large-json.ts'
import { writeJson } from '../../src/store/files/write-json.ts'
import { shortHash } from '../../src/support/json.ts'
import { mockModels } from '../support/apps.ts'
import { data, read, readJson, unusedPath } from '../support/files.ts'
import { fuzzing } from '../support/fuzz.ts'
import { cli, run } from '../support/process.ts'
import { resultOf, times } from '../support/results.ts'
import { handled } from '../support/servers.ts'

const report = (...flags) => cli(['report', data('five-finals.jsonl'), ...flags])

test('a report goes through a pipe, which stays one, and fails where nothing reads it', async () => {
  const [pipe, unread] = [unusedPath('pipe'), unusedPath('unread')]
  execFileSync('mkfifo', [pipe, unread])
  const [reader, , refused] = await Promise.all([
    run('timeout', ['60', 'cat', pipe]),
    report('--json', pipe),
    report('--csv', unread),
  ])
  expect(JSON.parse(reader.stdout).entries).toHaveLength(1)
  expect(refused.stderr).toContain('a pipe that nothing has read')
  expect([pipe, unread].map((path) => lstatSync(path).isFIFO())).toEqual([true, true])
})

test('a link to a file that is not there yet stays a link', () => {
  const [link, file] = [unusedPath(), unusedPath()]
  symlinkSync(file, link)
  writeJson(link, { a: 1 })
  expect([lstatSync(link).isSymbolicLink(), readJson(file)]).toEqual([true, { a: 1 }])
})

test('JSON that is read or hashed in pieces is the same as in one', () => {
  const leaf = fc.oneof(
    fc.integer(),
    fc.constant(null),
    fc.string({ unit: fc.constantFrom(...'"\\,:[]{}é a'), maxLength: 4 }),
  )
  const value = fc.array(fc.dictionary(leaf.map(String), fc.oneof(leaf, fc.array(leaf))))
  const path = unusedPath()
  fc.assert(
    fc.property(value, fc.nat(4), (given, depth) => {
      writeJson(path, given)
      expect(parseLarge(Buffer.from(read(path)), 24)).toEqual(JSON.parse(JSON.stringify(given)))
      expect(hashLarge({ given, gone: undefined }, depth)).toBe(shortHash({ given }))
    }),
    fuzzing(40),
  )
  for (const text of ['{"a": [1, 2', '{"a": 1} {"a": 2}'])
    expect(() => parseLarge(Buffer.from(text), 4)).toThrow('one whole')
})

test.each([['a'], ['語'], ['<']])(
  "a summary of 4,500 failures in %s stays within GitHub's limit, and says what it left out",
  (letter) => {
    const result = resultOf(times(3, {}))
    const entries = times(4500, (i) => ({
      ...makeEntry(result, [{ state: 'fail', text: letter.repeat(300) }]),
      test: `test ${i}`,
    }))
    const summary = markdownReport(entries)
    expect(Buffer.byteLength(summary)).toBeLessThan(2 ** 20)
    expect(summary).toMatch(/4500 of 4,500 checks failed[\s\S]*more rows did not fit[\s\S]*<\/details>\n$/)
    expect(Buffer.byteLength(markdownReport(entries, 50_000))).toBeLessThan(50_000)
  },
)

test('an observed answer that passes 64 MiB and never ends is cut off at timeoutMs', async () => {
  const { chat } = await mockModels((_request, response) => handled(response.write(Buffer.alloc(65 * 2 ** 20, 'a'))))
  const app = () => chat('m', '', { stream: true }).catch(() => {})
  const { errors } = await observe(app, { runs: 1, warmup: 0, timeoutMs: '3s' })
  expect(errors).toMatchObject([{ kind: expect.stringMatching(/limit|timeout/) }])
})
