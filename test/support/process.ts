import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { root, scratch, write } from './files.ts'

const running = new Set()

/** Ends the programs that a failed test left behind. */
export function killLeftovers() {
  for (const child of running) child.kill('SIGKILL')
}

/** Starts a program. `done` gives its exit code, with stdout and stderr apart and together. */
export function start(command, args, { cwd = root, env = {} } = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(VITEST|TEST$|NODE_ENV|npm_(?!config_))/.test(name),
  )
  const child = spawn(command, args, { cwd, env: { ...Object.fromEntries(inherited), NO_COLOR: '1', ...env } })
  const seen = { stdout: '', stderr: '', output: '' }
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      seen[stream] += text
      seen.output += text
    })
  }
  running.add(child.once('close', () => running.delete(child)))
  return { child, seen, done: once(child, 'close').then(([code]) => ({ code, ...seen })) }
}

export const run = (command, args, options = {}) => start(command, args, options).done

export const CLI = join(root, 'dist/cli.mjs')
export const cli = (args, options = {}) => run(process.execPath, [CLI, ...args], options)

export const vitest = (cwd, args = [], env = {}) =>
  run(process.execPath, [join(root, 'node_modules/vitest/vitest.mjs'), 'run', ...args], { cwd, env })

export const jest = (cwd, args = [], env = {}) =>
  run(process.execPath, [join(root, 'node_modules/jest/bin/jest.js'), ...args], { cwd, env })

/** Runs an ES module in a process of its own, with the built package's exports in scope as `lib`. */
export const script = (code, options = {}) =>
  start(
    process.execPath,
    ['--input-type=module', '-e', `import * as lib from ${JSON.stringify(join(root, 'dist/index.mjs'))}\n${code}`],
    options,
  )

/** A project that has the built package linked in, as an install from a path does, and this checkout's runners. */
export function project(files) {
  const folder = scratch(join(root, '.scratch'))
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(root, join(folder, 'node_modules/inference-budget'), 'junction')
  for (const [name, content] of Object.entries({ 'package.json': '{}', ...files })) write(join(folder, name), content)
  return folder
}

/** The two runners, each with its one-line set-up, its way to import, and the ending of its test files. */
export const RUNNERS = [
  {
    name: 'Vitest',
    run: vitest,
    ending: 'test.mjs',
    load: (names, from) => `import { ${names} } from '${from}'`,
    config: (reporter = {}, test = {}) => ({
      'vitest.config.mjs': `import { inferenceBudget } from 'inference-budget/vitest/plugin'
        export default { plugins: [inferenceBudget(${JSON.stringify(reporter)})], test: ${JSON.stringify({ globals: true, ...test })} }`,
    }),
  },
  {
    name: 'Jest',
    run: jest,
    ending: 'test.js',
    load: (names, from) => `const { ${names} } = require('${from}')`,
    config: (reporter = {}, { environment, ...test } = {}) => ({
      'jest.config.json': JSON.stringify({
        setupFilesAfterEnv: ['inference-budget/jest'],
        reporters: ['default', ['inference-budget/jest/reporter', reporter]],
        transform: {},
        testEnvironment: environment,
        ...test,
      }),
    }),
  },
]

/** A test file in which `bench(task)` gives a result that carries that label. */
export const testFile = (
  load,
  body,
  url,
) => `${load('benchmark, fakeDaemon, measure, observe, resultFrom, shouldSkip', 'inference-budget')}
  const url = '${url}'
  const bench = (task, more) => benchmark({ url, model: 'demo', prompt: 'p', task, ...more })
  ${body}`
