// The real runners, on scratch projects that have the built package linked in.
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { data, read, readJson, root } from '../support/files.ts'
import { jest, project, RUNNERS, vitest } from '../support/process.ts'
import { finalOf, line } from '../support/results.ts'
import { closedPort, mockOllama, mockOpenAi } from '../support/servers.ts'

const FINALS = JSON.stringify(data('five-finals.jsonl'))

describe.each(RUNNERS)('in $name', ({ name, run, ending, load, config }) => {
  /** A test file in which `bench(task)` gives a result that carries that label. */
  const file = (
    body,
    url = '',
  ) => `${load('benchmark, fakeDaemon, measure, observe, resultFrom, shouldSkip', 'inference-budget')}
    const url = '${url}'
    const bench = (task, more) => benchmark({ url, model: 'demo', prompt: 'p', task, ...more })
    ${body}`
  const timers = name === 'Jest' ? 'jest' : 'vi'

  test('the reference values come out exactly, under fake timers in jsdom', async () => {
    const folder = project({
      ...config({}, { environment: 'jsdom' }),
      [`a.${ending}`]: file(`test('reference', async () => {
        ${timers}.useFakeTimers()
        expect(typeof document).toBe('object')
        expect(measure(${JSON.stringify(finalOf({ loadMs: 1000, promptMs: 200, tokens: 100, waitMs: 300 }))}))
          .toMatchObject({ tokPerSec: 50, promptTokPerSec: 100, serverTtftMs: 1200, serverTotalMs: 3500 })
        const daemon = await fakeDaemon({ finals: ${FINALS}, speed: 100 })
        const cold = await bench('cold', { url: daemon.url, mode: 'cold' })
        for (const result of [resultFrom(${FINALS}), await bench('served', { url: daemon.url }), cold]) {
          const exactly = (value) => ({ min: value, max: value })
          expect(result).toMeetBudget({
            tokPerSec: { median: exactly(50), p95: { max: 100 }, max: exactly(100), min: exactly(100 / 3), spread: { min: '41.055%', max: '41.065%' } },
            serverTtftMs: { median: exactly(200), p95: exactly(1200) },
          })
        }
        await expect(cold).toMatchPerfBaseline()
        await daemon.close()
      })`),
    })
    const { code, output } = await run(folder)
    expect(code, output).toBe(0)
    expect(output).toContain('✓ median tok/s 50.0 ≥ 50')
  })

  test('each block is under its own test: in parallel files, concurrent tests, retries, hooks and failures', async () => {
    const { url } = await mockOllama()
    const folder = project({
      ...config({ json: 'out/report.json', markdown: 'out/report.md', html: 'out/report.html', csv: 'out/report.csv' }),
      [`a.${ending}`]: file(
        `for (const id of ['one', 'two']) test.concurrent(id, async () => { expect(await bench(id)).toHaveMedianTokPerSecAbove(1) })`,
        url,
      ),
      [`b.${ending}`]: file(
        `let shared
        beforeAll(async () => { shared = await bench('shared'); await bench('unjudged') })
        afterAll(() => bench('last'))
        test('judges', () => expect(shared).toHaveMedianTokPerSecAbove(1))
        describe('group', () => {
          beforeEach(() => bench('hook'))
          test('fails', () => expect(shared).toHaveMedianTokPerSecAbove(60))
        })`,
        url,
      ),
      [`c.${ending}`]: file(
        `let tries = 0
        ${name === 'Jest' ? 'jest.retryTimes(1)' : ''}
        test('retried', ${name === 'Jest' ? '' : '{ retry: 1 },'} async () => { expect(await bench('try' + ++tries)).toHaveMedianTokPerSecAbove(tries > 1 ? 1 : 60) })`,
        url,
      ),
    })
    const summary = join(folder, 'summary.md')
    const { code, output } = await run(folder, name === 'Jest' ? ['--silent', '--maxWorkers=2'] : ['--reporter=dot'], {
      GITHUB_STEP_SUMMARY: summary,
    })
    expect(code, output).toBe(1)
    const rows = readJson(join(folder, 'out/report.json')).entries.map(({ file, test, attempt, subject, checks }) =>
      [file[0], test?.replace(' > ', ' '), attempt, subject.conditions.task, checks.map(({ state }) => state)].join(),
    )
    expect(rows.sort()).toEqual([
      'a,one,1,one,pass',
      'a,two,1,two,pass',
      'b,,1,last,',
      'b,,1,unjudged,',
      'b,group fails,1,hook,',
      'b,group fails,1,shared,fail',
      'b,judges,1,shared,pass',
      'c,retried,2,try2,pass',
    ])
    expect(output).toMatch(/retried \(attempt 2\)\n {3}demo \(digest ab12ab12ab12\)/)
    expect(output).toContain('✗ median tok/s is 50.0, and must be above 60')
    expect(read(summary).trim()).toBe(read(join(folder, 'out/report.md')).trim())
    expect(readdirSync(join(folder, 'out'))).toHaveLength(4)
  })

  test('only a file that loads the library outlives the default timeout, and a test that ends takes its calls with it', async () => {
    const slow = await mockOllama({
      intercept: (_body, _response, n) => n === 2 && new Promise((resolve) => setTimeout(resolve, 5500, false)),
    })
    const hung = await mockOllama({ intercept: () => true })
    const folder = project({
      ...config(),
      [`a.${ending}`]: file(`test('slow', () => bench('slow'))`, slow.url),
      [`b.${ending}`]: `test('unrelated', () => new Promise(() => {}))`,
      [`c.${ending}`]: file(
        `test('cut off', () => bench('cut'), 1000)\ntest('forgot', () => { bench('forgot') })`,
        hung.url,
      ),
    })
    const { output } = await run(folder, ['--maxWorkers=3'])
    expect(output).toMatch(/Tests:? +2 failed[ |,]+2 passed/)
    expect(output).toMatch(/5000 ?ms/)
    expect(output.replace(/\s+/g, ' ')).toContain(
      'cut off ! The test ended while benchmark() was still running (0 done), so its calls were aborted. If the test timed out, give it longer',
    )
    expect(output).not.toMatch(/unhandled|did not exit|failed to exit/i)
    expect(hung.sockets.size).toBe(0)
  })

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

describe('the Vitest plugin', () => {
  const [{ config }] = RUNNERS
  const judged = (limit) =>
    `import { resultFrom } from 'inference-budget'\ntest('t', () => expect(resultFrom(${FINALS})).toHaveMedianTokPerSecAbove(${limit}))`

  test('gives the same summary for merged shards as for one run', async () => {
    const folder = project({ ...config(), 'a.test.mjs': judged(1), 'b.test.mjs': judged(60), 'c.test.mjs': judged(2) })
    const into = (name) => ({ GITHUB_STEP_SUMMARY: join(folder, name) })
    await vitest(folder, [], into('whole.md'))
    for (const shard of ['2/2', '1/2']) await vitest(folder, ['--reporter=blob', `--shard=${shard}`], into('merged.md'))
    await vitest(folder, ['--merge-reports'], into('merged.md'))
    expect(read(join(folder, 'whole.md'))).toContain('1 of 3 checks failed')
    expect(read(join(folder, 'merged.md'))).toBe(read(join(folder, 'whole.md')))
  })

  test("keeps the user's reporters and set-up files, and a JSON report on stdout stays parsable", async () => {
    const folder = project({
      ...config({}, { reporters: ['json'], setupFiles: ['./setup.mjs'], pool: 'threads', isolate: false }),
      'setup.mjs': 'globalThis.limit = 1',
      'a.test.mjs': judged('limit'),
      'b.test.mjs': judged('limit'),
    })
    const { stdout, stderr } = await vitest(folder, ['--maxWorkers=1'])
    expect(JSON.parse(stdout).numPassedTests).toBe(2)
    expect(stderr.match(/✓ median tok\/s/g)).toHaveLength(2)
  })

  test('sees a module-level client behind msw that a set-up file started', async () => {
    const folder = project({
      ...config({}, { setupFiles: ['./setup.mjs'] }),
      'setup.mjs': `import { setupServer } from 'msw/node'
        import { handlers } from 'inference-budget/msw'
        setupServer(...handlers({ finals: ${FINALS}, speed: Infinity })).listen({ onUnhandledRequest: 'error' })`,
      'a.test.mjs': `import { Ollama } from 'ollama'
        import { observe } from 'inference-budget'
        const client = new Ollama({ host: '${await closedPort()}' })
        test('t', async () => expect(await observe(() => client.generate({ model: 'demo', prompt: 'p' }))).toHaveMedianTokPerSecAbove(49))`,
    })
    const { code, output } = await vitest(folder)
    expect(code, output).toBe(0)
  })
})

test.each([
  ['vitest', () => vitest(root, ['--root', 'examples/vitest']), 'FAKE DAEMON'],
  ['app', () => vitest(root, ['--root', 'examples/app']), 'REPLAY of'],
  ['jest', () => jest(root, ['--config', 'examples/jest/jest.config.cjs']), '✓ cold load'],
])('the %s example passes, and prints its block', async (_name, run, expected) => {
  const { code, output } = await run()
  expect(code, output).toBe(0)
  expect(output).toContain(expected)
})
