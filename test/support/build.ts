// Workers and scratch projects run from dist, so every test command builds it first, unless it is up to date.
import { execFileSync } from 'node:child_process'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'

const root = join(import.meta.dirname, '../..')

const changedMs = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0

export default function buildIfStale() {
  const sources = readdirSync(join(root, 'src'), { recursive: true }).map((path) => join('src', path))
  const inputs = [...sources, 'src', 'package.json', 'package-lock.json', 'tsconfig.json', 'tsdown.config.ts']
  const builtMs = Math.min(...['index.mjs', 'index.d.cts', 'cli.mjs'].map((name) => changedMs(join('dist', name))))
  if (inputs.some((path) => changedMs(path) >= builtMs))
    execFileSync('npm', ['run', 'build'], { cwd: root, stdio: 'inherit' })
}
