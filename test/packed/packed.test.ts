// The package as users get it: installed outside the checkout, beside each supported runner.
import { cpSync, lstatSync, mkdtempSync, readdirSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { fakeDaemon } from '../../src/index.ts'
import { read, readJson, root, write } from '../support/files.ts'
import { nodeFolder, pack } from '../support/packing.ts'
import { run } from '../support/process.ts'
import { commitBase } from '../support/repository.ts'
import { oneLine } from '../support/results.ts'
import { checkUndiciApp } from '../support/undici-app.ts'
import { FAULTS, PULL_REQUESTS, writeApps, writePullRequests } from './apps.ts'
import { NEWER_CLIENTS, NEWER_ROUTES } from './newer-clients.ts'

const folder = mkdtempSync(join(tmpdir(), 'budget-packed-'))
afterAll(() => rmSync(folder, { recursive: true }))

const tarball = pack(folder)

const jestAt = (major) => ['jest', 'expect', '@types/jest', 'jest-environment-jsdom'].map((name) => `${name}@${major}`)

const { devDependencies } = readJson(join(root, 'package.json'))
const CLIENTS = [
  'ai',
  '@ai-sdk/openai-compatible',
  '@langchain/core',
  '@langchain/openai',
  '@anthropic-ai/sdk',
  'ollama',
  'axios',
  'got',
].map((name) => `${name}@${devDependencies[name]}`)

/** Each is installed once, by the first test that needs it. */
const INSTALLS = {
  older: { node: 20, packages: [tarball, 'vitest@4', 'msw@2', ...jestAt(29), ...CLIENTS, 'undici@6'] },
  newer: {
    node: 24,
    packages: [
      tarball,
      'vitest@5',
      'msw@3',
      ...jestAt(30),
      ...CLIENTS,
      'undici@8',
      '@google/genai@3',
      'openai-7@npm:openai@7',
      'ai-7@npm:ai@7',
      '@ai-sdk/google-4@npm:@ai-sdk/google@4',
    ],
  },
  small: { node: 20, packages: [tarball, 'vitest@4'], tools: [] },
  git: { node: 20, packages: [`git+file://${root}`, 'vitest@4'] },
}

const TYPED = `import { benchmark, compare, observe, select } from 'inference-budget'
  export async function typed() {
    const app = await observe((question) => question.trim(), { inputs: ['a'], firstByte: (chunk) => chunk.includes('a'), steps: { answer: (body) => body.stream } })
    expect(select(app, { step: 'answer' })).toHaveP95FirstByteBelow('1s')
    expect(await compare({ inputs: [1], base: (n) => n.toFixed(), head: () => 1, metrics: ['runMs'] })).toHaveImproved('runMs')
    const result = await benchmark({ model: 'm', messages: [{ role: 'user', content: 'a', images: [] }] })
    expect(result).toMeetBudget({ ttftMs: { p95: { max: '1s' } } })
    expect(result).not.toHaveSpreadBelow('10%', 'ttftMs')
    expect(await compare({ model: 'm', prompt: 'p', base: () => 1 })).toHaveImproved('tokPerSec')
    await expect(result).toMatchPerfBaseline({ steady: true })
    await expect(app).toMatchCallSnapshot({ tolerance: '10%' })
    expect((await compare({ base: { ref: 'main', build: 'make' }, head: (n) => n.toFixed(), inputs: [1] })).revision?.ref).toBe('main')
    expect(result.stats.tokPerSec?.median).toBe(1)
    // @ts-expect-error: a rate is a number
    expect(result).toHaveMedianTokPerSecAbove('40')
    // @ts-expect-error: there is no such metric
    expect(result).toMeetBudget({ ttft: {} })
  }`

const MSW_TEST = `import { observe } from 'inference-budget'
  import { handlers } from 'inference-budget/msw'
  import { HttpResponse, http } from 'msw'
  import { setupServer } from 'msw/node'
  import { expect, test } from 'vitest'
  test('beside msw', async () => {
    const mine = http.post('*/api/chat', () => HttpResponse.json({ done: true, message: { content: 'a' } }))
    const server = setupServer(mine, ...handlers({ profile: { tokPerSec: 50, ttftMs: 9 }, speed: Infinity }))
    server.listen({ onUnhandledRequest: 'error' })
    const ask = (route) => observe(() => fetch('http://model.invalid' + route, { method: 'POST', body: '{"model":"m","prompt":"p"}' }))
    expect(await ask('/api/generate')).toHaveMedianTokPerSecAbove(49)
    expect(await ask('/api/chat')).toHaveConditions({ source: 'fake' })
    server.use(...handlers({ profile: { tokPerSec: 50, ttftMs: 9 }, faults: [{ type: 'drop' }] }))
    const dropped = await fetch('http://model.invalid/api/generate', { method: 'POST', body: '{"model":"m","prompt":"p"}' })
    await expect(dropped.text()).rejects.toThrow('terminated')
    server.close()
  })`

async function install(name, sh) {
  const { node, packages, tools = ['typescript@6', `@types/node@${node}`, 'openai@6'] } = INSTALLS[name]
  const cwd = join(folder, name)
  write(join(cwd, 'package.json'), '{"private": true, "type": "module"}')
  await sh('npm', 'install', '--save-dev', '--prefer-offline', '--no-audit', '--no-fund', ...packages, ...tools)
}

const installing = {}

async function inProject(name, node) {
  const cwd = join(folder, name)
  const runOn = (major, command, args, env = {}) => {
    const PATH = [nodeFolder(major), join(cwd, 'node_modules/.bin'), process.env.PATH].join(delimiter)
    return run(command, args, { cwd, env: { PATH, ...env } })
  }
  const shellOn =
    (major) =>
    async (command, ...args) => {
      const { code, output } = await runOn(major, command, args)
      expect(code, output).toBe(0)
      return output
    }
  installing[name] ??= install(name, shellOn(INSTALLS[name].node))
  await installing[name]
  const sh = shellOn(node)
  expect(await sh('node', '--version')).toMatch(`v${node}.`)
  const typeCheck = (name, imports) =>
    sh(
      'tsc',
      '--noEmit',
      '--strict',
      '--skipLibCheck',
      '--module',
      'nodenext',
      '--types',
      'node',
      write(join(cwd, name), `${imports}\n${TYPED}`),
    )
  const copy = (example) => cpSync(join(root, 'examples', example), join(cwd, example), { recursive: true })
  return { cwd, sh, typeCheck, copy, attempt: (...args) => runOn(node, ...args) }
}

test.concurrent('a base with another lockfile is installed, and runs on its own Vitest', async () => {
  const { cwd, sh } = await inProject('small', 20)
  write(join(cwd, '.gitignore'), 'node_modules')
  write(
    join(cwd, 'vitest.config.mjs'),
    "import { inferenceBudget } from 'inference-budget/vitest/plugin'\nexport default { plugins: [inferenceBudget()] }",
  )
  commitBase(cwd)
  await sh('npm', 'pkg', 'set', 'name=renamed')
  await sh('npm', 'install', '--package-lock-only', '--prefer-offline', '--no-audit')
  write(
    join(cwd, 'a.test.mjs'),
    `import { compare, fakeDaemon } from 'inference-budget'
    import { expect, test } from 'vitest'
    process.env.INFERENCE_BUDGET_CACHE = ${JSON.stringify(join(folder, 'small-cache'))}
    test('races', async () => {
      const { url, close } = await fakeDaemon({ profile: { tokPerSec: 50, ttftMs: 9 }, speed: Infinity })
      const head = () => fetch(url + '/api/generate', { method: 'POST', body: '{"model":"m","prompt":"p"}' })
      expect(await compare({ base: { ref: 'main', timeoutMs: '5m' }, head, metrics: ['calls'], maxPairs: 10 })).toHaveNoRegression()
      await close()
    })`,
  )
  expect(await sh('vitest', 'run')).toContain('in 10 pairs')
  const [slot] = readdirSync(join(folder, 'small-cache'))
  expect(
    lstatSync(join(folder, 'small-cache', slot, 'files', realpathSync(cwd), 'node_modules/vitest')).isDirectory(),
  ).toBe(true)
})

test.concurrent.each([
  ['git', 20, 'from a git URL, with Vitest 4'],
  ['older', 20, 'from the tarball, with Vitest 4 and msw 2'],
  ['newer', 24, 'from the tarball, with Vitest 5 and msw 3'],
])('%s: on Node %i, %s', async (name, node) => {
  const { cwd, sh, typeCheck, copy } = await inProject(name, node)
  for (const example of ['vitest', 'app']) copy(example)
  write(join(cwd, 'vitest/msw.test.ts'), MSW_TEST)
  expect(await sh('vitest', 'run', '--root', 'vitest')).toContain('✓ median tok/s 107 > 80')
  expect(await sh('vitest', 'run', '--root', 'app')).toContain('REPLAY of')
  await typeCheck('typed.mts', "import 'inference-budget/vitest/plugin'\nimport { expect } from 'vitest'")
  await sh('npx', 'inference-budget', 'run', '--fake', '--max-tokens', '8', '--json', 'result.json')
  expect(await sh('inference-budget', 'report', 'result.json', '--html', 'result.html')).toContain('FAKE DAEMON')
})

test.concurrent.each([
  ['older', 29],
  ['newer', 30],
])('%s: on Node 20, from the tarball, with Jest %i', async (name) => {
  const { cwd, sh, typeCheck, copy } = await inProject(name, 20)
  copy('jest')
  write(
    join(cwd, 'jest/concurrent.test.cjs'),
    `/** @jest-environment jsdom */
    const { benchmark, fakeDaemon } = require('inference-budget')
    jest.useFakeTimers()
    for (const task of ['one', 'two']) test.concurrent(task, async () => {
      const { url, close } = await fakeDaemon({ profile: { tokPerSec: 50, ttftMs: 9 }, speed: 100 })
      expect(await benchmark({ url, model: 'm', prompt: 'p', task })).toHaveConditions({ task })
      await close()
    })`,
  )
  const output = await sh('jest', '--config', 'jest/jest.config.cjs')
  expect(output).toContain('✓ cold load 469 ms < 1 s')
  for (const task of ['one', 'two']) expect(output).toMatch(new RegExp(`> ${task}\\n(?:(?!✓)[^])*✓ task is "${task}"`))
  await typeCheck('imported.cts', "import 'inference-budget/jest'\nimport { expect } from '@jest/globals'")
  await typeCheck('global.cts', '/// <reference types="jest" />\nimport \'inference-budget/jest\'')
  await typeCheck(
    'standalone.mts',
    "import { matchers } from 'inference-budget/matchers'\nimport { expect } from 'expect'\nexpect.extend(matchers)",
  )
})

test.concurrent.each([
  ['older', 20, 'vitest', Object.keys(FAULTS)],
  ['older', 20, 'jest', Object.keys(FAULTS)],
  ['newer', 24, 'vitest', ['axios']],
])(
  '%s: on Node %i, in %s, every client is seen, and the example app fails for each fault and names its place',
  async (name, node, runner, faults) => {
    const { cwd, attempt } = await inProject(name, node)
    writeApps(join(cwd, `${runner}-apps`), runner, faults)
    const daemon = await fakeDaemon({ profile: { tokPerSec: 2000, ttftMs: 5 } })
    const args =
      runner === 'jest'
        ? ['--config', 'jest-apps/jest.config.cjs', '--runInBand']
        : ['run', '--root', 'vitest-apps', '--maxWorkers=1']
    const { output } = await attempt(runner, args, { OPENAI_BASE_URL: `${daemon.url}/v1`, CI: '1' }).finally(
      daemon.close,
    )
    expect(output).toMatch(new RegExp(`Tests:? +${faults.length} failed[ |,]+9 passed`))
    const blocks = oneLine(output).split('with the fault ')
    for (const fault of faults)
      expect(blocks.filter((block) => block.startsWith(fault)).join('\n'), output).toMatch(FAULTS[fault].says)
  },
)

test.concurrent("on Node 24, the fake daemon serves @google/genai, and reasoning to openai 7's responses.stream()", async () => {
  const { cwd, attempt } = await inProject('newer', 24)
  const { code, stdout, output } = await attempt('node', [write(join(cwd, 'newer-clients.mjs'), NEWER_CLIENTS)])
  expect(code, output).toBe(0)
  expect(JSON.parse(stdout)).toEqual({
    gemini: {
      args: { order: 7 },
      said: 'It has left.',
      json: { order: 1 },
      sizes: [8, 8],
      parts: [{ text: 'Let me see.', thought: true }, { text: 'Four.' }],
    },
    openai: {
      thought: 'Let me see.',
      items: [
        ['reasoning', 'Let me see.'],
        ['message', 'Four.'],
      ],
    },
  })
})

test.concurrent("on Node 24, the SDKs of the AI Gateway and Gemini's interactions read the fake and its recordings", async () => {
  const { cwd, attempt } = await inProject('newer', 24)
  const { code, stdout, output } = await attempt('node', [write(join(cwd, 'newer-routes.mjs'), NEWER_ROUTES)])
  expect(code, output).toBe(0)
  const read = Object.entries(JSON.parse(stdout))
  expect(read).toHaveLength(24)
  for (const [name, got] of read)
    expect(got, name).toEqual(name.includes('agent') ? ['It has left.', 2] : [{ order: 1 }, 1])
})

test.concurrent.each([
  ['older', 20, 6],
  ['newer', 24, 8],
])("%s: on Node %i, undici %i's own fetch is measured and replayed over HTTP/2", async (name, node) => {
  const { cwd, attempt } = await inProject(name, node)
  await checkUndiciApp(cwd, (program) => attempt('node', [program]))
})

// These are decided by a clock, so they run last and alone.
test.each([
  ['newer', 24, 'vitest', Object.keys(PULL_REQUESTS)],
  ['older', 20, 'jest', ['serial', 'comment']],
])(
  '%s: on Node %i, in %s, each harmful pull request fails and names its cause, and a comment passes',
  async (name, node, runner, titles) => {
    const { cwd, attempt } = await inProject(name, node)
    const repository = join(cwd, `${runner}-gate`)
    const daemon = await fakeDaemon({ profile: { tokPerSec: 800, ttftMs: 100, slots: 4 } })
    const args =
      runner === 'jest'
        ? ['--config', 'jest-gate/jest.config.cjs', '--runInBand']
        : ['run', '--root', 'vitest-gate', '--maxWorkers=1']
    const env = { OPENAI_BASE_URL: `${daemon.url}/v1`, INFERENCE_BUDGET_CACHE: join(folder, `${runner}-cache`) }

    writePullRequests(repository, runner, titles, false)
    const first = await attempt(runner, [...args, 'comment/calls'], { ...env, INFERENCE_BUDGET_UPDATE: '1' })
    expect(first.output).toContain('call snapshot written')
    const [file] = readdirSync(join(repository, 'comment/__calls__'))
    const written = read(join(repository, 'comment/__calls__', file))
    for (const title of titles) write(join(repository, title, '__calls__', file), written.replace('comment', title))
    commitBase(repository)
    writePullRequests(repository, runner, titles, true)

    const { output } = await attempt(runner, args, { ...env, CI: '1' }).finally(daemon.close)
    const expected = titles.map((title) => [title, PULL_REQUESTS[title]])
    const failing = expected.flatMap(([, { calls, race }]) => [calls, race]).filter((said) => said instanceof RegExp)
    expect(output).toMatch(new RegExp(`Tests:? +${failing.length} failed`))
    const blocks = oneLine(output).split('pull request ')
    for (const [title, { calls = /calls: the calls have not grown/, race }] of expected) {
      const said = (test) => blocks.filter((block) => block.startsWith(`${title} ${test}`)).join('\n')
      expect(said('calls'), output).toMatch(calls)
      if (race) expect(said('race'), output).toMatch(race === true ? /✓ no regression/ : race)
    }
  },
)
