import { existsSync, mkdirSync, realpathSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { fail, messageOf } from '../support/errors.ts'
import { Locks } from '../support/locks.ts'
import { plain } from '../support/text.ts'

/** One name for a file that may not exist yet, whichever link leads to it. */
function findRealPath(path: string): string {
  try {
    mkdirSync(dirname(path), { recursive: true })
    return existsSync(path) ? realpathSync(path) : join(realpathSync(dirname(path)), basename(path))
  } catch (error) {
    return fail(plain(`Cannot write ${path}: ${messageOf(error)}. Check the folder and its permissions.`), error)
  }
}

/**
 * Lets one writer at a time read and rewrite a file, so that none loses another's entry. The lock lies beside the file,
 * where every writer finds it.
 */
export async function withFileLock(path: string, rewrite: () => void): Promise<void> {
  const real = findRealPath(path)
  const locks = new Locks(dirname(real))
  try {
    await locks.hold(basename(real))
    rewrite()
  } finally {
    await locks.release()
  }
}
