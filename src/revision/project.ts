import { realpathSync } from 'node:fs'
import { dirname } from 'node:path'
import { findMergeBase, listCommitted, listWorking } from './git.ts'

/** The git repository that contains a test, and the commit to compare with. */
export interface Project {
  root: string
  commit: string
  testFile: string
  /** The base commit's files. Paths are relative to `root`, with forward slashes. */
  committed: string[]
  /** The working tree's files that are not ignored, in the same form. */
  working: string[]
}

export async function openProject(givenFile: string, ref: string): Promise<Project> {
  const testFile = realpathSync(givenFile)
  const { root, commit } = await findMergeBase(dirname(testFile), ref)
  const [committed, working] = await Promise.all([listCommitted(root, commit), listWorking(root)])
  return { root, commit, testFile, committed, working }
}
