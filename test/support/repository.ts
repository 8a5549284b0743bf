// Scratch projects under git, for races against a revision.
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { readJson, scratch, write } from './files.ts'
import { project } from './process.ts'

const IDENTITY = [
  'user.name=Test',
  'user.email=test@example.invalid',
  'commit.gpgsign=false',
  'protocol.file.allow=always',
]

export const git = (cwd, ...args) =>
  execFileSync('git', [...IDENTITY.flatMap((setting) => ['-c', setting]), ...args], {
    cwd,
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim()

export function writeAll(folder, files) {
  for (const [name, content] of Object.entries(files)) write(join(folder, name), content)
}

/** Commits what is in `folder` to `main`, and leaves it on a branch. */
export function commitBase(folder) {
  git(folder, 'init', '--quiet', '--initial-branch=main')
  git(folder, 'add', '--all')
  git(folder, 'commit', '--quiet', '--message=Base')
  git(folder, 'checkout', '--quiet', '-b', 'change')
  return git(folder, 'rev-parse', 'HEAD')
}

/** A project with `base` on `main`, and `changes` in the working tree. `race` runs it and gives each test's report. */
export function repository(runner, base, changes = {}) {
  const folder = project({
    '.gitignore': 'node_modules\n.env\ndist\nout\n',
    ...runner.config({ json: 'out/report.json' }),
    ...base,
  })
  const commit = commitBase(folder)
  writeAll(folder, changes)
  const env = { INFERENCE_BUDGET_CACHE: scratch() }
  async function race(args = [], more = {}) {
    const outcome = await runner.run(folder, args, { ...env, ...more })
    const { entries } = readJson(join(folder, 'out/report.json'))
    return { ...outcome, of: Object.fromEntries(entries.map(({ test, subject }) => [test, subject])) }
  }
  return { folder, commit, env, race }
}

/** The source of modules and tests, in a runner's own module system. */
export function dialect(runner, url) {
  const isEsm = runner.name === 'Vitest'
  const js = isEsm ? 'mjs' : 'js'
  const exporting = (values) =>
    isEsm
      ? Object.entries(values)
          .map(([name, code]) => `export const ${name} = ${code}`)
          .join('\n')
      : `module.exports = { ${Object.entries(values).map(([name, code]) => `${name}: ${code}`)} }`
  const ask = (system) => `fetch('${url}/v1/chat/completions', { method: 'POST', body: JSON.stringify({ model: 'm',
    messages: [{ role: 'system', content: ${system} }, { role: 'user', content: question }] }) }).then((got) => got.text())`
  return {
    js,
    exporting,
    /** An app that makes one call for each of these expressions. */
    app: (...systems) =>
      exporting({
        answer: `async (question = 'Hi') => { ${systems.map((system) => `await ${ask(system)}`).join(';')} }`,
      }),
    tests: (imports, body) => `${runner.load('compare, observe', 'inference-budget')}
      ${Object.entries(imports)
        .map(([from, names]) => runner.load(names, from))
        .join('\n')}
      const race = (head, base = {}, more = {}) =>
        compare({ base: { ref: 'main', timeoutMs: '100s', ...base }, head, metrics: ['runPromptTokens'], maxPairs: 10, ...more })
      ${body}`,
  }
}

export const RACES = "test('races', async () => { expect(await race(answer)).toHaveNoRegression() })"
