import { copyFileSync, existsSync, lstatSync, mkdirSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { writeText } from '../store/files/write-file.ts'
import { shortHash } from '../support/json.ts'
import { link, type Trees } from './trees.ts'

interface OverlaidFile {
  path: string
  hadOriginal: boolean
}

/**
 * Working-tree files that one comparison places in a cached checkout. They are listed in a file, so the next comparison
 * can restore the checkout even if this one was killed.
 */
export class Overlay {
  #trees: Trees
  #list: string
  #laid: OverlaidFile[] = []

  constructor(trees: Trees) {
    this.#trees = trees
    this.#list = join(trees.slot, 'laid.json')
    const earlier: OverlaidFile[] = existsSync(this.#list) ? JSON.parse(readText(this.#list)) : []
    for (const { path, hadOriginal } of earlier) {
      const isSetAside = lstatSync(this.#original(path), { throwIfNoEntry: false }) !== undefined
      if (isSetAside || !hadOriginal) rmSync(path, { recursive: true, force: true })
      if (isSetAside) renameSync(this.#original(path), path)
    }
    rmSync(this.#list, { force: true })
  }

  #original = (path: string) => join(this.#trees.slot, `original-${shortHash(path)}`)

  #makeRoom(ofHead: string): string {
    const path = this.#trees.onBase(ofHead)
    if (this.#laid.some((laid) => laid.path === path)) return path
    const hadOriginal = lstatSync(path, { throwIfNoEntry: false }) !== undefined
    this.#laid.push({ path, hadOriginal })
    writeText(this.#list, JSON.stringify(this.#laid))
    if (hadOriginal) renameSync(path, this.#original(path))
    mkdirSync(dirname(path), { recursive: true })
    return path
  }

  /** Code is copied, so that its imports resolve inside the checkout. */
  copy(ofHead: string): void {
    copyFileSync(ofHead, this.#makeRoom(ofHead))
  }

  /** Data and secrets are linked, so that no copy stays in the cache. */
  link(ofHead: string): void {
    link(this.#makeRoom(ofHead), ofHead)
  }
}
