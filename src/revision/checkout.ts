import { spawn } from 'node:child_process'
import { existsSync, readdirSync, readlinkSync, realpathSync, rmSync, statSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { basename, dirname, isAbsolute, join, resolve } from 'node:path'
import type { Session } from '../engine/session.ts'
import { readText } from '../store/files/text-file.ts'
import { writeText } from '../store/files/write-file.ts'
import { distFile } from '../support/dist-file.ts'
import { fail } from '../support/errors.ts'
import { shortHash } from '../support/json.ts'
import { plain, quote } from '../support/text.ts'
import { READY_MARKER, takeSlot } from './cache.ts'
import { walk } from './copy.ts'
import { exportCommit, listFilesContaining, listUntracked } from './git.ts'
import { chooseInstall, type InstallCommand } from './install.ts'
import { LocalFiles, SETTINGS_FILE } from './local-files.ts'
import { findLocalPath, listDependencies, pickManifests } from './manifests.ts'
import type { RevisionSettings } from './options.ts'
import { Overlay } from './overlay.ts'
import { copyPackages, hashPackageFiles, linkPackages, listPackageFiles, provideLibrary } from './packages.ts'
import type { Project } from './project.ts'
import { Supervised } from './supervised.ts'
import { isInside, link, listAncestors, Trees } from './trees.ts'

/** The base's files, ready to run. */
export interface Checkout {
  trees: Trees
  localFiles: LocalFiles
}

/** The working tree's folders that may contain `node_modules` or settings files. */
const listFolders = ({ root, testFile, committed }: Project): string[] => [
  ...new Set([
    ...pickManifests(committed).map((file) => join(root, dirname(file))),
    ...listAncestors(dirname(testFile)),
  ]),
]

/** Untracked paths that the base needs: settings files, and the tarballs and sibling folders of local dependencies. */
async function listUsualShares(project: Project, trees: Trees): Promise<string[]> {
  const { root, committed } = project
  const folders = listFolders(project).filter((folder) => isInside(root, folder) && existsSync(folder))
  const files = [
    ...folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name))),
    ...(await listUntracked(root)).map((file) => join(root, file)),
  ]
  const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile()
  const installedFrom = listDependencies(root, committed, trees.base).flatMap((one) => findLocalPath(one) ?? [])
  return [
    ...files.filter((path) => SETTINGS_FILE.test(basename(path)) && isFile(path)),
    ...installedFrom.filter((path) => (isInside(root, path) ? isFile(path) : existsSync(path))),
  ].filter((path) => !existsSync(trees.onBase(path)))
}

function findShare(root: string, given: string): string {
  const path = resolve(root, given)
  if (path !== root && isInside(root, path) && existsSync(path)) return path
  return fail(`compare(): "base.share" names ${quote(given)}, which is not in ${plain(root)}. Give paths from there.`)
}

async function runCommand(
  session: Session,
  { trees, localFiles }: Checkout,
  option: string,
  { command, folder }: InstallCommand,
): Promise<void> {
  session.checkAborted()
  const variables = localFiles.redirectVariables(process.env)
  const running = new Supervised({ command, cwd: trees.onBase(folder), variables })
  session.onEnd(() => running.stop(0))
  if ((await running.exited) === 0) return session.checkAborted()
  fail(
    `compare(): ${quote(command)} failed in the base's checkout, ${plain(trees.onBase(folder))}. Pass a command that works there in "base.${option}".\n${running.outputExcerpt()}`,
  )
}

/** An overlay that is removed when the measurement ends, or by a separate process if this one is killed first. */
function openOverlay(session: Session, slot: string): Overlay {
  const overlay = new Overlay(slot)
  session.onEnd(async () => {
    overlay.remove()
    cleaner.kill()
  })
  // Detached, so that it survives a signal to the whole process group.
  const cleaner = spawn(process.execPath, [distFile('cleaner.mjs'), slot], {
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { ...process.env, NODE_OPTIONS: '' },
  }).on('error', () => {})
  overlay.remove()
  return overlay
}

async function exportBase(session: Session, { root, commit }: Project, trees: Trees): Promise<void> {
  // Remove the marker first, so that a half-deleted checkout is never taken as complete.
  rmSync(join(trees.slot, READY_MARKER), { force: true })
  await rm(trees.slot, { recursive: true, force: true })
  await exportCommit(root, commit, trees.base)
  // An aborted measurement has released its lock, so another one may be using this folder.
  session.checkAborted()
  for (const [path, stats] of walk(trees.base)) {
    if (!stats.isSymbolicLink()) continue
    const target = isAbsolute(readlinkSync(path)) && existsSync(path) ? realpathSync(path) : readlinkSync(path)
    if (basename(path) === 'node_modules') rmSync(path)
    else if (isAbsolute(target) && isInside(root, target)) link(path, trees.onBase(target), target)
  }
}

export async function checkOut(
  session: Session,
  project: Project,
  { install: given, build, share = [] }: RevisionSettings,
): Promise<Checkout> {
  const { root, commit } = project
  const named = share.map((path) => findShare(root, path))
  const install = await chooseInstall(project, given)
  const recipe = shortHash([root, install, build, share, process.versions.modules, 'copied packages'])
  const trees = new Trees(root, await takeSlot(session, root, commit, recipe))
  const overlay = openOverlay(session, trees.slot)
  const localFiles = new LocalFiles(project, trees, overlay)
  const checkout = { trees, localFiles }

  const packageFolders = listFolders(project).map((folder) => join(folder, 'node_modules'))
  const reused = packageFolders.filter((folder) => existsSync(folder) && !(install && isInside(root, folder)))
  const copied = reused.filter((folder) => isInside(root, folder) && isInside(root, realpathSync(folder)))
  const packageFiles = copied.flatMap(listPackageFiles)
  const packagesHash = hashPackageFiles(trees, packageFiles)
  const marker = join(trees.slot, READY_MARKER)
  const isReady = existsSync(marker) && readText(marker) === packagesHash && existsSync(trees.base)
  if (!isReady) await exportBase(session, project, trees)

  const [usual, withPaths] = await Promise.all([
    listUsualShares(project, trees),
    listFilesContaining(root, commit, root),
  ])
  const addLocalFiles = () => {
    session.checkAborted()
    overlay.remove()
    for (const path of named) localFiles.copy(path)
    for (const path of usual) localFiles.add(path)
    for (const file of withPaths) localFiles.redirectFile(join(root, file))
  }
  addLocalFiles()
  if (!isReady && install) await runCommand(session, checkout, 'install', install)
  if (!isReady) await copyPackages(session, trees, packageFiles)
  for (const folder of reused) if (!copied.includes(folder)) linkPackages(trees, folder)
  if (!isReady && build) await runCommand(session, checkout, 'build', { command: build, folder: root })
  // A command may have changed the copies. The base must run with the same settings as it will from the cache.
  if (!isReady && (install || build)) addLocalFiles()
  provideLibrary(trees, packageFolders, copied)
  writeText(marker, packagesHash)
  return checkout
}
