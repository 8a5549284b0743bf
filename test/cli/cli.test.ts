import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { data, fixture, read, readJson, scratch, scratchFile, unusedPath } from '../support/files.ts'
import { CLI, cli, project, RUNNERS, start, vitest } from '../support/process.ts'
import { closedPort, mockOllama, ollamaFailingAt } from '../support/servers.ts'

const on = ({ url }, command, ...flags) => cli([command, '--url', url, '--model', 'demo', ...flags])

describe('run', () => {
  test('ends with the headline and a test that passes when pasted, with no key in it', async () => {
    const server = await mockOllama()
    const prompt = scratchFile(Buffer.from('\ufeffFirst "line"\r\nsecond\r\n', 'utf16le'), 'prompt.txt')
    const { code, stdout } = await on(
      server,
      'run',
      '--prompt',
      `@${prompt}`,
      '--maxTokens',
      '64',
      '--api-key',
      'my-secret-key',
    )
    expect([code, stdout.includes('my-secret-key')]).toEqual([0, false])
    expect(stdout).toContain('demo (digest ab12ab12ab12): median 50.0 tok/s')
    expect(server.calls[0]).toMatchObject({
      prompt: expect.stringMatching(/^\d+\nFirst "line"\nsecond$/),
      options: { num_predict: 64 },
    })
    // The mock's TTFT is this machine's speed, so that one line is left out.
    const pasted = stdout.slice(stdout.indexOf('import {')).replace(/.*toHaveMedianTtftBelow\("\d+ms"\)\n/, '')
    const { output } = await vitest(project({ ...RUNNERS[0].config(), 'a.test.mjs': pasted }))
    expect(output).toContain('✓ median tok/s 50.0 > 40')
  })

  test('exits with 0, 1 or 2 for a budget that is met, one that is broken, and a set-up fault', async () => {
    const server = await mockOllama()
    const failing = await ollamaFailingAt(3)
    const ended = [
      await on(server, 'run', '--budget', 'tokPerSec.median>=50', '--budget', '{"serverTtftMs":{"p95":{"max":"1s"}}}'),
      await on(server, 'run', '--budget', 'tokPerSec.median>=51'),
      await on(failing, 'run'),
      await on({ url: await closedPort() }, 'run'),
    ]
    expect(ended.map(({ code }) => code)).toEqual([0, 1, 1, 2])
  })

  test('works with no server under --fake, and writes every report', async () => {
    const folder = scratch()
    const files = ['json', 'markdown', 'csv', 'html'].flatMap((format) => [`--${format}`, join(folder, 'new', format)])
    expect((await cli(['run', '--fake', '--max-tokens', '4', ...files])).code).toBe(0)
    expect(readJson(join(folder, 'new/json')).conditions.source).toBe('fake')
    for (const format of ['markdown', 'csv', 'html']) expect(read(join(folder, 'new', format))).toMatch(/fake daemon/i)
  })

  test('on Ctrl-C prints and saves what was measured, marked partial', async () => {
    const { url, calls } = await mockOllama({ intercept: (_body, _response, n) => n === 5 })
    const json = unusedPath()
    const { child, done } = start(process.execPath, [
      CLI,
      'run',
      '--url',
      url,
      '--model',
      'demo',
      '--runs',
      '9',
      '--json',
      json,
    ])
    await vi.waitUntil(() => calls.length === 5, 30_000)
    child.kill('SIGINT')
    const { code, stdout } = await done
    expect([
      code,
      stdout.includes('PARTIAL'),
      readJson(json).samples.length,
      readJson(json).conditions.partial,
    ]).toEqual([130, true, 3, true])
  })
})

test.each([
  [['run', '--fake', '--max-token', '5'], 'Did you mean --max-tokens?'],
  [['rnu'], 'Did you mean run?'],
  [['run'], '--fake'],
  [['run', '--fake', '--runs', 'many'], '"runs" must be a whole number'],
  [['run', '--fake', '--budget', 'fast'], 'Write metric.stat<=limit'],
  [['run', '--fake', '--budget', 'ttft.p95<=4'], 'Did you mean "ttftMs"?'],
  [['run', '--fake', '--prompt', '@no/such'], 'Cannot read no/such'],
  [['run', '--fake', '--json', '.'], '--json takes the path of a file'],
  [['run', '--fake', '--headers', '{"authorization": my-secret-key}'], 'not valid JSON'],
  [['run', '--api-kye=my-secret-key'], '--api-kye'],
  [['compare', '--fake', '--head', 'modle=a'], 'Did you mean "model"?'],
  [['sweep', '--fake'], 'needs --vary'],
  [['report', data('profile-1.json')], 'holds no calls'],
  [['report', data('format-1/baseline.json'), '--csv', 'unwritten.csv'], 'holds no calls'],
])('%j is a set-up fault that names its remedy', async (args, message) => {
  const { code, stderr } = await cli(args)
  expect([code, stderr.includes('my-secret-key')]).toEqual([2, false])
  expect(stderr).toContain(message)
})

test('compare fails on a regression, and names the phase', async () => {
  const server = await mockOllama({ phases: ({ system }) => ({ promptMs: system.includes('long') ? 400 : 100 }) })
  const { code, stdout } = await on(
    server,
    'compare',
    '--base',
    'system=short',
    '--head',
    'system=long',
    '--metrics',
    'serverTtftMs',
  )
  expect(code).toBe(1)
  expect(stdout).toContain('prompt evaluation accounts')
})

test('sweep puts the values side by side', async () => {
  const { code, stdout } = await on(
    await mockOllama(),
    'sweep',
    '--vary',
    'concurrency=1,2',
    '--budget',
    'tokPerSec.median>=1',
  )
  expect(code).toBe(0)
  expect(stdout.replace(/\s+/g, ' ')).toContain(
    'The highest concurrency that meets the budget is 2, and no higher one was tried.',
  )
})

test('calibrate takes all its pairs, and says what it could catch', async () => {
  const { code, stdout } = await on(await mockOllama(), 'calibrate', '--max-pairs', '35', '--metrics', 'tokPerSec')
  expect(code).toBe(0)
  expect(stdout).toMatch(/after 35 pairs[\s\S]*tok\/s +0% +5% +5% +5%/)
})

test('serve answers until it is stopped', async () => {
  const { child, seen, done } = start(process.execPath, [
    CLI,
    'serve',
    '--finals',
    data('five-finals.jsonl'),
    '--speed',
    'Infinity',
  ])
  const [url] = await vi.waitUntil(() => /http:\S+/.exec(seen.stdout), 30_000)
  expect((await on({ url }, 'run')).stdout).toContain('median 50.0')
  child.kill('SIGINT')
  expect((await done).code).toBe(0)
})

test('report renders final objects, recordings and everything that was saved, and can hold a budget against them', async () => {
  const saved = ['result', 'comparison', 'sweep', 'report', 'observed'].map((name) => data(`format-1/${name}.json`))
  const { code, stdout } = await cli(['report', data('five-finals.jsonl'), fixture('llamacpp-smollm2.json'), ...saved])
  expect(code).toBe(0)
  expect(stdout).toMatch(/imported[\s\S]*llama.cpp[\s\S]*REPLAY[\s\S]*verdict[\s\S]*seed 2/)
  expect((await cli(['report', data('five-finals.jsonl'), '--budget', 'tokPerSec.median>=60'])).code).toBe(1)
})

test.each(['run', 'compare', 'sweep', 'calibrate', 'serve', 'report'])(
  '%s --help has examples and the exit codes',
  async (command) => {
    expect(await cli([command, '--help'])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Examples:[\s\S]*Exit codes/),
    })
  },
)
