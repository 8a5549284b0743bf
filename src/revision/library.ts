// Both sides are measured by this very version of the library, whichever the base would have installed.

import { cpSync, existsSync, realpathSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { distFile } from '../support/dist-file.ts'
import { asObject } from '../support/json.ts'
import { link, listAncestors, type Trees } from './trees.ts'

const findPackage = (from: string, name: string) =>
  listAncestors(from)
    .map((folder) => join(folder, 'node_modules', name))
    .find(existsSync)

/** Through a link it would import the head's Vitest, which knows nothing of the base's run. So a copy finds its peers there. */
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

/** Puts it wherever either side has it, below one of `folders`. `hasOwnPackages` says that the base has installed its own. */
export function lendLibrary(trees: Trees, folders: readonly string[], hasOwnPackages: boolean): void {
  const library = realpathSync(dirname(distFile('')))
  const places = folders.map((folder) => join(folder, 'node_modules/inference-budget'))
  for (const place of places.filter((path) => existsSync(path) || existsSync(trees.onBase(path)))) {
    if (hasOwnPackages) copyLibrary(library, trees.onBase(place))
    else link(trees.onBase(place), library)
  }
}
