import { escapeRegExp } from '../support/text.ts'

/** How to start the test runner again for one test. Paths refer to the working tree. */
export interface Relaunch {
  /** The runner's package name, and the path of its executable in that package. */
  program: [name: string, path: string]
  nodeArguments: string[]
  arguments: string[]
  /** The environment from before the project's code ran. Defaults to this process's. */
  environment?: NodeJS.ProcessEnv
  /** The configuration files that are in use. */
  configFiles: string[]
}

/** A pattern for exactly this test. Runners differ in whether they put ` > ` between suite and test names. */
export const matchTestName = (name: string): string => `^ ?${escapeRegExp(name).replaceAll(' > ', '( >)? ')}$`
