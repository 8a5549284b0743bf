import { basename, dirname } from 'node:path'
import { Locks } from '../../support/locks/locks.ts'
import { findRealPath } from './write-file.ts'

/** Lets one process at a time read and rewrite a file, so that no writer loses another's entry. */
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
