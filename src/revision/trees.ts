import { existsSync, lstatSync, mkdirSync, readlinkSync, realpathSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { dirname, isAbsolute, join, parse, relative, sep } from 'node:path'
import { escapeRegExp } from '../support/text.ts'

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way)
}

export const listAncestors = (folder: string): string[] =>
  dirname(folder) === folder ? [folder] : [folder, ...listAncestors(dirname(folder))]

/** Replaces whatever is at `path` with a link to `target`. If that may not exist yet, `like` is a path of its kind. */
export function link(path: string, target: string, like = target): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() && readlinkSync(path) === target) return
  rmSync(path, { recursive: true, force: true })
  mkdirSync(dirname(path), { recursive: true })
  symlinkSync(target, path, statSync(like, { throwIfNoEntry: false })?.isDirectory() ? 'junction' : 'file')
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

  /** Whether writing to the counterpart of `path` stays in the cache folder. A link in the checkout could lead out. */
  canWriteOnBase(path: string): boolean {
    return isInside(this.slot, realpathSync(listAncestors(dirname(this.onBase(path))).find(existsSync) ?? this.slot))
  }

  /** Replaces each working-tree path in `text` with the checkout's path, unless `accept` refuses that path. */
  translate(text: string, accept = (_path: string) => true): string {
    const paths = new RegExp(
      `(?<![\\w.~@}-]|\\w/)${escapeRegExp(this.head)}([\\\\/][^\\s"'\`:;,?)]*|(?=[\\s"'\`:;,)]|$))`,
      'g',
    )
    return text.replace(paths, (path, rest: string) => (accept(path) ? this.base + rest : path))
  }

  /** Whether a real path is the project's own code in the working tree, as opposed to an installed package. */
  isHeadSource(path: string): boolean {
    return isInside(this.head, path) && !relative(this.head, path).split(sep).includes('node_modules')
  }
}
