import { lstatSync, mkdirSync, readlinkSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { dirname, isAbsolute, join, parse, relative, sep } from 'node:path'

export function liesIn(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way)
}

export const listAncestors = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...listAncestors(dirname(folder))]

/** Makes `path` a link to `target`, whatever it was. */
export function link(path: string, target: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() && readlinkSync(path) === target) return
  rmSync(path, { recursive: true, force: true })
  mkdirSync(dirname(path), { recursive: true })
  symlinkSync(target, path, statSync(target).isDirectory() ? 'junction' : 'file')
}

/**
 * The working tree, and the base's checkout. That lies at the same path below its slot in the cache, so a dependency
 * such as `file:../shared` has a place beside it.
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

  /** The counterpart of any absolute path. */
  onBase(path: string): string {
    return join(this.slot, 'files', path.slice(parse(path).root.length))
  }

  /** An argument, with each path in the working tree aimed at the checkout. */
  translate(argument: string): string {
    const [before = '', ...afters] = argument.split(this.head)
    return before + afters.map((after) => (/^([\\/"']|$)/.test(after) ? this.base : this.head) + after).join('')
  }

  /** Whether a real path is the project's own code, and not an installed package's. */
  isHeadSource(path: string): boolean {
    return liesIn(this.head, path) && !relative(this.head, path).split(sep).includes('node_modules')
  }
}
