import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { fakeDaemon } from '../../src/index.ts'
import { read, readJson, root, scratch } from '../support/files.ts'
import { project, run, vitest } from '../support/process.ts'
import { commitBase, git } from '../support/repository.ts'
import { mockOllama } from '../support/servers.ts'
import { excerptsOf, GUIDES, PAGES, snippetsOf } from './manual.ts'

const filesOf = (pages, ending) => Object.fromEntries(pages.flatMap((page) => snippetsOf(page, ending)))

test('every snippet in the manual type-checks', async () => {
  const folder = project({
    ...filesOf(PAGES, '.ts'),
    'package.json': '{ "type": "module" }',
    'tsconfig.json': JSON.stringify({
      extends: join(root, 'tsconfig.json'),
      compilerOptions: { noUnusedLocals: false, allowJs: true, checkJs: true },
      include: ['*'],
    }),
  })
  const { code, output } = await run(process.execPath, [join(root, 'node_modules/typescript/bin/tsc')], { cwd: folder })
  expect(code, output).toBe(0)
})

test('every snippet in the README and the guides passes as a test', async () => {
  // Made up, and far quicker than the snippets' budgets, so that a busy machine does not break them. Any quicker, and a
  // short pause would turn a stream into one burst, which has no rate.
  const profile = { tokPerSec: 300, ttftMs: 5, slots: 16 }
  const daemon = await fakeDaemon({ profile })
  onTestFinished(daemon.close)

  const files = filesOf(GUIDES, '.test.ts')
  const folder = project({
    ...files,
    'package.json': '{ "type": "module" }',
    'smollm2.profile.json': JSON.stringify(profile),
    '.gitignore': 'node_modules\n',
  })
  git(folder, 'update-ref', 'refs/remotes/origin/main', commitBase(folder))

  const env = {
    OLLAMA_HOST: daemon.url,
    OPENAI_BASE_URL: `${daemon.url}/v1`,
    OLD_URL: daemon.url,
    NEW_URL: daemon.url,
    INFERENCE_BUDGET_CACHE: scratch(),
  }
  const flags = [
    '--no-file-parallelism',
    '--retry=2',
    '--reporter=default',
    '--reporter=json',
    '--outputFile=outcome.json',
  ]
  const { code, output } = await vitest(folder, flags, env)
  expect(code, output).toBe(0)
  const tests = Object.values(files)
    .join('')
    .match(/^test[(.]/gm)
  expect(readJson(join(folder, 'outcome.json')).numPassedTests).toBe(tests.length)
})

test.each(PAGES.flatMap(excerptsOf))('the excerpt of %s is in that file', (path, text) => {
  const withoutIndents = (code) => code.replace(/^ +/gm, '')
  expect(withoutIndents(read(join(root, path)))).toContain(withoutIndents(text))
})

test('the node:test snippet passes, fails on a slow model, and stops its calls at the timeout', async () => {
  const snippet = filesOf(['docs/reference/runners.md'], '.ts')['speed.test.mjs']
  const nodeTest = (url, code = snippet) =>
    run(process.execPath, ['--test'], { cwd: project({ 'speed.test.mjs': code }), env: { OLLAMA_HOST: url } })
  const writingAt = async (tokPerSec) => {
    const daemon = await fakeDaemon({ profile: { tokPerSec, ttftMs: 5 }, speed: Infinity })
    onTestFinished(daemon.close)
    return daemon.url
  }
  expect(await nodeTest(await writingAt(100))).toMatchObject({ code: 0, output: expect.stringContaining('median 100') })
  expect(await nodeTest(await writingAt(10))).toMatchObject({ code: 1, output: expect.stringContaining('✗ median') })

  // Without the test's signal, the unanswered call would keep the process alive for an hour.
  const silent = await mockOllama({ intercept: () => true })
  const impatient = snippet.replace('600_000', '1000').replace("'smollm2:135m'", "'demo', timeoutMs: '60m'")
  expect(await nodeTest(silent.url, impatient)).toMatchObject({ code: 1, output: expect.stringContaining('timed out') })
})
