import { existsSync, mkdirSync, realpathSync } from 'node:fs'
import { isAbsolute, join } from 'node:path'
import { fail } from '../support/errors.ts'
import { BASE_VARIABLE, type BaseRole } from '../test-scope/base-role.ts'
import type { Relaunch } from '../test-scope/relaunch.ts'
import { Supervised } from './supervised.ts'
import { liesIn, listAncestors, type Trees } from './trees.ts'

/** The base's own runner, since its plugins are made for that one; else the head's. */
function findProgram([name, path]: Relaunch['program'], trees: Trees, testFile: string): string {
  const folders = [...listAncestors(testFile), ...listAncestors(process.cwd())]
  const places = folders.map((folder) => join(folder, 'node_modules', name, path))
  const found = [...places.map((place) => trees.onBase(place)), ...places].find(existsSync)
  return (
    found ?? fail(`compare(): the base is run by ${name}, which is not installed in this project. Install it there.`)
  )
}

/** A variable such as GITHUB_WORKSPACE would lead the base to the head's files. */
function redirectVariables(environment: NodeJS.ProcessEnv, trees: Trees): Record<string, string> {
  const paths = Object.entries(environment).filter(([, value = '']) => isAbsolute(value) && trees.isHeadSource(value))
  return Object.fromEntries(
    paths.map(([name, value = '']) => [name, trees.onBase(value)]).filter(([, path = '']) => existsSync(path)),
  )
}

/** Starts the runner in the base's checkout, for one test. */
export function launchBase(
  relaunch: Relaunch,
  trees: Trees,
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
    cwd: liesIn(trees.head, cwd) ? trees.onBase(cwd) : cwd,
    variables: {
      ...redirectVariables(relaunch.environment ?? process.env, trees),
      [BASE_VARIABLE]: JSON.stringify({ ...role, file: trees.onBase(testFile) }),
    },
  }
  mkdirSync(job.cwd, { recursive: true })
  return new Supervised(job, relaunch.environment)
}
