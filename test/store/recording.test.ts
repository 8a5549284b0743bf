import { existsSync } from 'node:fs'
import fc from 'fast-check'
import { describe, expect, test, vi } from 'vitest'
import { benchmark, compare, headline, sweep } from '../../src/index.ts'
import { scrub } from '../../src/protocol/privacy/scrub.ts'
import { PROVIDER_NAMES } from '../../src/protocol/provider-names.ts'
import { readRecording } from '../../src/store/recording.ts'
import { data, fixture, read, readJson, scratchFile, unusedPath, write } from '../support/files.ts'
import { fuzzing } from '../support/fuzz.ts'
import { event, exchangeOf, failure, finalOf, line, PATHS } from '../support/results.ts'
import { ASK, closedPort, fake, handled, mockOllama, ollamaFailingAt, refuse } from '../support/servers.ts'

const asReplay = (subject) =>
  JSON.parse(JSON.stringify(subject).replace(/"source":"(live|fake)"/g, '"source":"replay"'))

/** Records, then replays against a server that must hear nothing. */
async function roundTrip(measure, options) {
  const [recording, silent] = [unusedPath(), await mockOllama()]
  const recorded = await measure({ ...options, recording, source: 'record' })
  const replay = (more = {}) => measure({ ...options, url: silent.url, recording, source: 'replay', ...more })
  const replayed = await replay()
  expect(replayed).toStrictEqual(asReplay(recorded))
  // The order of the fields too, or saved results would differ in a diff.
  expect(JSON.stringify(replayed, null, 1)).toBe(JSON.stringify(asReplay(recorded), null, 1))
  expect(silent.requests).toEqual([])
  return { recording, recorded, replay }
}

test.each(PROVIDER_NAMES)('a benchmark of %s replays exactly, errors included', async (provider) => {
  const faults = [
    { type: 'error', calls: [2] },
    { type: 'rate-limit', calls: [3] },
    { type: 'drop', calls: [4] },
  ]
  const url = await fake({ profile: { tokPerSec: 2000, ttftMs: 2 }, speed: 1, faults })
  const { recorded } = await roundTrip(benchmark, { ...ASK, provider, url, maxTokens: 16 })
  expect([recorded.samples.length, recorded.errors.map(({ kind }) => kind)]).toEqual([2, ['stream', 'http', 'stream']])
})

test('cold runs, comparisons and sweeps replay exactly', async () => {
  const { url } = await mockOllama()
  await roundTrip(benchmark, { ...ASK, url, mode: 'cold' })
  await roundTrip(compare, { ...ASK, url, metrics: ['tokPerSec'], base: {}, head: { model: 'large' } })
  const { replay } = await roundTrip(sweep, { ...ASK, url, vary: { concurrency: [1, 2] } })
  expect(await failure(replay({ vary: { concurrency: [1, 3] } }))).toContain('"concurrency" was 2 and is now 3')
})

test('a replay says that it is one, and of when, and a changed request names its field', async () => {
  const { replay } = await roundTrip(benchmark, {
    ...ASK,
    url: (await mockOllama()).url,
    body: { options: { top_k: 1 } },
  })
  expect(headline(await replay())).toMatch(/REPLAY of \d{4}-\d\d-\d\d \d\d:\d\d UTC/)
  expect(await failure(replay({ prompt: 'Another' }))).toMatch(
    /"prompt" has other content.*INFERENCE_BUDGET_SOURCE=record/,
  )
  expect(await failure(replay({ body: { options: { top_k: 2 } } }))).toContain(
    '"body.options.top_k" was 1 and is now 2',
  )
  expect(await failure(replay({ system: 'S' }))).toContain('"system" was unset and is now set')
})

test('the variable switches the source, and is checked', async () => {
  const url = await closedPort()
  vi.stubEnv('INFERENCE_BUDGET_SOURCE', 'replay')
  expect(await failure(benchmark({ ...ASK, url }))).toContain('give the file in "recording"')
  vi.stubEnv('INFERENCE_BUDGET_SOURCE', 'repaly')
  expect(await failure(benchmark({ ...ASK, url }))).toContain('Did you mean "replay"?')
})

