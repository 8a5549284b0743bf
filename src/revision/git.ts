import { execFile } from 'node:child_process'
import { constants, existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, rmSync } from 'node:fs'
import { copyFile } from 'node:fs/promises'
import { devNull } from 'node:os'
import { join, resolve } from 'node:path'
import { codeOf, fail } from '../support/errors.ts'
import { clip, plain, quote } from '../support/text.ts'

/** Stops git from fetching (in a partial clone or for LFS), running hooks, or writing anything but our own index. */
const READ_ONLY_CONFIG = [
  'protocol.allow=never',
  `core.hooksPath=${devNull}`,
  'core.fsmonitor=false',
  'core.sparseCheckout=false',
  'core.splitIndex=false',
  ...['smudge=', 'clean=', 'process=', 'required=false'].map((setting) => `filter.lfs.${setting}`),
].flatMap((setting) => ['-c', setting])

/** Git sets these variables inside a hook. If inherited, they would point our commands at the user's index. */
export const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR)$/

const SHALLOW_REMEDY =
  'The clone is shallow. Fetch the whole history: `fetch-depth: 0` for actions/checkout, or `git fetch --unshallow`.'

function tryGit(cwd: string, args: string[], variables: NodeJS.ProcessEnv = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name))
  const quiet = { GIT_OPTIONAL_LOCKS: '0', GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: 'none', LC_ALL: 'C' }
  const env = { ...Object.fromEntries(inherited), ...quiet, ...variables }
  return new Promise<{ ok: boolean; text: string; error: string }>((resolve) => {
    execFile('git', [...READ_ONLY_CONFIG, ...args], { cwd, env, maxBuffer: 2 ** 30 }, (error, stdout, stderr) => {
      const said = codeOf(error) === 'ENOENT' ? 'git is not installed' : stderr.trim()
      resolve({ ok: !error, text: stdout.replace(/\n$/, ''), error: plain(clip(said, 400)) })
    })
  })
}

async function git(cwd: string, args: string[], variables?: NodeJS.ProcessEnv): Promise<string> {
  const { ok, text, error } = await tryGit(cwd, args, variables)
  if (ok) return text
  return fail(
    `compare(): git could not read the base in ${plain(cwd)}: ${error}. Nothing is fetched, so a partial clone or a submodule must have it already.`,
  )
}

/** Finds the repository that contains `folder`, and the merge base of `ref` and HEAD. */
export async function findMergeBase(folder: string, ref: string): Promise<{ root: string; commit: string }> {
  const top = await tryGit(folder, ['rev-parse', '--show-toplevel'])
  if (!top.ok)
    fail(
      `compare(): a race against ${quote(ref)} needs a git repository, and found none at ${plain(folder)} (${top.error}). Run it in a clone, or give "base" a function.`,
    )
  const root = realpathSync(top.text)
  const isShallow = async () => (await git(root, ['rev-parse', '--is-shallow-repository'])) === 'true'

  const tip = await tryGit(root, ['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`])
  if (!tip.ok) {
    const remedy = (await isShallow()) ? SHALLOW_REMEDY : 'Check its name, or `git fetch` it first.'
    fail(`compare(): this clone has no commit ${quote(ref)}, and none is ever fetched. ${remedy}`)
  }
  const base = await tryGit(root, ['merge-base', '--end-of-options', tip.text, 'HEAD'])
  if (base.ok) return { root, commit: base.text }
  const remedy = (await isShallow()) ? SHALLOW_REMEDY : 'Name the branch that this one came from.'
  return fail(`compare(): ${quote(ref)} and HEAD have no commit in common here. ${remedy}`)
}

const splitList = (text: string) => text.split('\0').filter(Boolean)

export const listCommitted = async (root: string, commit: string): Promise<string[]> =>
  splitList(await git(root, ['ls-tree', '-r', '-z', '--name-only', commit]))

/** The files of the working tree that are not ignored, committed or not. */
export const listWorking = async (root: string): Promise<string[]> =>
  splitList(await git(root, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']))

/** Untracked paths, including ignored ones. A folder with no tracked file is listed in place of its contents. */
export const listUntracked = async (root: string): Promise<string[]> =>
  splitList(await git(root, ['ls-files', '-z', '--others', '--directory']))

export const readCommitted = (root: string, commit: string, path: string): Promise<string> =>
  git(root, ['cat-file', 'blob', `${commit}:${path}`])

export async function listFilesContaining(root: string, commit: string, text: string): Promise<string[]> {
  const found = await tryGit(root, ['grep', '--no-color', '-I', '-l', '-z', '-F', '-e', text, commit])
  return splitList(found.text).map((entry) => entry.slice(commit.length + 1))
}

const MAX_LFS_POINTER_BYTES = 1024

function readLfsHash(path: string): string | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false })
  if (!stats?.isFile() || stats.size > MAX_LFS_POINTER_BYTES) return undefined
  return /^version \S+\r?\n(?:.*\r?\n)*?oid sha256:([0-9a-f]{64})/.exec(readFileSync(path, 'utf8'))?.[1]
}

/**
 * Replaces Git LFS pointers with the content that the clone already has. Where only the head has content, the pointer
 * is removed, so that a base which needs the file fails and does not take the pointer for it.
 */
async function fillLfsFiles(root: string, folder: string, files: string[]): Promise<void> {
  if (files.length === 0) return
  const gitFolder = resolve(root, await git(root, ['rev-parse', '--git-common-dir']))
  const storage = resolve(gitFolder, (await tryGit(root, ['config', 'lfs.storage'])).text || 'lfs')
  for (const file of files) {
    const hash = readLfsHash(join(folder, file))
    if (!hash) continue
    const object = join(storage, 'objects', hash.slice(0, 2), hash.slice(2, 4), hash)
    if (existsSync(object)) await copyFile(object, join(folder, file), constants.COPYFILE_FICLONE)
    else if (!readLfsHash(join(root, file))) rmSync(join(folder, file))
  }
}

/** Writes a commit's files into `folder`. It uses a temporary index, so the repository is not modified. */
export async function exportCommit(root: string, commit: string, folder: string): Promise<void> {
  mkdirSync(folder, { recursive: true })
  const index = { GIT_INDEX_FILE: `${folder}.git-index` }
  await git(root, ['read-tree', commit], index)
  await git(root, [`--work-tree=${folder}`, 'checkout-index', '--all', '--force'], index)
  const lfsFiles = await git(root, [`--work-tree=${folder}`, 'ls-files', '-z', ':(attr:filter=lfs)'], index)
  rmSync(index.GIT_INDEX_FILE)
  await fillLfsFiles(root, folder, splitList(lfsFiles))
  for (const entry of splitList(await git(root, ['ls-tree', '-r', '-d', '-z', commit]))) {
    const [, subCommit, path = ''] = /^160000 commit (\w+)\t(.*)$/s.exec(entry) ?? []
    if (subCommit && existsSync(join(root, path, '.git')))
      await exportCommit(join(root, path), subCommit, join(folder, path))
  }
}
