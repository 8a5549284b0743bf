// Decides whether the base can reuse the working tree's installed packages, or must install its own.

import { existsSync, realpathSync, statSync } from 'node:fs'
import { join, relative, sep } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { fail } from '../support/errors.ts'
import { quote } from '../support/text.ts'
import { readCommitted } from './git.ts'
import { type Dependency, findLocalPath, listDependencies } from './manifests.ts'
import type { Project } from './project.ts'
import { isInside, listAncestors } from './trees.ts'

export interface InstallCommand {
  command: string
  /** Where to run it, as a path in the working tree. */
  folder: string
}

const INSTALLERS = {
  'pnpm-lock.yaml': 'pnpm install --frozen-lockfile',
  'yarn.lock': 'yarn install --frozen-lockfile',
  'bun.lock': 'bun install --frozen-lockfile',
  'bun.lockb': 'bun install --frozen-lockfile',
  'npm-shrinkwrap.json': 'npm ci --prefer-offline --no-audit --no-fund',
  'package-lock.json': 'npm ci --prefer-offline --no-audit --no-fund',
}

const withoutLineEnds = (text: string) => text.replace(/^\ufeff|\r/g, '').trimEnd()

/** The base's lockfile that is nearest to the test. */
async function findLockfile({ root, commit, testFile, committed }: Project) {
  for (const folder of listAncestors(testFile).filter((ancestor) => isInside(root, ancestor))) {
    for (const [name, command] of Object.entries(INSTALLERS)) {
      const path = join(folder, name)
      const inGit = relative(root, path).replaceAll(sep, '/')
      if (!committed.includes(inGit)) continue
      const before = withoutLineEnds(await readCommitted(root, commit, inGit))
      return { command, folder, isSame: existsSync(path) && withoutLineEnds(readText(path)) === before }
    }
  }
  return undefined
}

/** Whether a local package was installed as a copy, as pnpm's `file:` and npm's `install-links` do. */
function isCopiedFromHead(root: string, dependency: Dependency): boolean {
  const path = findLocalPath(dependency)
  const isOwnFolder = path && isInside(root, path) && statSync(path, { throwIfNoEntry: false })?.isDirectory()
  if (!isOwnFolder && !dependency.version.startsWith('workspace:')) return false
  const places = listAncestors(dependency.folder).map((folder) => join(folder, 'node_modules', dependency.name))
  const installed = places.find(existsSync)
  return installed !== undefined && relative(root, realpathSync(installed)).split(sep).includes('node_modules')
}

/** The base's install command, or `undefined` if it can reuse the working tree's packages. */
export async function chooseInstall(project: Project, given: string | undefined): Promise<InstallCommand | undefined> {
  const { root, working } = project
  if (given) return { command: given, folder: root }
  const lockfile = await findLockfile(project)
  const copied = listDependencies(root, working).find((dependency) => isCopiedFromHead(root, dependency))
  if (lockfile && (copied || !lockfile.isSame)) return { command: lockfile.command, folder: lockfile.folder }
  if (copied)
    fail(
      `compare(): ${quote(copied.name)} is installed as a copy of the working tree's code, so the base cannot share it. Pass the command that installs the base's own, as in base: { ref, install: 'npm install' }.`,
    )
  return undefined
}
