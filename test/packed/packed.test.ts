// The package as users get it: installed outside the checkout, beside each supported runner.
import { execFileSync } from 'node:child_process'
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { root, scratch, write } from '../support/files.ts'
import { run } from '../support/process.ts'

const packed = mkdtempSync(join(tmpdir(), 'budget-packed-'))
const sources = { git: `git+file://${root}` }
beforeAll(() => {
  execFileSync('npm', ['pack', '--pack-destination', packed], { cwd: root, stdio: 'ignore' })
  sources.tarball = join(packed, readdirSync(packed)[0])
})
afterAll(() => rmSync(packed, { recursive: true }))

function nodeFolder(major) {
  if (process.version.startsWith(`v${major}.`)) return dirname(process.execPath)
  if (!process.env[`NODE${major}_BIN`])
    throw new Error(`Set NODE${major}_BIN to a folder that holds node and npm ${major}.`)
  return process.env[`NODE${major}_BIN`]
}

const TYPED = `import { benchmark, compare } from 'inference-budget'
  export async function typed() {
    const result = await benchmark({ model: 'm', messages: [{ role: 'user', content: 'a', images: [] }] })
    expect(result).toMeetBudget({ ttftMs: { p95: { max: '1s' } } })
    expect(result).not.toHaveSpreadBelow('10%', 'ttftMs')
    expect(await compare({ model: 'm', prompt: 'p', base: () => 1 })).toHaveImproved('tokPerSec')
    await expect(result).toMatchPerfBaseline({ steady: true })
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

async function install(node, source, packages) {
  const cwd = scratch()
  const env = { PATH: nodeFolder(node) + delimiter + process.env.PATH }
  const sh = async (command, ...args) => {
    const { code, output } = await run(command, args, { cwd, env })
    expect(code, output).toBe(0)
    return output
  }
  write(join(cwd, 'package.json'), '{"private": true, "type": "module"}')
  await sh('npm', 'install', '--save-dev', sources[source], 'typescript@6', `@types/node@${node}`, ...packages)
  expect(await sh('node', '--version')).toMatch(`v${node}.`)
  const typeCheck = (name, imports) =>
    sh(
      'npx',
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
  return { cwd, sh, typeCheck, copy }
}

test.each([
  [20, 'tarball', ['vitest@4', 'msw@2']],
  [24, 'tarball', ['vitest@5', 'msw@3']],
  [20, 'git', ['vitest@4']],
])('on Node %i, from the %s, with %j', async (node, source, packages) => {
  const { cwd, sh, typeCheck, copy } = await install(node, source, [...packages, 'openai@6'])
  for (const example of ['vitest', 'app']) copy(example)
  write(join(cwd, 'vitest/msw.test.ts'), MSW_TEST)
  expect(await sh('npx', 'vitest', 'run', '--root', 'vitest')).toContain('✓ median tok/s 107 > 80')
  expect(await sh('npx', 'vitest', 'run', '--root', 'app')).toContain('REPLAY of')
  await typeCheck('typed.mts', "import 'inference-budget/vitest/plugin'\nimport { expect } from 'vitest'")
  await sh('npx', 'inference-budget', 'run', '--fake', '--max-tokens', '8', '--json', 'result.json')
  expect(await sh('npx', 'inference-budget', 'report', 'result.json', '--html', 'result.html')).toContain('FAKE DAEMON')
})

test.each([29, 30])('on Node 20, from the tarball, with Jest %i', async (major) => {
  const { cwd, sh, typeCheck, copy } = await install(
    20,
    'tarball',
    ['jest', 'expect', '@types/jest', 'jest-environment-jsdom'].map((name) => `${name}@${major}`),
  )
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
  const output = await sh('npx', 'jest', '--config', 'jest/jest.config.cjs')
  expect(output).toContain('✓ cold load 469 ms < 1 s')
  for (const task of ['one', 'two']) expect(output).toMatch(new RegExp(`> ${task}\\n(?:(?!✓)[^])*✓ task is "${task}"`))
  await typeCheck('imported.cts', "import 'inference-budget/jest'\nimport { expect } from '@jest/globals'")
  await typeCheck('global.cts', '/// <reference types="jest" />\nimport \'inference-budget/jest\'')
  await typeCheck(
    'standalone.mts',
    "import { matchers } from 'inference-budget/matchers'\nimport { expect } from 'expect'\nexpect.extend(matchers)",
  )
})
