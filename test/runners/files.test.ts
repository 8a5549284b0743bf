// Recordings, baselines and skipping, in the real runners.
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { readJson } from '../support/files.ts'
import { project, RUNNERS, testFile } from '../support/process.ts'
import { finalOf, line } from '../support/results.ts'
import { closedPort, mockOllama, mockOpenAi } from '../support/servers.ts'

describe.each(RUNNERS)('in $name', ({ run, ending, load, config }) => {
  const file = (body, url = '') => testFile(load, body, url)

  test("one variable records a suite and replays it offline, with files named after the tests and a module-level client's calls", async () => {
    const [ollama, openai] = [await mockOllama(), await mockOpenAi()]
    const folder = project({
      ...config({ json: 'report.json' }),
      [`a.${ending}`]: file(
        `${load('OpenAI', 'openai')}
        const client = new OpenAI({ baseURL: '${openai.url}/v1', apiKey: 'k' })
        test('Twice: fast?', async () => { await bench('first'); await bench('second', { seed: 1 }) })
        test('same name', () => bench('a', { seed: 2 }))
        test('same name', () => bench('b', { seed: 3 }))
        test('app', () => observe(() => client.chat.completions.create({ model: 'gpt-demo', messages: [{ role: 'user', content: 'Hi' }], stream: true })))`,
        ollama.url,
      ),
    })
    const samples = async (source) => {
      const { code, output } = await run(folder, [], { INFERENCE_BUDGET_SOURCE: source })
      expect(code, output).toBe(0)
      return readJson(join(folder, 'report.json')).entries.map(({ subject }) => subject.samples)
    }
    const recorded = await samples('record')
    ollama.stop()
    openai.stop()
    expect(await samples('replay')).toEqual(recorded)
    const names = readdirSync(join(folder, '__recordings__', `a.${ending}`)).map((file) =>
      file.replace(/-\w{6}\.json$/, ''),
    )
    expect(names.sort()).toEqual(['app', 'same-name', 'same-name-2', 'twice-fast', 'twice-fast-2'])
  })

  test('baselines follow the snapshot mode: none in CI, written at first, and updated by -u', async () => {
    const folder = project({
      ...config(),
      'finals.jsonl': line(finalOf()).repeat(5),
      'slower.jsonl': line(finalOf({ tokPerSec: 20 })).repeat(5),
      [`a.${ending}`]: file(
        `test('pace', () => expect(resultFrom(process.env.FINALS ?? 'finals.jsonl')).toMatchPerfBaseline({ steady: true }))`,
      ),
    })
    const path = join(folder, '__baselines__', `a.${ending}.json`)
    const slower = { FINALS: 'slower.jsonl' }
    expect([(await run(folder, [], { CI: 'true' })).code, existsSync(path)]).toEqual([1, false])
    expect([
      (await run(folder)).code,
      (await run(folder, [], slower)).code,
      (await run(folder, ['-u'], slower)).code,
    ]).toEqual([0, 1, 0])
    expect(readJson(path).histories).toMatchObject([{ name: 'pace', runs: [{ values: { tokPerSec: 20 } }] }])
  })

  test('with no daemon a test is skipped, visibly, while in CI it fails', async () => {
    const folder = project({
      ...config(),
      [`a.${ending}`]: file(`;(shouldSkip({ url }) ? test.skip : test)('speed', () => bench('x'))`, await closedPort()),
    })
    const [laptop, ci] = [await run(folder), await run(folder, [], { CI: 'true' })]
    expect([laptop.code, ci.code]).toEqual([0, 1])
    expect(laptop.output).toContain('Skipped: no Ollama server')
    expect(ci.output).toContain('No Ollama server answered')
  })
})
