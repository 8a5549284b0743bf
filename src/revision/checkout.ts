import { existsSync, readdirSync, statSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import type { Session } from '../engine/session.ts'
import { writeText } from '../store/files/write-file.ts'
import { fail } from '../support/errors.ts'
import { shortHash } from '../support/json.ts'
import { plain, quote } from '../support/text.ts'
import { READY, takeSlot } from './cache.ts'
import { exportCommit, listUntracked } from './git.ts'
import { type Command, chooseInstall } from './install.ts'
import { lendLibrary } from './library.ts'
import { findLocalPath, listDependencies, pickManifests } from './manifests.ts'
import { mirrorPackages } from './mirror.ts'
import type { RevisionSettings } from './options.ts'
import { Overlay } from './overlay.ts'
import type { Project } from './project.ts'
import { Supervised } from './supervised.ts'
import { liesIn, listAncestors, Trees } from './trees.ts'

/** The base's files, ready to run. */
export interface Checkout {
  trees: Trees
  overlay: Overlay
  /** The working tree's paths that the base uses on purpose. */
  shared: string[]
}

const SETTINGS_FILE = /^(\.env(\..+)?|.+\.env|\.dev\.vars|\.npmrc)$/

/** The working tree's folders that may have packages or settings. */
const listFolders = ({ root, testFile, committed }: Project): string[] => [
  ...new Set([
    ...pickManifests(committed).map((file) => join(root, dirname(file))),
    ...listAncestors(dirname(testFile)),
  ]),
]

/** What the base lacks since git does not have it: settings, and the tarballs and neighbours that are installed from. */
async function listUsualShares(project: Project, trees: Trees): Promise<string[]> {
  const { root, committed } = project
  const folders = listFolders(project).filter((folder) => liesIn(root, folder) && existsSync(folder))
  const files = [
    ...folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name))),
    ...(await listUntracked(root)).map((file) => join(root, file)),
  ]
  const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile()
  const installedFrom = listDependencies(root, committed, trees.base).flatMap((one) => findLocalPath(one) ?? [])
  return [
    ...files.filter((path) => SETTINGS_FILE.test(basename(path)) && isFile(path)),
    ...installedFrom.filter((path) => (liesIn(root, path) ? isFile(path) : existsSync(path))),
  ].filter((path) => !existsSync(trees.onBase(path)))
}

function findShare(root: string, given: string): string {
  const path = resolve(root, given)
  if (path !== root && liesIn(root, path) && existsSync(path)) return path
  return fail(`compare(): "base.share" names ${quote(given)}, which is not in ${plain(root)}. Give paths from there.`)
}

async function runCommand(session: Session, trees: Trees, option: string, { command, folder }: Command): Promise<void> {
  session.checkAborted()
  const running = new Supervised({ command, cwd: trees.onBase(folder) })
  session.onEnd(() => running.stop(0))
  if ((await running.exited) === 0) return
  fail(
    `compare(): ${quote(command)} failed in the base's checkout, ${plain(trees.onBase(folder))}. Pass a command that works there in "base.${option}".\n${running.lastWords()}`,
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
  const isReady = existsSync(join(trees.slot, READY)) && existsSync(trees.base)
  if (!isReady) {
    await rm(trees.slot, { recursive: true, force: true })
    await exportCommit(root, commit, trees.base)
  }

  // Once the measurement has ended, the slot may be another's.
  session.checkAborted()
  const overlay = new Overlay(trees)
  for (const path of named) overlay.link(path)
  const usual = await listUsualShares(project, trees)
  session.checkAborted()
  for (const path of usual) overlay.link(path)
  if (install && !isReady) await runCommand(session, trees, 'install', install)
  session.checkAborted()
  for (const folder of listFolders(project).filter((one) => !install || !liesIn(root, one)))
    mirrorPackages(trees, join(folder, 'node_modules'))
  lendLibrary(trees, listFolders(project), install !== undefined)
  if (build && !isReady) await runCommand(session, trees, 'build', { command: build, folder: root })
  session.checkAborted()
  writeText(join(trees.slot, READY), commit)
  return { trees, overlay, shared: [...named, ...usual] }
}
