import { existsSync, readdirSync, statSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import type { Session } from '../engine/session.ts'
import { writeText } from '../store/files/write-file.ts'
import { fail } from '../support/errors.ts'
import { shortHash } from '../support/json.ts'
import { plain, quote } from '../support/text.ts'
import { READY_MARKER, takeSlot } from './cache.ts'
import { exportCommit, listUntracked } from './git.ts'
import { chooseInstall, type InstallCommand } from './install.ts'
import { findLocalPath, listDependencies, pickManifests } from './manifests.ts'
import type { RevisionSettings } from './options.ts'
import { Overlay } from './overlay.ts'
import { mirrorPackages, provideLibrary } from './packages.ts'
import type { Project } from './project.ts'
import { Supervised } from './supervised.ts'
import { isInside, listAncestors, Trees } from './trees.ts'

/** The base's files, ready to run. */
export interface Checkout {
  trees: Trees
  overlay: Overlay
  /** Working-tree paths that the base is allowed to use. */
  shared: string[]
}

const SETTINGS_FILE = /^(\.env(\..+)?|.+\.env|\.dev\.vars|\.npmrc)$/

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
  trees: Trees,
  option: string,
  { command, folder }: InstallCommand,
): Promise<void> {
  session.checkAborted()
  const running = new Supervised({ command, cwd: trees.onBase(folder) })
  session.onEnd(() => running.stop(0))
  if ((await running.exited) === 0) return
  fail(
    `compare(): ${quote(command)} failed in the base's checkout, ${plain(trees.onBase(folder))}. Pass a command that works there in "base.${option}".\n${running.outputExcerpt()}`,
  )
}

export async function checkOut(
  session: Session,
  project: Project,
  { install: given, build, share = [] }: RevisionSettings,
): Promise<Checkout> {
  const { root, commit } = project
  const named = share.map((path) => findShare(root, path))
  const install = await chooseInstall(project, given)
  const recipe = shortHash([root, install, build, share, process.versions.modules])
  const trees = new Trees(root, await takeSlot(session, root, commit, recipe))
  const isReady = existsSync(join(trees.slot, READY_MARKER)) && existsSync(trees.base)
  if (!isReady) {
    await rm(trees.slot, { recursive: true, force: true })
    await exportCommit(root, commit, trees.base)
  }

  // An aborted measurement has released its lock, so another one may be using this folder.
  session.checkAborted()
  const overlay = new Overlay(trees)
  for (const path of named) overlay.link(path)
  const usual = await listUsualShares(project, trees)
  session.checkAborted()
  for (const path of usual) overlay.link(path)
  if (install && !isReady) await runCommand(session, trees, 'install', install)
  session.checkAborted()
  for (const folder of listFolders(project).filter((one) => !install || !isInside(root, one)))
    mirrorPackages(trees, join(folder, 'node_modules'))
  provideLibrary(trees, listFolders(project), install !== undefined)
  if (build && !isReady) await runCommand(session, trees, 'build', { command: build, folder: root })
  session.checkAborted()
  writeText(join(trees.slot, READY_MARKER), commit)
  return { trees, overlay, shared: [...named, ...usual] }
}
