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
