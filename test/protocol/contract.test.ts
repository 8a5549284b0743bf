// What every dialect must do. A new one is tested here as soon as it is listed.

import { describe, expect, test } from 'vitest'
import { planScript, withFault } from '../../src/fake/planned-response.ts'
import { observe } from '../../src/index.ts'
import { emptyAnswer } from '../../src/protocol/answer.ts'
import { decode } from '../../src/protocol/decode.ts'
import { gatewayRerankDialect } from '../../src/protocol/dialects/ai-gateway.ts'
import { completionsDialect } from '../../src/protocol/dialects/completions.ts'
import { DIALECTS, findDialect, generates } from '../../src/protocol/dialects/index.ts'
import { bodyText } from '../../src/protocol/exchange.ts'
import { scrub } from '../../src/protocol/privacy/scrub.ts'
import { splitPrompt } from '../../src/protocol/prompt/prompt-text.ts'
import { exchangeOf, resultOfExchanges, times } from '../support/results.ts'
import { fake } from '../support/servers.ts'

const ASK = { model: 'demo', system: 'SECRET rules', input: 'SECRET question', maxTokens: 40, temperature: 0.5 }

const SCRIPT = {
  ...emptyAnswer(),
  outputs: times(40, (i) => ({ atMs: 100 + 20 * i, text: 'SECRET ', reasoning: false })),
  finishReason: 'length',
  promptTokens: 12,
  outputTokens: 40,
  endMs: 900,
}

function fixturesFor(dialect) {
  const call = dialect.build(ASK, '/v1')
  const asking = { ...call, model: 'demo', createdAt: '2026-01-01T00:00:00Z' }
  const served = ({ reads, status }, streamed) => exchangeOf(call.path, reads, { status, streamed })
  return {
    call,
    asking,
    served,
    answer: (streamed) => served(planScript(SCRIPT, dialect, asking, streamed), streamed),
  }
}

describe.each(DIALECTS)('$label', (dialect) => {
  const { call, answer } = fixturesFor(dialect)

  test('recognises the request that it builds, under any base address, and no empty one', () => {
    expect([findDialect(call.path), findDialect(`/gateway${call.path}`)]).toEqual([dialect, dialect])
    expect(DIALECTS.filter(({ route }) => route.test(call.path))).toHaveLength(1)
    expect([dialect.model(call), dialect.isStreamed(call)]).toEqual(['demo', generates(dialect)])
    expect([dialect.isCall(call), dialect.isCall({ ...call, body: { model: 'demo' } })]).toEqual([true, false])
    expect(JSON.stringify(dialect.prompt(call.body))).toContain('SECRET question')
  })

  test.each([true, false])('gives the same numbers once an answer (streamed: %s) has lost its text', (streamed) => {
    const exchange = answer(streamed && generates(dialect))
    const scrubbed = scrub(exchange, undefined, false)
    expect(JSON.stringify(scrubbed)).not.toContain('SECRET')
    expect(resultOfExchanges([exchange]).samples).toMatchObject([
      { promptTokens: dialect === gatewayRerankDialect ? null : 12 },
    ])
    expect(resultOfExchanges([scrubbed]).samples).toEqual(resultOfExchanges([exchange]).samples)
  })

  test('is served by the fake daemon and seen by observe', async () => {
    const url = await fake()
    const ask = () =>
      fetch(url + call.path, { method: 'POST', headers: call.headers, body: JSON.stringify(call.body) }).then((got) =>
        got.text(),
      )
    expect(await observe(ask, { runs: 1, warmup: 0 })).toMatchObject({
      runs: [{ calls: 1, runOutputTokens: generates(dialect) ? 40 : 0, timeline: [{ kind: dialect.kind }] }],
      samples: generates(dialect) ? [{ outputTokens: 40 }] : [],
      conditions: { provider: dialect.provider, model: 'demo', source: 'fake' },
    })
  })
})

describe.each(DIALECTS.filter((dialect) => !generates(dialect)))('$label, which generates nothing,', (dialect) => {
  const { call, answer } = fixturesFor(dialect)

  test('keeps its numbers whole in a recording, and takes no prefix', () => {
    expect(JSON.parse(bodyText(scrub(answer(false), undefined, false)))).toEqual(JSON.parse(bodyText(answer(false))))
    expect(dialect.withPrefix(call.body, '#')).toEqual(call.body)
  })
})

describe.each(DIALECTS.filter(generates))('$label, which generates,', (dialect) => {
  const { call, asking, served, answer } = fixturesFor(dialect)
  const system = dialect === completionsDialect ? '' : ASK.system

  test('reads the settings and the system prompt that it sends', () => {
    expect(dialect.settings(call.body)).toMatchObject({ maxTokens: 40, temperature: 0.5 })
    expect(splitPrompt(dialect.prompt(call.body))).toEqual({ system, input: 'SECRET question' })
  })

  test('puts the cache prefix before the first text, and changes nothing else', () => {
    const prefixed = JSON.stringify(dialect.withPrefix(call.body, '#'))
    expect(prefixed).toBe(JSON.stringify(call.body).replace(system || ASK.input, '#$&'))
  })

  test('reads the answer that it writes, streamed and not', () => {
    const [stream, whole] = [true, false].map((streamed) => resultOfExchanges([answer(streamed)]).samples)
    const counts = { promptTokens: 12, outputTokens: 40, cut: true }
    expect(stream).toMatchObject([{ ...counts, ttftMs: 100, latencyMs: 880, clientTokPerSec: 50 }])
    expect(whole).toMatchObject([{ ...counts, clientTtftMs: null, latencyMs: 900 }])
  })

  test.each([
    [
      { type: 'error', message: 'boom' },
      { kind: 'stream', message: 'boom' },
    ],
    [{ type: 'rate-limit' }, { kind: 'http', status: 429, message: expect.stringContaining('Rate limit') }],
    [{ type: 'drop' }, { kind: 'stream', message: expect.stringContaining('before its final frame') }],
  ])('reads the fault %j as a failure', (fault, expected) => {
    const play = withFault(planScript(SCRIPT, dialect, asking, true), fault, dialect, true)
    expect(decode(served(play, true)).failure).toEqual(expected)
  })
})
