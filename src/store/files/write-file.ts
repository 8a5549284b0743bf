import {
  appendFileSync,
  closeSync,
  constants,
  lstatSync,
  mkdirSync,
  openSync,
  readlinkSync,
  realpathSync,
  statSync,
} from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { codeOf, fail, InferenceBudgetError, messageOf } from '../../support/errors.ts'
import { onDemand } from '../../support/on-demand.ts'
import { plain } from '../../support/text.ts'

const MOST_LINKS = 40
const READER = { tries: 100, pauseMs: 50 }

const cannotWrite = (path: string, error: unknown): never =>
  fail(plain(`Cannot write ${path}: ${messageOf(error)}. Check the folder and its permissions.`), error)

/** Resolves symbolic links in the path of a file that may not exist yet, and creates its folder. */
export function findRealPath(path: string, links = 0): string {
  let real: string
  try {
    mkdirSync(dirname(path), { recursive: true })
    real = join(realpathSync(dirname(path)), basename(path))
    if (!lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink()) return real
    if (links === MOST_LINKS) throw new Error('its links go round in a circle')
  } catch (error) {
    return cannotWrite(path, error)
  }
  return findRealPath(resolve(dirname(real), readlinkSync(real)), links + 1)
}

/** Opens a named pipe once it has a reader. A blocking open would hang for ever if no reader came. */
function awaitReader(path: string): number {
  for (let tries = 1; ; tries++) {
    try {
      return openSync(path, constants.O_WRONLY | constants.O_NONBLOCK)
    } catch (error) {
      if (codeOf(error) !== 'ENXIO') throw error
      if (tries === READER.tries)
        fail(`Cannot write ${plain(path)}: it is a pipe that nothing has read for 5 s. Start its reader first.`)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, READER.pauseMs)
    }
  }
}

/** Writes to `path` and returns true if it is a pipe, a device or a standard stream, which a rename would destroy. */
function writeToStream(path: string, content: string | Buffer): boolean {
  const [, name] = /^\/dev\/(stdout|stderr)$/.exec(path) ?? []
  if (name) process[name as 'stdout' | 'stderr'].write(content)
  const found = name ? undefined : statSync(path, { throwIfNoEntry: false })
  if (!found || found.isDirectory() || (found.isFile() && !path.startsWith('/dev/fd/'))) return name !== undefined
  const held = found.isFIFO() ? awaitReader(path) : undefined
  try {
    appendFileSync(path, content)
  } finally {
    if (held !== undefined) closeSync(held)
  }
  return true
}

/** Writes a temporary file and renames it, so that a killed process leaves the old file intact. */
export function writeText(path: string, content: string | Buffer): void {
  try {
    if (!writeToStream(path, content)) onDemand('write-file-atomic').sync(findRealPath(path), content)
  } catch (error) {
    if (error instanceof InferenceBudgetError) throw error
    cannotWrite(path, error)
  }
}
