import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { decode } from '../../src/protocol/decode.ts'
import { scrub } from '../../src/protocol/privacy/scrub.ts'
import { TimedBytes, unpackReads } from '../../src/transport/timed-bytes.ts'
import { data, readJson } from '../support/files.ts'
import { fuzzing } from '../support/fuzz.ts'
import { codesOf, event, exchangeOf, line, PATHS, resultOfExchanges } from '../support/results.ts'

const cases = Object.entries(readJson(data('wire.json'))).map(([name, wire]) => {
  const failure = wire.hangs ? { kind: 'timeout', message: 'no end' } : undefined
  return {
    name,
    ...wire,
    exchange: exchangeOf(PATHS[wire.provider], wire.reads, { status: wire.status ?? 200, failure }),
  }
})

const captures = ['ollama-0.24.0', 'llama-server-9222'].flatMap((server) =>
  Object.entries(readJson(data(`${server}.json`)))
    .filter(([, { request, status }]) => status === 200 && /generate|chat|responses|messages/.test(request.path))
    .filter(([name]) => !/unload|empty-prompt/.test(name))
    .map(([name, { request, reads }]) => ({
      name: `${server} ${name}`,
      exchange: exchangeOf(request.path, reads, { streamed: request.body.stream !== false }),
    })),
)

test.each(cases)('$name', ({ exchange, options, sample, warnings = [], error }) => {
  const result = resultOfExchanges([exchange], { setup: { promptCache: options?.promptCache ?? 'miss' } })
  if (error) {
    const { message = '', ...exact } = error
    expect(result.errors).toEqual([{ run: 1, ...exact, message: expect.stringContaining(message) }])
  }
  expect(result.samples).toMatchObject(error ? [] : [sample])
  expect(codesOf(result)).toEqual(expect.arrayContaining(warnings))
})

describe('real exchanges', () => {
  const sampleOf = (name) => resultOfExchanges([captures.find((capture) => capture.name === name).exchange]).samples[0]

  test.each([
    [
      'ollama-0.24.0 generate-cold',
      { promptTokens: 26, outputTokens: 8, loadMs: 308.267451, ttftMs: 350.085, latencyMs: 410.745, cut: true },
    ],
    ['ollama-0.24.0 generate-not-streamed', { clientTtftMs: null, ttftMs: 14.751442, latencyMs: 65.204, gapsMs: [] }],
    ['ollama-0.24.0 generate-one-token', { outputTokens: 1, tokPerSec: null, evalMs: null }],
    ['ollama-0.24.0 chat', { promptTokens: 26, ttftMs: 35.735 }],
    ['ollama-0.24.0 openai-chat', { promptTokens: 26, outputTokens: 8, serverTokPerSec: null, latencyMs: 408.131 }],
    ['ollama-0.24.0 openai-chat-no-usage', { outputTokens: null, tokPerSec: null, cut: true }],
    ['ollama-0.24.0 openai-responses', { promptTokens: 26, ttftMs: 13.428, latencyMs: 51.984 }],
    ['ollama-0.24.0 anthropic-messages', { promptTokens: 26, outputTokens: 8, ttftMs: 9.968, cut: true }],
    ['llama-server-9222 openai-chat', { promptTokens: 55, cachedTokens: 0, evalMs: 69.913, ttftMs: 94.109 }],
    ['llama-server-9222 openai-chat-same-prompt', { promptTokens: 55, cachedTokens: 54, promptTokPerSec: null }],
    ['llama-server-9222 openai-chat-one-token', { tokPerSec: null }],
    ['llama-server-9222 openai-responses', { promptTokens: 63, cachedTokens: 62, outputTokens: 8 }],
    ['llama-server-9222 anthropic-messages', { promptTokens: 63, cachedTokens: 62, outputTokens: 8 }],
  ])('%s', (name, expected) => expect(sampleOf(name)).toMatchObject(expected))
})

const multibyte = [
  exchangeOf(PATHS.ollama, [
    [1, line({ response: 'é漢😀', done: false }).replace('\n', '\r\n') + line({ done: true, eval_count: 3 })],
  ]),
  exchangeOf(PATHS.openai, [
    [1, (event({ choices: [{ delta: { content: 'é漢😀' } }] }) + event('[DONE]')).replaceAll('\n', '\r\n')],
  ]),
]
const exchanges = [...cases, ...captures].map(({ exchange }) => exchange).concat(multibyte)

test('splitting the bytes anywhere changes no count or text', () => {
  const untimed = ({ answer, failure }) => failure ?? { ...answer, outputs: answer.outputs.map(({ text }) => text) }
  const splitting = fc.property(
    fc.constantFrom(...exchanges, ...multibyte),
    fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 }),
    (exchange, sizes) => {
      const bytes = Buffer.from(exchange.reads.map(([, text]) => text).join(''))
      const tape = new TimedBytes()
      for (let i = 0; tape.size < bytes.length; i++)
        tape.add(i, bytes.subarray(tape.size, tape.size + sizes[i % sizes.length]))
      expect(untimed(decode({ ...exchange, reads: unpackReads(tape.pack()) }))).toEqual(untimed(decode(exchange)))
    },
  )
  fc.assert(splitting, { seed: 1, numRuns: 500 })
})

test.each([false, true])('scrubbing for a recording (keepText: %s) changes no sample', (keepText) => {
  const answered = exchanges.filter((exchange) => decode(exchange).answer)
  expect(answered.length).toBeGreaterThan(25)
  for (const exchange of answered) {
    expect(resultOfExchanges([scrub(exchange, undefined, keepText)]).samples).toEqual(
      resultOfExchanges([exchange]).samples,
    )
  }
})

const numbersIn = (value) =>
  typeof value === 'object' && value
    ? Object.values(value).flatMap(numbersIn)
    : typeof value === 'number'
      ? [value]
      : []

test('a damaged stream is one sample or one error, and every number is finite', () => {
  const junk = fc.oneof(
    fc.string(),
    fc.constantFrom('1e999', '-1', '1e-320', 'null', '[]', '{}', '"', '\n\n', '9'.repeat(30)),
    fc.json(),
  )
  const damaging = fc.property(
    fc.constantFrom(...exchanges),
    fc.nat(),
    fc.nat(),
    junk,
    fc.boolean(),
    (exchange, which, where, inserted, asValue) => {
      const reads = exchange.reads.map(([atMs, text], i) => {
        if (i !== exchange.reads.length - 1 - (which % 2)) return [atMs, text]
        const values = [...text.matchAll(/(?<=":)[\d.]+|(?<=":)"[^"]*"/g)]
        const { index = where % text.length, 0: old = '' } = (asValue && values[where % values.length]) || {}
        return [atMs, text.slice(0, index) + inserted + text.slice(index + old.length)]
      })
      const result = resultOfExchanges([{ ...exchange, reads }], { price: { input: 1, output: 1 } })
      expect(result.samples.length + result.errors.length).toBe(1)
      expect(numbersIn(result).filter((n) => !Number.isFinite(n))).toEqual([])
    },
  )
  fc.assert(damaging, fuzzing(2000))
})
