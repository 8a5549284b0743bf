// The base gets copies of the working tree's files. With links, its writes would change the working tree.

import {
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  type Stats,
  statSync,
} from 'node:fs'
import { join } from 'node:path'
import { isInside, link, type Trees } from './trees.ts'

export type WalkedFile = [path: string, stats: Stats]

function* walkContents(folder: string, skipped?: RegExp): Generator<WalkedFile> {
  for (const name of readdirSync(folder)) {
    const path = join(folder, name)
    const stats = skipped?.test(name) ? undefined : lstatSync(path, { throwIfNoEntry: false })
    if (stats) yield [path, stats]
    if (stats?.isDirectory()) yield* walkContents(path)
  }
}

/** Yields `path` and everything below it, except direct children that match `skipped`. Follows no link below it. */
export function* walk(path: string, skipped = /^\.git$/): Generator<WalkedFile> {
  const stats = statSync(path)
  yield [path, stats]
  if (stats.isDirectory()) yield* walkContents(path, skipped)
}

/** Copies one result of `walk` to the checkout. A link into the working tree is pointed at the checkout instead. */
export function copyToBase(trees: Trees, [path, stats]: WalkedFile): void {
  const copy = trees.onBase(path)
  if (stats.isDirectory()) mkdirSync(copy, { recursive: true })
  else if (stats.isFile()) copyFileSync(path, copy, constants.COPYFILE_FICLONE)
  else if (!stats.isSymbolicLink()) link(copy, path)
  else if (existsSync(path)) {
    const target = realpathSync(path)
    const hasCounterpart = isInside(trees.head, target) || existsSync(trees.onBase(target))
    link(copy, hasCounterpart ? trees.onBase(target) : target, target)
  }
}
