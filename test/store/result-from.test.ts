import { pathToFileURL } from 'node:url'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { headline, measure, resultFrom } from '../../src/index.ts'
import { data, fixture, read, scratchFile } from '../support/files.ts'
import { fuzzing } from '../support/fuzz.ts'
import { finalOf, line, resultOf } from '../support/results.ts'

const text = read(data('five-finals.jsonl'))
const finals = text.trim().split('\n').map(JSON.parse)

test('one final object gives the reference values', () => {
  expect(measure(finals[0])).toMatchObject({
    tokPerSec: 50,
    promptTokPerSec: 100,
    serverTtftMs: 1200,
    serverTotalMs: 3500,
    clientTtftMs: null,
    wallMs: null,
  })
})

test('five final objects give the reference statistics', () => {
  const { stats, samples, conditions } = resultFrom(data('five-finals.jsonl'))
  expect(stats.tokPerSec).toMatchObject({
    median: 50,
    p95: 100,
    min: 100 / 3,
    max: 100,
    spread: expect.closeTo(0.4106, 4),
  })
  expect(stats.ttftMs).toMatchObject({ median: 200, p95: 1200 })
  expect(samples.map(({ cold }) => cold)).toEqual([true, false, false, false, false])
  expect(conditions).toMatchObject({
    source: 'import',
    model: 'demo:latest',
    hardware: null,
    timedBy: { tokPerSec: 'server', ttftMs: 'server' },
  })
})

test('the headline carries its conditions', () => {
  expect(headline(resultFrom(finals))).toMatchInlineSnapshot(
    `"demo:latest: median 50.0 tok/s (spread 41%, timed by the server) and median TTFT 200 ms (timed by the server) over 5 runs, 0 errors; 20 prompt tokens; Ollama; hardware unknown; imported."`,
  )
})

test('final objects of real Ollama are read, with the first one cold', () => {
  expect(resultFrom(fixture('ollama-smollm2-finals.jsonl')).samples.map(({ cold }) => cold)).toEqual([
    true,
    false,
    false,
    false,
    false,
  ])
})

test('what was not measured is null', () => {
  expect(measure({ done: true, eval_count: 100, eval_duration: 0 })).toMatchObject({
    tokPerSec: null,
    loadMs: null,
    ttftMs: null,
    promptTokPerSec: null,
  })
})

describe('a file', () => {
  const utf16 = Buffer.from(text.replaceAll('\n', '\r\n'), 'utf16le')
  test.each(
    Object.entries({
      'with a BOM, CRLF and blank lines': `\ufeff\r\n${text.replaceAll('\n', '\r\n\r\n')}`,
      'in UTF-16': Buffer.concat([Buffer.from([0xff, 0xfe]), utf16]),
      'in big-endian UTF-16 with no BOM': Buffer.from(utf16).swap16(),
      'that is an array': JSON.stringify(finals, null, 2),
      'of pretty-printed objects': finals.map((final) => JSON.stringify(final, null, 2)).join('\n'),
      'of objects with nothing between them': text.replaceAll('\n', ''),
      'of saved streams': finals.map((final) => line({ response: '}{"', done: false }) + line(final)).join(''),
    }),
  )('%s reads like a clean one', (_kind, content) =>
    expect(resultFrom(scratchFile(content))).toEqual(resultFrom(finals)),
  )

  test('may be named by a URL, or hold a saved result', () => {
    const result = resultOf([{}, {}])
    expect(resultFrom(pathToFileURL(scratchFile(JSON.stringify(result))))).toEqual(result)
  })

  test.each([
    [`${line(finals[0])}\n{"done": tru\n${line(finals[1])}`, /line 3 begins an object that is cut short/],
    ['{\n  "done": true,\n  "eval_count": NaN,\n  "model": "a"\n}', /line 1 begins .* at line 3, column 17: .*NaN/],
    ['{\r\n  "done": true,\r\n  "model": "a",\r\n}\r\n', /line 1 begins .* at line 4, column 1:/],
    ['{\n  "done": true,\n  "model": "a\n}', /line 1 begins .* at line 3, column 14:/],
    ['{\n  "done": true,\n  "model": "a \\u00e9", "n": -1.5e3,\n', /line 1 begins .* at line 3,/],
    [`${line(finals[0])}curl: (7) failed\n`, /line 2 is not a JSON object: "curl: \(7\) failed"/],
    [`[${line(finals[0])},`, /ends inside an array/],
    [line({ ...finals[0], eval_count: '100' }), /line 1: eval_count must be a number/],
    [line({ hello: 1 }), /line 1 is not Ollama's final object/],
    ['\n', /holds no finished call/],
    [
      line(finals[0]) + line({ ...finals[1], model: 'other' }),
      /"demo:latest", "other". Choose one with the `model` option/,
    ],
  ])('that is damaged is refused with the place and the cause (%#)', (content, message) => {
    expect(() => resultFrom(scratchFile(content))).toThrow(message)
  })

  test('that is missing is named', () =>
    expect(() => resultFrom('no/such.json')).toThrow('Cannot read no/such.json: there is no such file'))

  test('whose stream failed or was cut short has errors, not fewer calls', () => {
    const content = line(finals[0]) + line({ error: 'runner died' }) + line({ response: 'a', done: false })
    expect(resultFrom(scratchFile(content)).errors.map(({ run, kind }) => [run, kind])).toEqual([
      [2, 'stream'],
      [3, 'stream'],
    ])
  })
})

test("bankML's metrics are read, with their energy", () => {
  const record = {
    model: 'm',
    prompt_tokens: 50,
    cached_tokens: 40,
    completion_tokens: 100,
    prompt_ms: 100,
    eval_ms: 2000,
    energy_j: 30,
  }
  const { samples, totals, conditions } = resultFrom({
    source: 'rapl',
    records: [record, { ...record, energy_j: null }],
  })
  expect(samples[0]).toMatchObject({ tokPerSec: 50, promptTokPerSec: 100, joulesPerToken: 0.3 })
  expect([totals.energyJ, totals.joulesPerToken, conditions.provider]).toEqual([30, 0.3, 'bankml'])
})

test('any final object gives finite numbers, or an error of our own', () => {
  const fields = fc.dictionary(
    fc.constantFrom(...Object.keys(finalOf()), 'records', 'error'),
    fc.oneof(fc.jsonValue(), fc.double()),
  )
  const reading = fc.property(fields, (changed) => {
    try {
      expect(
        JSON.stringify(resultFrom([{ ...finalOf(), ...changed }]), (_key, n) =>
          typeof n === 'number' && !Number.isFinite(n) ? 'NOT FINITE' : n,
        ),
      ).not.toContain('NOT FINITE')
    } catch (error) {
      if (error.name !== 'InferenceBudgetError') throw error
    }
  })
  fc.assert(reading, fuzzing(500))
})

test('files that were joined with their BOMs read like one, and a U+FEFF inside a string is kept', () => {
  const marked = finals.map((final) => ({ ...final, model: 'a\ufeffb' }))
  const joined = marked.map((final) => `\ufeff${line(final)}`).join('')
  expect(resultFrom(scratchFile(`${joined}\x1a`))).toEqual(resultFrom(marked))
})
