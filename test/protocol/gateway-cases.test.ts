// Small timed answers of gateways and imitators, each with its right result.

import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { benchmark } from '../../src/index.ts'
import { decode } from '../../src/protocol/decode.ts'
import { scrub } from '../../src/protocol/privacy/scrub.ts'
import { data, readJson, scratch } from '../support/files.ts'
import { codesOf, exchangeOf, PATHS, resultOfExchanges } from '../support/results.ts'
import { ASK, refuse, serve } from '../support/servers.ts'

const cases = Object.entries(readJson(data('gateways.json'))).map(([name, wire]) => ({ name, ...wire }))

const closely = (sample) =>
  Object.fromEntries(
    Object.entries(sample).map(([key, value]) => [key, typeof value === 'number' ? expect.closeTo(value, 9) : value]),
  )

function expectOutcome(result, { error, sample }) {
  const { message = '', ...exact } = error ?? {}
  expect(result.errors).toMatchObject(error ? [{ ...exact, message: expect.stringContaining(message) }] : [])
  expect(result.samples).toMatchObject(error ? [] : [closely(sample)])
}

describe.each(cases)(
  '$name',
  ({ provider, reads, options = {}, warnings = [], hangs, refuses, adjusted = [], ...right }) => {
    test('is right by its timestamps, with its text and without', () => {
      const exchange = exchangeOf(PATHS[provider], reads, { abandoned: hangs })
      const { failure } = decode(exchange)
      for (const kept of failure ? [exchange] : [exchange, scrub(exchange, failure, false)]) {
        const setup = { promptCache: options.promptCache ?? 'miss' }
        const result = resultOfExchanges([kept], {
          ...options,
          setup,
          each: () => ({ maxTokens: options.maxTokens ?? 128 }),
        })
        expectOutcome(result, right)
        expect(codesOf(result)).toEqual(expect.arrayContaining(warnings))
        expect(codesOf(result)).not.toContain('unstreamed-tokens')
      }
    })

    test('is right over a socket, and the same in a replay', async () => {
      const { url, stop } = await serve(async ({ body }, response) => {
        if (!body?.stream) return refuse(response, 404, 'Not Found')
        if (refuses && refuses.field in body) return refuse(response, refuses.status, refuses.reads[0][1])
        for (const [, text] of reads) response.write(await setTimeout(3, text))
        return hangs ? undefined : void response.end()
      })
      // A call that waited for this timeout would outlast the test.
      const asked = { ...ASK, ...options, timeoutMs: '10min', provider, url, runs: 1, warmup: 0, maxErrorRate: 1 }
      const recording = join(scratch(), 'recording.json')
      const [live, recorded] = [await benchmark(asked), await benchmark({ ...asked, recording, source: 'record' })]
      stop()
      const replayed = await benchmark({ ...asked, recording, source: 'replay' })

      const untimed = Object.entries(right.sample ?? {}).filter(([metric]) => !/Ms$|PerSec$/.test(metric))
      for (const result of [live, replayed]) {
        expectOutcome(result, { error: right.error, sample: Object.fromEntries(untimed) })
        expect(result.conditions.adjusted).toEqual(adjusted)
      }
      expect([replayed.samples, replayed.warnings]).toEqual([recorded.samples, recorded.warnings])
    })
  },
)
