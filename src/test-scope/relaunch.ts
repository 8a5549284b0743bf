/** How to start this runner again for one test. Its paths are those of the working tree. */
export interface Relaunch {
  /** The runner's package, and its program in that. */
  program: [name: string, path: string]
  nodeArguments: string[]
  arguments: string[]
  /** As it was before the project's own code ran. Without it, this process's real one. */
  environment?: NodeJS.ProcessEnv
  /** The configuration files that are in use. */
  configFiles: string[]
}

/** Runners differ in what stands between a suite's name and its test's. */
export const matchTestName = (name: string): string =>
  `^ ?${name.replace(/[.*+?^${}()|[\]\\]/g, '\\$&').replaceAll(' > ', '( >)? ')}$`
