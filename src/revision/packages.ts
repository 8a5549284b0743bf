import { cpSync, existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { distFile } from '../support/dist-file.ts'
import { asObject } from '../support/json.ts'
import { link, listAncestors, type Trees } from './trees.ts'

/** Tools write to these folders of `node_modules`, so they are not shared with the base. */
const TOOL_CACHES = /^\.(cache|tmp|vite.*)$/

/**
 * Links each package of a `node_modules` folder into the checkout. A link to the project's own code, such as a
 * workspace package, is pointed at the checkout's version of that code.
 */
export function mirrorPackages(trees: Trees, folder: string): void {
  if (!existsSync(folder)) return
  const mirror = trees.onBase(folder)
  if (lstatSync(mirror, { throwIfNoEntry: false })?.isSymbolicLink()) rmSync(mirror)
  mkdirSync(mirror, { recursive: true })
  for (const name of readdirSync(folder).filter((entry) => !TOOL_CACHES.test(entry))) {
    const path = join(folder, name)
    if (name.startsWith('@') || name === '.bin') mirrorPackages(trees, path)
    else if (existsSync(path)) mirrorPackage(trees, path)
  }
}

function mirrorPackage(trees: Trees, path: string): void {
  const real = realpathSync(path)
  const target = trees.isHeadSource(real) ? trees.onBase(real) : path
  if (existsSync(target)) link(trees.onBase(path), target)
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

/** Gives the base the running version of this library, so that both sides are measured by the same code. */
export function provideLibrary(trees: Trees, folders: readonly string[], hasOwnPackages: boolean): void {
  const library = realpathSync(dirname(distFile('')))
  const places = folders.map((folder) => join(folder, 'node_modules/inference-budget'))
  for (const place of places.filter((path) => existsSync(path) || existsSync(trees.onBase(path)))) {
    if (hasOwnPackages) copyLibrary(library, trees.onBase(place))
    else link(trees.onBase(place), library)
  }
}
