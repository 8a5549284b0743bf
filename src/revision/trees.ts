import { lstatSync, mkdirSync, readlinkSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { dirname, isAbsolute, join, parse, relative, sep } from 'node:path'

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way)
}

export const listAncestors = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...listAncestors(dirname(folder))]

/** Replaces whatever is at `path` with a link to `target`. */
export function link(path: string, target: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() && readlinkSync(path) === target) return
  rmSync(path, { recursive: true, force: true })
  mkdirSync(dirname(path), { recursive: true })
  symlinkSync(target, path, statSync(target).isDirectory() ? 'junction' : 'file')
}

/**
 * Maps paths between the working tree (`head`) and the base's checkout (`base`). The checkout repeats the working
 * tree's absolute path inside its cache folder (`slot`), so that a dependency such as `file:../shared` resolves there
 * too.
 */
export class Trees {
  readonly head: string
  readonly base: string
  readonly slot: string

  constructor(head: string, slot: string) {
    this.head = head
    this.slot = slot
    this.base = this.onBase(head)
  }

  /** The path in the cache folder that corresponds to an absolute path. */
  onBase(path: string): string {
    return join(this.slot, 'files', path.slice(parse(path).root.length))
  }

  /** Replaces each working-tree path in `argument` with the checkout's path. */
  translate(argument: string): string {
    const [before = '', ...afters] = argument.split(this.head)
    return before + afters.map((after) => (/^([\\/"']|$)/.test(after) ? this.base : this.head) + after).join('')
  }

  /** Whether a real path is the project's own code in the working tree, as opposed to an installed package. */
  isHeadSource(path: string): boolean {
    return isInside(this.head, path) && !relative(this.head, path).split(sep).includes('node_modules')
  }
}
