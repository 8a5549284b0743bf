// Finds the call-snapshot entries and recordings that no test used, and removes them on request.

import { existsSync, readdirSync, realpathSync, rmdirSync, rmSync } from 'node:fs'
import { basename, dirname, join, relative } from 'node:path'
import { readCallSnapshots, updateCallSnapshots } from '../store/call-snapshot.ts'
import { listFolder } from '../support/proc.ts'
import { count, plain, quote } from '../support/text.ts'
import { isBaseProcess } from '../test-scope/base-role.ts'
import type { StoredItem } from '../test-scope/scope.ts'
import { readUpdateVariable } from '../test-scope/update-mode.ts'

export interface FinishedRun {
  root: string
  /** What each test file used. A file that ran without our set-up is absent, so nothing of it counts as unused. */
  used: Map<string, StoredItem[]>
  /** Why some tests may not have run to their end. */
  gap: 'was filtered' | 'was sharded' | 'skipped tests' | 'failed' | 'was interrupted' | undefined
  /** The runner was started with `-u`. */
  updates: boolean
}

const TEST_FILE = /\.[cm]?[jt]sx?$/

/** The name of a recording that was named after its test. Any other was named by the user, and is never removed. */
const GENERATED_NAME = /^([a-z0-9-]+-)?[0-9a-f]{6}\.json$/

const MAX_LISTED = 20

/** The `__calls__` and `__recordings__` folders of the project. Nested repositories are other projects. */
function findStoreFolders(folder: string): string[] {
  return listSubfolders(folder).flatMap((name) => {
    const path = join(folder, name)
    if (name === '__calls__' || name === '__recordings__') return path
    return /^(\.|node_modules$)/.test(name) || existsSync(join(path, '.git')) ? [] : findStoreFolders(path)
  })
}

function listSubfolders(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []))
  } catch {
    return []
  }
}

function listEntries(path: string): StoredItem[] {
  try {
    return [...new Set(readCallSnapshots(path).map(({ name }) => name))].map((entry) => ({ path, entry }))
  } catch {
    // A damaged or newer file is left alone.
    return []
  }
}

const realPath = (path: string) => (existsSync(path) ? realpathSync(path) : path)

const identify = ({ path, entry }: StoredItem) => JSON.stringify([realPath(path), entry])

function findUnused({ root, used }: FinishedRun): StoredItem[] {
  const ran = new Set([...used.keys()].map(realPath))
  const usedItems = new Set([...used.values()].flat().map(identify))
  const stored = findStoreFolders(root).flatMap((folder) =>
    listFolder(folder).flatMap((name): StoredItem[] => {
      const isCalls = basename(folder) === '__calls__'
      const testFile = join(dirname(folder), isCalls ? name.replace(/\.json$/, '') : name)
      // A test file that exists and did not run may belong to another configuration.
      if (!TEST_FILE.test(testFile) || (existsSync(testFile) && !ran.has(realPath(testFile)))) return []
      const path = join(folder, name)
      if (isCalls) return listEntries(path)
      return listFolder(path).flatMap((file) => (GENERATED_NAME.test(file) ? { path: join(path, file) } : []))
    }),
  )
  return stored.filter((item) => !usedItems.has(identify(item)))
}

async function remove(items: StoredItem[]): Promise<void> {
  for (const path of new Set(items.map((item) => item.path))) {
    const names = new Set(items.flatMap((item) => (item.path === path && item.entry !== undefined ? item.entry : [])))
    if (names.size > 0) await updateCallSnapshots(path, (entries) => entries.filter(({ name }) => !names.has(name)))
    if (names.size === 0 || readCallSnapshots(path).length === 0) rmSync(path, { force: true })
    if (readdirSync(dirname(path)).length === 0) rmdirSync(dirname(path))
  }
}

function describe(root: string, heading: string, items: StoredItem[]): string[] {
  if (items.length === 0) return []
  const lines = items
    .slice(0, MAX_LISTED)
    .map(({ path, entry }) => `  ${plain(relative(root, path))}${entry === undefined ? '' : ` > ${quote(entry)}`}`)
  const more = items.length > MAX_LISTED ? [`  and ${items.length - MAX_LISTED} more`] : []
  return [`inference-budget: ${heading}`, ...lines, ...more]
}

/** Removes what the run asked to remove, and returns the lines to print. */
export async function reviewUnused(run: FinishedRun): Promise<string[]> {
  if (isBaseProcess()) return []
  const asked = readUpdateVariable()
  const prunes = asked === 'prune'
  const gap = run.gap ?? (run.used.size === 0 ? 'had no test file with the set-up of this package' : undefined)
  if (gap) return prunes ? [`inference-budget: nothing was pruned, because this run ${gap}.`] : []

  const unused = findUnused(run)
  const kinds = [
    {
      noun: 'call snapshot',
      items: unused.filter(({ entry }) => entry !== undefined),
      removes: prunes || run.updates || asked === '1',
      how: '-u',
    },
    {
      noun: 'recording',
      items: unused.filter(({ entry }) => entry === undefined),
      removes: prunes,
      how: 'INFERENCE_BUDGET_UPDATE=prune',
    },
  ]
  await remove(kinds.flatMap(({ items, removes }) => (removes ? items : [])))
  return kinds.flatMap(({ noun, items, removes, how }) => {
    const what = count(items.length, `unused ${noun}`)
    return describe(run.root, removes ? `removed ${what}:` : `found ${what}. To remove, run with ${how}:`, items)
  })
}
