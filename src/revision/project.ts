import { realpathSync } from 'node:fs'
import { dirname } from 'node:path'
import { findMergeBase, listCommitted, listWorking } from './git.ts'

/** The repository that a test lies in, and the base of its race. */
export interface Project {
  root: string
  commit: string
  testFile: string
  /** The base's files, and the working tree's that are not ignored; from the root, with forward slashes. */
  committed: string[]
  working: string[]
}

export async function openProject(givenFile: string, ref: string): Promise<Project> {
  const testFile = realpathSync(givenFile)
  const { root, commit } = await findMergeBase(dirname(testFile), ref)
  const [committed, working] = await Promise.all([listCommitted(root, commit), listWorking(root)])
  return { root, commit, testFile, committed, working }
}
