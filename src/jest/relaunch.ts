import { existsSync, readdirSync, realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { parseJson } from '../support/json.ts'
import { matchTestName, type Relaunch } from '../test-scope/relaunch.ts'

/** The reporter passes the configuration flags in this variable, because workers cannot see the command line. */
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

/** Makes a flag's path absolute, so that it can be mapped to the base's checkout from any working directory. */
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
      // Coverage slows the code down, so both sides must have the same setting.
      `--coverage=${'__coverage__' in globalThis}`,
      `--testTimeout=${2 ** 31 - 1}`,
      ...['--reporters=default', '--silent', '--runInBand', '--watchman=false', '--forceExit'],
    ],
    configFiles: found.map((name) => resolve(name)),
  }
}
