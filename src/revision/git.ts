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

interface GitOptions {
  variables?: NodeJS.ProcessEnv
  input?: string
  /** The function or command that an error names. @default 'compare()' */
  caller?: string
}

function tryGit(cwd: string, args: string[], { variables, input }: GitOptions = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name))
  const quiet = { GIT_OPTIONAL_LOCKS: '0', GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: 'none', LC_ALL: 'C' }
  const env = { ...Object.fromEntries(inherited), ...quiet, ...variables }
  const options = { cwd, env, maxBuffer: 2 ** 30, encoding: 'buffer' as const }
  return new Promise<{ ok: boolean; bytes: Buffer; text: string; error: string }>((resolve) => {
    const { stdin } = execFile('git', [...READ_ONLY_CONFIG, ...args], options, (error, bytes, stderr) => {
      const said = codeOf(error) === 'ENOENT' ? 'git is not installed' : String(stderr).trim()
      resolve({ ok: !error, bytes, text: String(bytes).replace(/\n$/, ''), error: plain(clip(said, 400)) })
    })
    // If git exits without reading its input, its own error is the one to report.
    stdin?.on('error', () => {}).end(input)
  })
}

const refuseUnreadable = (cwd: string, why: string, caller = 'compare()') =>
  fail(
    `${caller}: git could not read the base in ${plain(cwd)}: ${why}. Nothing is fetched, so a partial clone or a submodule must have it already.`,
  )

async function git(cwd: string, args: string[], options?: GitOptions): Promise<string> {
  const { ok, text, error } = await tryGit(cwd, args, options)
  return ok ? text : refuseUnreadable(cwd, error, options?.caller)
}

/** Finds the repository that contains `folder`, and the merge base of `ref` and HEAD. */
export async function findMergeBase(folder: string, ref: string, caller = 'compare()') {
  const top = await tryGit(folder, ['rev-parse', '--show-toplevel'])
  if (!top.ok)
    fail(
      `${caller}: comparing with ${quote(ref)} needs a git repository, and found none at ${plain(folder)} (${top.error}). Run it in a clone${caller === 'compare()' ? ', or give "base" a function' : ''}.`,
    )
  const root = realpathSync(top.text)
  const isShallow = async () => (await git(root, ['rev-parse', '--is-shallow-repository'])) === 'true'

  const tip = await tryGit(root, ['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`])
  if (!tip.ok) {
    const remedy = (await isShallow()) ? SHALLOW_REMEDY : 'Check its name, or `git fetch` it first.'
    fail(`${caller}: this clone has no commit ${quote(ref)}, and none is ever fetched. ${remedy}`)
  }
  const base = await tryGit(root, ['merge-base', '--end-of-options', tip.text, 'HEAD'])
  if (base.ok) return { root, commit: base.text }
  const remedy = (await isShallow()) ? SHALLOW_REMEDY : 'Name the branch that this one came from.'
  return fail(`${caller}: ${quote(ref)} and HEAD have no commit in common here. ${remedy}`)
}

/** The commit that is checked out at `folder`, or `undefined` if git finds none. */
export async function findHeadCommit(folder: string): Promise<string | undefined> {
  const { ok, text } = await tryGit(folder, ['rev-parse', '--verify', '--quiet', 'HEAD'])
  return ok ? text : undefined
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

/** The files that may differ between a commit and the working tree. `blob` is absent if the commit lacks the file. */
export async function listChangedFiles(root: string, commit: string, caller: string) {
  const [changed, untracked] = await Promise.all([
    git(root, ['diff-index', '-z', '--no-renames', '--ignore-submodules', commit, '--'], { caller }),
    git(root, ['ls-files', '-z', '--others', '--exclude-standard'], { caller }),
  ])
  const blobs = new Map<string, string | undefined>(splitList(untracked).map((path) => [path, undefined]))
  for (const [, mode, blob, path = ''] of changed.matchAll(/:(\d+) \d+ (\w+) \w+ \w+\0([^\0]*)\0/g))
    blobs.set(path, mode?.startsWith('100') ? blob : undefined)
  return [...blobs].map(([path, blob]) => ({ path, blob }))
}

/** Reads many files with one git process, and returns their bytes by their hashes. */
export async function readBlobs(root: string, hashes: string[], caller: string): Promise<Map<string, Buffer>> {
  const input = hashes.map((hash) => `${hash}\n`).join('')
  const { bytes, error } = await tryGit(root, ['cat-file', '--batch'], { input })
  const blobs = new Map<string, Buffer>()
  let offset = 0
  for (const hash of hashes) {
    // Each answer is a line with the hash, the type and the size, then the content and a line break.
    const start = bytes.indexOf('\n', offset) + 1
    const size = Number(bytes.toString('latin1', offset, start).split(' ')[2])
    if (!(start + size < bytes.length)) refuseUnreadable(root, error || `the object ${hash} is missing`, caller)
    blobs.set(hash, bytes.subarray(start, start + size))
    offset = start + size + 1
  }
  return blobs
}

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
  await git(root, ['read-tree', commit], { variables: index })
  await git(root, [`--work-tree=${folder}`, 'checkout-index', '--all', '--force'], { variables: index })
  const lfsFiles = await git(root, [`--work-tree=${folder}`, 'ls-files', '-z', ':(attr:filter=lfs)'], {
    variables: index,
  })
  rmSync(index.GIT_INDEX_FILE)
  await fillLfsFiles(root, folder, splitList(lfsFiles))
  for (const entry of splitList(await git(root, ['ls-tree', '-r', '-d', '-z', commit]))) {
    const [, subCommit, path = ''] = /^160000 commit (\w+)\t(.*)$/s.exec(entry) ?? []
    if (subCommit && existsSync(join(root, path, '.git')))
      await exportCommit(join(root, path), subCommit, join(folder, path))
  }
}
