import { existsSync } from 'node:fs'
import { isAbsolute, relative } from 'node:path'
import type { Session } from '../engine/session.ts'
import { distFile } from '../support/dist-file.ts'
import { fail } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import type { BaseRole } from '../test-scope/base-role.ts'
import type { Relaunch } from '../test-scope/relaunch.ts'
import { type BaseProcess, isBaseFailure } from './base-process.ts'
import type { Checkout } from './checkout.ts'
import { launchBase } from './launch.ts'
import { liesIn } from './trees.ts'

/** What to start: a runner, for one race of one test file. */
interface Target extends Pick<BaseRole, 'race' | 'nth' | 'imported'> {
  relaunch: Relaunch
  testFile: string
}

const DOES_NOT_KNOW_TEST = /No test files found|No projects matched|No tests found/

/** The base keeps its own configuration, unless it has none, or one that does not know the test. */
export async function startBase(
  session: Session,
  base: BaseProcess,
  { trees, overlay }: Checkout,
  target: Target,
): Promise<void> {
  const { relaunch, testFile, ...race } = target
  const configFiles = relaunch.configFiles.filter((file) => trees.isHeadSource(file))
  const startWith = (laid: string[]) => {
    for (const file of laid) overlay.copy(file)
    return base.start(session, (socket) => launchBase(relaunch, trees, testFile, { socket, ...race }))
  }
  try {
    await startWith([testFile, ...configFiles.filter((file) => !existsSync(trees.onBase(file)))])
  } catch (error) {
    if (!isBaseFailure(error) || !DOES_NOT_KNOW_TEST.test(error.evidence) || configFiles.length === 0) throw error
    await startWith(configFiles)
  }
}

/** A base that ran the head's code would tie with it, and the gate would pass on nothing. */
export async function checkOwnCode(base: BaseProcess, { trees, shared }: Checkout): Promise<void> {
  const allowed = [distFile(''), ...shared]
  const loaded = await base.ask('listLoaded', null)
  const stray = loaded.find(
    (path) => isAbsolute(path) && trees.isHeadSource(path) && !allowed.some((folder) => liesIn(folder, path)),
  )
  if (!stray) return
  fail(
    `compare(): the base has loaded ${plain(relative(trees.head, stray))} from the working tree, so it would run the head's code. If an installed package imports it, give the base packages of its own with "base.install". If an absolute path leads there, make that relative.`,
  )
}
