// Gives the base the working tree's installed packages, and the running version of this library.

import { createHash } from 'node:crypto'
import { cpSync, existsSync, readdirSync, realpathSync, rmSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'
import type { Session } from '../engine/session.ts'
import { readText } from '../store/files/text-file.ts'
import { waitLoopIterations } from '../support/clock.ts'
import { distFile } from '../support/dist-file.ts'
import { asObject } from '../support/json.ts'
import { copyToBase, type WalkedFile, walk } from './copy.ts'
import { isInside, link, listAncestors, type Trees } from './trees.ts'

/** Tools write to these folders of `node_modules`, so they are not given to the base. */
const TOOL_CACHES = /^\.(cache|tmp|vite.*)$/

/** Copying pauses after this many files, so that the test can time out or be aborted. */
const FILES_PER_PAUSE = 500

const listPackages = (folder: string) =>
  readdirSync(folder).flatMap((name) => (TOOL_CACHES.test(name) ? [] : join(folder, name)))

/** Everything in a `node_modules` folder, except tools' caches. */
export const listPackageFiles = (folder: string): WalkedFile[] => [...walk(folder, TOOL_CACHES)]

/** Changes when a package is installed, removed or edited, but not when a package writes to a cache of its own. */
export function hashPackageFiles(trees: Trees, files: readonly WalkedFile[]): string {
  const hash = createHash('sha256')
  for (const [path, stats] of files)
    if (!stats.isDirectory() && !path.includes(`${sep}.cache${sep}`, trees.head.length))
      hash.update(`${path} ${stats.size} ${stats.mtimeMs}\n`)
  return hash.digest('hex')
}

export async function copyPackages(session: Session, trees: Trees, files: readonly WalkedFile[]): Promise<void> {
  for (const [i, file] of files.entries()) {
    if (i % FILES_PER_PAUSE === 0) await waitLoopIterations(1)
    session.checkAborted()
    copyToBase(trees, file)
  }
}

/** Links each package of a `node_modules` that is outside the working tree. A workspace package is the base's own. */
export function linkPackages(trees: Trees, folder: string): void {
  for (const path of listPackages(folder).filter(existsSync)) {
    const real = realpathSync(path)
    if (/^(@|\.bin$)/.test(relative(folder, path))) linkPackages(trees, path)
    else link(trees.onBase(path), isInside(trees.head, real) ? trees.onBase(real) : path, real)
  }
}

const findPackage = (from: string, name: string) =>
  listAncestors(from)
    .map((folder) => join(folder, 'node_modules', name))
    .find(existsSync)

/** A linked library would import the working tree's Vitest. A copy imports the one that runs the base. */
function copyLibrary(library: string, place: string): void {
  rmSync(place, { recursive: true, force: true })
  for (const part of ['package.json', 'dist', 'fixtures'])
    cpSync(join(library, part), join(place, part), { recursive: true })
  const { dependencies, peerDependencies } = asObject(JSON.parse(readText(join(library, 'package.json'))))
  const lend = (name: string, folder: string) => {
    const ours = findPackage(library, name)
    if (ours) link(join(folder, name), ours)
  }
  for (const name of Object.keys(asObject(dependencies))) lend(name, join(place, 'node_modules'))
  for (const name of Object.keys(asObject(peerDependencies))) if (!findPackage(place, name)) lend(name, dirname(place))
}

/** Makes sure that both sides are measured by the same code. `copied` are the `node_modules` that the base has copies of. */
export function provideLibrary(trees: Trees, folders: readonly string[], copied: readonly string[]): void {
  const library = realpathSync(dirname(distFile('')))
  if (copied.some((folder) => isInside(folder, library))) return
  for (const place of folders.map((folder) => join(folder, 'inference-budget')))
    if ((existsSync(place) || existsSync(trees.onBase(place))) && trees.canWriteOnBase(place))
      copyLibrary(library, trees.onBase(place))
}
