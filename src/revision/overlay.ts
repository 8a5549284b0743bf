import { existsSync, lstatSync, mkdirSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { readText } from '../store/files/text-file.ts'
import { writeText } from '../store/files/write-file.ts'
import { shortHash } from '../support/json.ts'
import { isInside } from './trees.ts'

interface OverlaidPath {
  path: string
  hadOriginal: boolean
}

const isPresent = (path: string) => lstatSync(path, { throwIfNoEntry: false }) !== undefined

/**
 * Tracks what one comparison puts into a cached checkout, secrets included. The paths are listed in a file, so that
 * another process can remove them if this one is killed. Use it only while holding the checkout's lock.
 */
export class Overlay {
  #slot: string
  #listFile: string
  #paths: OverlaidPath[] = []

  constructor(slot: string) {
    this.#slot = slot
    this.#listFile = join(slot, 'laid.json')
  }

  #original = (path: string) => join(this.#slot, `original-${shortHash(path)}`)

  get isInPlace(): boolean {
    return existsSync(this.#listFile)
  }

  /** Empties a path in the checkout for the caller to fill. What was there is put back by `remove`. */
  makeRoom(path: string): string {
    if (this.#paths.some((earlier) => isInside(earlier.path, path))) rmSync(path, { recursive: true, force: true })
    else {
      const hadOriginal = isPresent(path)
      this.#paths.push({ path, hadOriginal })
      writeText(this.#listFile, JSON.stringify(this.#paths))
      if (hadOriginal) renameSync(path, this.#original(path))
    }
    mkdirSync(dirname(path), { recursive: true })
    return path
  }

  /** Restores the checkout, whichever process changed it. */
  remove(): void {
    const paths: OverlaidPath[] = this.isInPlace ? JSON.parse(readText(this.#listFile)) : []
    for (const { path, hadOriginal } of paths.toReversed()) {
      const isSetAside = isPresent(this.#original(path))
      if (isSetAside || !hadOriginal) rmSync(path, { recursive: true, force: true })
      if (!isSetAside) continue
      mkdirSync(dirname(path), { recursive: true })
      renameSync(this.#original(path), path)
    }
    rmSync(this.#listFile, { force: true })
    this.#paths = []
  }
}
