import { existsSync, mkdirSync, realpathSync } from 'node:fs'
import { isAbsolute, join, relative } from 'node:path'
import type { Session } from '../engine/session.ts'
import { distFile } from '../support/dist-file.ts'
import { fail } from '../support/errors.ts'
import { plain } from '../support/text.ts'
import { BASE_VARIABLE, type BaseRole } from '../test-scope/base-role.ts'
import type { Relaunch } from '../test-scope/relaunch.ts'
import { type BaseProcess, isBaseFailure } from './base-process.ts'
import type { Checkout } from './checkout.ts'
import { Supervised } from './supervised.ts'
import { isInside, listAncestors, type Trees } from './trees.ts'

/** The test runner to start, and the `compare()` call whose base side it must run. */
interface RunnerTarget extends Pick<BaseRole, 'race' | 'nth' | 'imported'> {
  relaunch: Relaunch
  testFile: string
  testSource: string
}

/** Prefers the base's installed runner, which matches the base's plugins. Falls back to the working tree's. */
function findProgram([name, path]: Relaunch['program'], trees: Trees, testFile: string): string {
  const folders = [...listAncestors(testFile), ...listAncestors(process.cwd())]
  const places = folders.map((folder) => join(folder, 'node_modules', name, path))
  const found = [...places.map((place) => trees.onBase(place)), ...places].find(existsSync)
  return (
    found ?? fail(`compare(): the base is run by ${name}, which is not installed in this project. Install it there.`)
  )
}

/** Starts the runner in the base's checkout, for one test. */
function launchBase(
  relaunch: Relaunch,
  { trees, localFiles }: Checkout,
  testFile: string,
  role: Omit<BaseRole, 'file'>,
): Supervised {
  const cwd = realpathSync(process.cwd())
  const job = {
    command: process.execPath,
    args: [
      ...relaunch.nodeArguments,
      findProgram(relaunch.program, trees, testFile),
      ...relaunch.arguments.map((argument) => trees.translate(argument)),
    ],
    cwd: isInside(trees.head, cwd) ? trees.onBase(cwd) : cwd,
    variables: {
      ...localFiles.redirectVariables(relaunch.environment ?? process.env),
      [BASE_VARIABLE]: JSON.stringify({ ...role, file: trees.onBase(testFile) }),
    },
  }
  mkdirSync(job.cwd, { recursive: true })
  return new Supervised(job, relaunch.environment)
}

const DOES_NOT_KNOW_TEST = /No test files found|No projects matched|No tests found/

/**
 * Starts the base with its own runner configuration, or with the working tree's if its own is missing or excludes the
 * test.
 */
export async function startBase(
  session: Session,
  base: BaseProcess,
  checkout: Checkout,
  target: RunnerTarget,
): Promise<void> {
  const { trees, localFiles } = checkout
  const { relaunch, testFile, testSource, ...race } = target
  localFiles.write(testFile, testSource)
  const configFiles = relaunch.configFiles.filter((file) => trees.isHeadSource(file))
  const startWith = (copied: string[]) => {
    for (const file of copied) localFiles.copy(file)
    return base.start(session, (socket) => launchBase(relaunch, checkout, testFile, { socket, ...race }))
  }
  try {
    await startWith(configFiles.filter((file) => !existsSync(trees.onBase(file))))
  } catch (error) {
    if (!isBaseFailure(error) || !DOES_NOT_KNOW_TEST.test(error.evidence) || configFiles.length === 0) throw error
    await startWith(configFiles)
  }
}

/** Throws if the base has loaded code from the working tree. Both sides would run the same code, and always tie. */
export async function checkOwnCode(base: BaseProcess, { trees }: Checkout): Promise<void> {
  const loaded = await base.ask('listLoaded', null)
  const stray = loaded.find((path) => isAbsolute(path) && trees.isHeadSource(path) && !isInside(distFile(''), path))
  if (!stray) return
  fail(
    `compare(): the base has loaded ${plain(relative(trees.head, stray))} from the working tree, so it would run the head's code. If a package outside the repository imports it, give the base packages of its own with "base.install". If an absolute path leads there, make that relative.`,
  )
}
