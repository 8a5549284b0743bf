import { isUtf8 } from 'node:buffer'
import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs'
import { basename, delimiter, dirname, join, relative, sep } from 'node:path'
import { copyToBase, walk } from './copy.ts'
import type { Overlay } from './overlay.ts'
import type { Project } from './project.ts'
import { isInside, link, type Trees } from './trees.ts'

export const SETTINGS_FILE = /^(\.env(\..+)?|.+\.env|\.dev\.vars|\.npmrc)$/

/** A larger path that the user did not list in `share`, such as a folder of models, is used where it is. */
const MAX_AUTOMATIC_COPY_BYTES = 256 * 2 ** 20

/** Larger files are data, and are not searched for paths. */
const MAX_REDIRECTED_BYTES = 2 ** 20

const ABSOLUTE_PATH = /(?<![\w.~}/-])\/[^\s"'`:;,]+/g

function isSmall(path: string): boolean {
  let bytes = 0
  for (const [, { size }] of walk(path)) {
    bytes += size
    if (bytes > MAX_AUTOMATIC_COPY_BYTES) return false
  }
  return true
}

/**
 * Gives the base copies of the files that git does not have, for the length of one comparison. Absolute paths into the
 * working tree are redirected to the checkout, or the base would read the head's prompts and write to the user's data.
 */
export class LocalFiles {
  #project: Project
  #trees: Trees
  #overlay: Overlay

  constructor(project: Project, trees: Trees, overlay: Overlay) {
    this.#project = project
    this.#trees = trees
    this.#overlay = overlay
  }

  #isOnBase = (path: string) => existsSync(this.#trees.onBase(path))
  #makeRoom = (path: string) => this.#overlay.makeRoom(this.#trees.onBase(path))

  /** Writes the base's version of a working-tree file. */
  write(path: string, text: string): void {
    if (this.#trees.canWriteOnBase(path)) writeFileSync(this.#makeRoom(path), this.#redirect(text))
  }

  /** Copies a file or folder, replacing the base's own. */
  copy(path: string): void {
    if (!this.#trees.canWriteOnBase(path)) return
    this.#makeRoom(path)
    const files = [...walk(path)]
    for (const file of files) copyToBase(this.#trees, file)
    for (const [file, stats] of files) {
      if (stats.isSymbolicLink() && existsSync(file)) this.#provide(realpathSync(file))
      else this.redirectFile(file)
    }
  }

  /** Redirects the paths in the checkout's version of a text file. */
  redirectFile(path: string): void {
    const stats = lstatSync(this.#trees.onBase(path), { throwIfNoEntry: false })
    if (!stats?.isFile() || stats.size > MAX_REDIRECTED_BYTES) return
    const bytes = readFileSync(this.#trees.onBase(path))
    if (!isUtf8(bytes) || bytes.includes(0)) return
    const text = bytes.toString()
    const redirected = this.#redirect(SETTINGS_FILE.test(basename(path)) ? this.#resolveLinks(text) : text)
    if (redirected !== text) writeFileSync(this.#makeRoom(path), redirected, { mode: stats.mode })
  }

  /** Copies a settings file or a local dependency. A large folder outside the working tree is linked instead. */
  add(path: string): void {
    if (this.#isOnBase(path)) return
    if (isInside(this.#trees.head, path) || isSmall(path)) this.copy(path)
    else link(this.#makeRoom(path), path)
  }

  /** Prepares the checkout for a path that is about to be redirected. Returns false if the path must stay as it is. */
  #provide(path: string): boolean {
    if (this.#isOnBase(path) || !this.#trees.isHeadSource(path)) return true
    if (!existsSync(path)) {
      if (existsSync(dirname(path))) mkdirSync(this.#trees.onBase(dirname(path)), { recursive: true })
      return true
    }
    // A file that the change adds is the head's, so the base must not get it.
    const { root, working } = this.#project
    if (working.some((file) => isInside(path, join(root, file)))) return true
    if (relative(root, path).split(sep)[0] === '.git' || !isSmall(path)) return false
    this.copy(path)
    return true
  }

  /** Spells out paths that reach the working tree through a link, as /tmp does on macOS. */
  #resolveLinks(text: string): string {
    const resolve = (path: string) => (existsSync(path) ? realpathSync(path) : path)
    const { head } = this.#trees
    return text.replace(ABSOLUTE_PATH, (path) =>
      !isInside(head, path) && isInside(head, resolve(path)) ? resolve(path) : path,
    )
  }

  #redirect(text: string): string {
    const { head } = this.#trees
    // A root such as /app is also a likely URL path, so there the file must exist.
    const isAmbiguous = head.split(sep).length < 3
    return this.#trees.translate(
      text,
      (path) => (!isAmbiguous || (path !== head && existsSync(path))) && this.#provide(path),
    )
  }

  /** The variables that name a path in the working tree, such as GITHUB_WORKSPACE, with their values for the base. */
  redirectVariables(environment: NodeJS.ProcessEnv): Record<string, string> {
    const changed = Object.entries(environment).flatMap(([name, value = '']) => {
      // The working tree's programs stay on the PATH, after the base's.
      if (/^path$/i.test(name)) return [[name, `${this.#trees.translate(value)}${delimiter}${value}`]]
      const redirected = value === this.#trees.head ? this.#trees.base : this.#redirect(this.#resolveLinks(value))
      return redirected === value ? [] : [[name, redirected]]
    })
    return Object.fromEntries(changed)
  }
}