describe('a recording holds nothing private', () => {
  test.each([false, true])('with keepText: %s', async (keepText) => {
    const intercept = ({ prompt }, response, n) => {
      if (n === 3) refuse(response, 400, { error: `cannot take ${prompt} with KEY-123456` })
      else
        response.end(
          line({ response: 'ANSWER', thinking: 'THOUGHT', done: false }) + line({ ...finalOf(), context: [987654] }),
        )
      return true
    }
    const recording = unusedPath()
    const options = {
      prompt: 'A PRIVATE PROMPT of some length',
      system: 'SYSTEM',
      apiKey: 'KEY-123456',
      headers: { 'x-team': 'HEADER' },
    }
    await benchmark({
      ...ASK,
      ...options,
      body: { format: { SCHEMA: 1 } },
      url: (await mockOllama({ intercept })).url,
      source: 'record',
      recording,
      keepText,
    })
    expect([
      ...new Set(read(recording).match(/PRIVATE|SYSTEM|KEY-|HEADER|x-team|SCHEMA|987654|ANSWER|THOUGHT/g)),
    ]).toEqual(keepText ? ['ANSWER', 'THOUGHT'] : [])
  })

  test("nor the request that a Responses server echoes, nor a tool call's arguments", () => {
    const echo = {
      type: 'response.completed',
      response: { instructions: 'SECRET', tools: [{ name: 'SECRET' }], text: { format: { SECRET: 1 } } },
    }
    const tool = {
      message: { tool_calls: [{ function: { name: 'SECRET', arguments: { SECRET: 4242 } } }] },
      done: true,
    }
    expect(
      scrub(exchangeOf(PATHS['openai-responses'], [[1, event(echo)]]), undefined, true).reads.join(),
    ).not.toContain('SECRET')
    expect(scrub(exchangeOf(PATHS.ollama, [[1, line(tool)]]), undefined, false).reads.join()).not.toMatch(/SECRET|4242/)
  })
})

describe('a good recording', () => {
  test('is not replaced by one that failed, was interrupted, or found no server', async () => {
    const stop = new AbortController()
    const { recording } = await roundTrip(benchmark, { ...ASK, url: (await mockOllama()).url })
    const good = read(recording)
    const again = (url, more = {}) => failure(benchmark({ ...ASK, url, source: 'record', recording, ...more }))
    const failing = await ollamaFailingAt(3)
    const interrupted = await mockOllama({ intercept: (_body, _response, n) => n === 3 && handled(stop.abort()) })
    expect(await again(failing.url)).toContain('was kept')
    expect(await again(interrupted.url, { signal: stop.signal })).toContain('aborted')
    expect(await again(await closedPort())).toContain('No Ollama server')
    expect(read(recording)).toBe(good)
  })

  test.each(['{"formatVersion": 99, "kind": "recording"}', '{"name": "my-package"}', '# Notes'])(
    'never takes the place of %s',
    async (content) => {
      const recording = scratchFile(content)
      expect(await failure(benchmark({ ...ASK, url: await closedPort(), source: 'record', recording }))).toContain(
        recording,
      )
      expect(read(recording)).toBe(content)
    },
  )

  test('survives a formatter, CRLF and UTF-16', () => {
    const path = fixture('ollama-smollm2.json')
    const saved = Buffer.from(`\ufeff${JSON.stringify(readJson(path), null, 4).replaceAll('\n', '\r\n')}`, 'utf16le')
    expect(readRecording(scratchFile(saved))).toEqual(readRecording(path))
  })
})

test.each([
  ['missing', () => undefined, 'There is no recording'],
  ['empty', () => '', 'is empty'],
  ['truncated', (text) => text.slice(0, 5000), 'cut short'],
  ['edited', (text) => text.replace('"lagMs": ', '"lagMs": 1'), 'was edited after it was recorded'],
  ['incomplete', (text) => text.replace('"runs": 5,\n      "calls"', '"calls"'), '"tracks.0.runs" is missing'],
  ['newer', (text) => text.replace('"formatVersion": 1', '"formatVersion": 99'), 'Upgrade the package'],
])('a %s recording is named with its cause', async (_kind, change, message) => {
  const [recording, content] = [unusedPath(), change(read(fixture('ollama-smollm2.json')))]
  if (content !== undefined) write(recording, content)
  const said = await failure(benchmark({ ...ASK, source: 'replay', recording }))
  expect([said.includes(recording), existsSync(recording)]).toEqual([true, content !== undefined])
  expect(said).toContain(message)
})

test('a recording that is damaged anywhere reads as before, or is refused with an error of our own', () => {
  const [path, text] = [unusedPath(), read(data('format-1/recording.json'))]
  const original = readRecording(data('format-1/recording.json'))
  const damaging = fc.property(fc.nat(text.length), fc.nat(30), fc.string({ maxLength: 4 }), (at, cut, inserted) => {
    try {
      expect(readRecording(write(path, text.slice(0, at) + inserted + text.slice(at + cut)))).toEqual(original)
    } catch (error) {
      if (error.name !== 'InferenceBudgetError') throw error
    }
  })
  fc.assert(damaging, fuzzing(300))
})
