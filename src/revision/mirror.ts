import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { link, type Trees } from './trees.ts'

/** Tools write in these, so the base has its own. */
const CACHES = /^\.(cache|tmp|vite.*)$/

/**
 * Gives the checkout the packages of one of the working tree's `node_modules`, each as a link. One that leads into the
 * project, as a workspace's does, leads to the same place in the checkout.
 */
export function mirrorPackages(trees: Trees, folder: string): void {
  if (!existsSync(folder)) return
  const mirror = trees.onBase(folder)
  if (lstatSync(mirror, { throwIfNoEntry: false })?.isSymbolicLink()) rmSync(mirror)
  mkdirSync(mirror, { recursive: true })
  for (const name of readdirSync(folder).filter((entry) => !CACHES.test(entry))) {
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
