import { copyFileSync, existsSync, lstatSync, mkdirSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { writeText } from '../store/files/write-file.ts'
import { shortHash } from '../support/json.ts'
import { link, type Trees } from './trees.ts'

interface Laid {
  path: string
  hadOriginal: boolean
}

/** The working tree's files that one race lays over a checkout. The next race takes them off first, even after a kill. */
export class Overlay {
  #trees: Trees
  #list: string
  #laid: Laid[] = []

  constructor(trees: Trees) {
    this.#trees = trees
    this.#list = join(trees.slot, 'laid.json')
    const earlier: Laid[] = existsSync(this.#list) ? JSON.parse(readText(this.#list)) : []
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

  /** For code, whose imports must be the checkout's. */
  copy(ofHead: string): void {
    copyFileSync(ofHead, this.#makeRoom(ofHead))
  }

  /** For data and secrets, of which no copy is made. */
  link(ofHead: string): void {
    link(this.#makeRoom(ofHead), ofHead)
  }
}
