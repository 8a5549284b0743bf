// The base must not read the head's files or write to the working tree, and must leave no secret in the cache.
import { createHash } from 'node:crypto'
import { existsSync, lstatSync, readdirSync, readFileSync, symlinkSync } from 'node:fs'
import { basename, join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { mockModels } from '../support/apps.ts'
import { root, scratch, write } from '../support/files.ts'
import { RUNNERS, start } from '../support/process.ts'
import { dialect, git, RACES, repository, writeAll } from '../support/repository.ts'

const [, JEST] = RUNNERS

/** The text of every regular file under `folder`, by its path. Links are not followed. */
const readAll = (folder) =>
  Object.fromEntries(
    readdirSync(folder).flatMap((name) => {
      const path = join(folder, name)
      const stats = lstatSync(path)
      if (stats.isDirectory()) return name === 'out' ? [] : Object.entries(readAll(path))
      return stats.isFile() ? [[path, readFileSync(path, 'latin1')]] : []
    }),
  )

const findSecrets = (folder) =>
  Object.entries(readAll(folder)).flatMap(([path, text]) => (text.includes('s3cr3t') ? path : []))
const systemPrompts = ({ calls }) => new Set(calls.map(({ messages }) => messages[0].content))
const READ = "const read = (path) => require('node:fs').readFileSync(path, 'utf8')\n"

function commitToMain(folder) {
  git(folder, 'add', '--all')
  git(folder, 'commit', '--quiet', '--message=More')
  git(folder, 'branch', '--force', 'main')
}

test("the base's build and code cannot change the working tree, and its secrets are removed", async () => {
  const server = await mockModels()
  const { app, tests } = dialect(JEST, server.url)
  const paths = [
    ...['.env', '.npmrc', '.dev.vars', 'dist/data', 'dist/to-notes', 'dist/new', 'committed-link'],
    ...['node_modules/dep/index.js', 'node_modules/@scope/dep/new', '$WORKSPACE/notes', '$DATA/rows', '$DATA/new'],
  ]
  const script = paths.map((path) => `echo '// damaged' > ${path}`).join(' && ')
  const { folder, env, race } = repository(JEST, {
    '.gitignore': 'node_modules\n.env\n.npmrc\n.dev.vars\ndist\nout\ndata\n',
    notes: 'mine',
    'bot.js': `${READ}const settings = read('.env') + read('dist/data')
      require('node:child_process').execSync(${JSON.stringify(script)})\n${app('settings')}`,
    'a.test.js': tests(
      { './bot.js': 'answer' },
      RACES.replace('answer', `answer, { share: ['dist'], build: ${JSON.stringify(script)} }`),
    ),
  })
  symlinkSync(join(folder, 'notes'), join(folder, 'committed-link'))
  commitToMain(folder)
  writeAll(folder, {
    'bot.js': app("'head'"),
    ...Object.fromEntries(['.env', '.npmrc', '.dev.vars', 'dist/data', 'data/rows'].map((name) => [name, 's3cr3t'])),
    'node_modules/dep/index.js': '',
    'node_modules/@scope/dep/index.js': '',
  })
  symlinkSync(join(folder, 'notes'), join(folder, 'dist/to-notes'))
  const before = readAll(folder)

  // The second comparison uses the cached checkout.
  for (const _ of [1, 2]) {
    const { output } = await race([], { WORKSPACE: folder, DATA: join(folder, 'data') })
    expect(readAll(folder)).toEqual(before)
    expect(systemPrompts(server), output).toEqual(new Set(['head', 's3cr3ts3cr3t']))
    expect(findSecrets(env.INFERENCE_BUDGET_CACHE)).toEqual([])
    server.calls.length = 0
  }
})

test('a build cannot change a dependency in a folder next to the repository', async () => {
  const server = await mockModels()
  const { app, tests } = dialect(JEST, server.url)
  const sibling = scratch(join(root, '.scratch'))
  writeAll(sibling, { 'index.js': "module.exports = 'shared'" })
  const build = `echo damaged > node_modules/dep/index.js && touch ../${basename(sibling)}/new`
  const { folder, race } = repository(JEST, {
    'package.json': JSON.stringify({ dependencies: { dep: `file:../${basename(sibling)}` } }),
    'bot.js': app("require('dep')"),
    'a.test.js': tests({ './bot.js': 'answer' }, RACES.replace('answer', `answer, { build: '${build}' }`)),
  })
  symlinkSync(sibling, join(folder, 'node_modules/dep'))
  const before = readAll(sibling)
  const { output, of } = await race()
  expect([readAll(sibling), of.races?.pairs], output).toEqual([before, 10])
})

test('a comparison that is killed leaves no copy of a secret', async () => {
  const server = await mockModels()
  const { app, tests, exporting } = dialect(JEST, server.url)
  const { folder, env } = repository(
    JEST,
    {
      'bot.js': exporting({
        answer: `async () => { await fetch('${server.url}/running'); await new Promise(() => {}) }`,
      }),
    },
    { 'bot.js': app("'a'"), '.env': 's3cr3t', 'a.test.js': tests({ './bot.js': 'answer' }, RACES) },
  )
  const jest = join(root, 'node_modules/jest/bin/jest.js')
  const { child } = start(process.execPath, [jest, '--runInBand'], { cwd: folder, env })
  await vi.waitUntil(() => server.requests.some(({ path }) => path === '/running'), 200_000)
  expect(findSecrets(env.INFERENCE_BUDGET_CACHE)).toHaveLength(1)
  child.kill('SIGKILL')
  await vi.waitFor(() => expect(findSecrets(env.INFERENCE_BUDGET_CACHE)).toEqual([]), {
    timeout: 60_000,
    interval: 500,
  })
})

test("an absolute path in a settings file or a variable leads to the base's own file", async () => {
  const server = await mockModels()
  const { app, tests } = dialect(JEST, server.url)
  const sources = [
    "/^PROMPT=(.*)/m.exec(read('.env'))[1]",
    "/^LINKED=(.*)/m.exec(read('.env'))[1]",
    "require('./committed.json').prompt",
    "require('./dist/local.json').prompt",
    'new URL(process.env.PROMPT_URL)',
  ]
  const { folder, race } = repository(JEST, {
    'prompt.md': 'old',
    'bot.js': READ + app(`[${sources}].map(read).join()`),
    'a.test.js': tests({ './bot.js': 'answer' }, RACES.replace('answer', "answer, { share: ['dist'] }")),
  })
  const prompt = join(folder, 'prompt.md')
  const alias = join(scratch(), 'alias')
  symlinkSync(folder, alias)
  writeAll(folder, { 'committed.json': JSON.stringify({ prompt }) })
  commitToMain(folder)
  writeAll(folder, {
    'prompt.md': 'new',
    '.env': `PROMPT=${prompt}\nLINKED=${alias}/prompt.md\n`,
    'dist/local.json': JSON.stringify({ prompt }),
  })
  const { output } = await race([], { PROMPT_URL: `file://${prompt}` })
  expect(systemPrompts(server), output).toEqual(new Set(['old,old,old,old,old', 'new,new,new,new,new']))
})

test('the base gets the packages that are installed now, not those of its cached checkout', async () => {
  const server = await mockModels()
  const { app, tests } = dialect(JEST, server.url)
  const files = { 'bot.js': app("require('dep')"), 'a.test.js': tests({ './bot.js': 'answer' }, RACES) }
  const { folder, race } = repository(JEST, files)
  for (const version of ['one', 'second']) {
    writeAll(folder, { 'node_modules/dep/index.js': `module.exports = '${version}'` })
    server.calls.length = 0
    const { output } = await race()
    expect([systemPrompts(server), server.calls.length > 20], output).toEqual([new Set([version]), true])
  }
})

test('Git LFS files come from the clone, and none is downloaded', async () => {
  const server = await mockModels()
  const { app, tests } = dialect(JEST, server.url)
  const hash = (text) => createHash('sha256').update(text).digest('hex')
  const pointer = (text) =>
    `version https://git-lfs.github.com/spec/v1\noid sha256:${hash(text)}\nsize ${text.length}\n`
  const describeFiles =
    "['stored', 'absent', 'unfetched'].map((name) => require('node:fs').existsSync(name + '.bin') && read(name + '.bin').slice(0, 7)).join()"
  const { folder, race } = repository(JEST, {
    '.gitattributes': '*.bin filter=lfs\n',
    ...Object.fromEntries(['stored', 'absent', 'unfetched'].map((name) => [`${name}.bin`, pointer(name)])),
    'bot.js': READ + app(describeFiles),
    'a.test.js': tests({ './bot.js': 'answer' }, RACES),
  })
  // A made-up filter stands in for git-lfs with no network.
  const log = join(scratch(), 'downloads')
  git(folder, 'config', 'filter.lfs.smudge', `touch ${log}; exit 1`)
  git(folder, 'config', 'filter.lfs.required', 'true')
  const oid = hash('stored')
  write(join(folder, '.git/lfs/objects', oid.slice(0, 2), oid.slice(2, 4), oid), 'stored')
  writeAll(folder, { 'stored.bin': 'edited', 'absent.bin': 'edited' })
  const { output } = await race()
  expect(systemPrompts(server), output).toEqual(new Set(['stored,false,version', 'edited,edited,version']))
  expect(existsSync(log)).toBe(false)
})
