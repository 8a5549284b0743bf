import { existsSync, mkdirSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { fail } from '../support/errors.ts'
import { BASE_VARIABLE, type BaseRole } from '../test-scope/base-role.ts'
import type { Relaunch } from '../test-scope/relaunch.ts'
import type { Checkout } from './checkout.ts'
import { Supervised } from './supervised.ts'
import { isInside, listAncestors, type Trees } from './trees.ts'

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
export function launchBase(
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
