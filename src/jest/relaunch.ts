import { existsSync, readdirSync, realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { parseJson } from '../support/json.ts'
import { matchTestName, type Relaunch } from '../test-scope/relaunch.ts'

/** A worker does not have the command line, so the reporter hands these on. */
export const FLAGS_VARIABLE = 'INFERENCE_BUDGET_JEST_FLAGS'

const CONFIGURING =
  /^(-c|--(config|rootDir|preset|env|testEnvironment|projects|selectProjects|setupFilesAfterEnv))(=|$)/

/** The flags that choose the configuration, each as `--name=value`. */
export function pickConfigFlags(argv: readonly string[]): string[] {
  const flags: string[] = []
  let open: string | undefined
  for (const argument of argv) {
    if (argument.startsWith('-')) open = CONFIGURING.test(argument) ? argument.replace(/^-c\b/, '--config') : undefined
    const flag = argument.startsWith('-') ? open : open && `${open}=${argument}`
    if (!flag?.includes('=')) continue
    flags.push(flag)
    if (!/^--(projects|selectProjects|setupFilesAfterEnv)$/.test(open ?? '')) open = undefined
  }
  return flags
}

/** The working directory may lie outside the repository, from where a relative path would still lead to the head. */
function makeAbsolute(flag: string): string {
  const [, name, path = ''] = /^(--(?:config|rootDir|projects))=(.*)$/s.exec(flag) ?? []
  return name && existsSync(path) ? `${name}=${realpathSync(path)}` : flag
}

export function relaunchJest(file: string, test: string | null): Relaunch {
  const flags = (parseJson(process.env[FLAGS_VARIABLE] ?? '') as string[] | undefined) ?? pickConfigFlags(process.argv)
  const named = flags.flatMap((flag) => /^--config=(.+\.(?:json|[cm]?[jt]s))$/.exec(flag)?.[1] ?? [])
  const found = named.length > 0 ? named : readdirSync('.').filter((name) => /^jest\.config\.\w+$/.test(name))
  return {
    program: ['jest', 'bin/jest.js'],
    nodeArguments: process.execArgv.filter((argument) => !argument.startsWith('--inspect')),
    arguments: [
      '--runTestsByPath',
      file,
      ...flags.map(makeAbsolute),
      ...(test ? [`--testNamePattern=${matchTestName(test)}`] : []),
      // It slows the code that it counts, so both sides have it or neither does.
      `--coverage=${'__coverage__' in globalThis}`,
      `--testTimeout=${2 ** 31 - 1}`,
      ...['--reporters=default', '--silent', '--runInBand', '--watchman=false', '--forceExit'],
    ],
    configFiles: found.map((name) => resolve(name)),
  }
}
